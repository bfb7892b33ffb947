"""`ledger`: what was approved and done, as a table, JSON or CSV."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from textwrap import indent
from typing import Annotated, Any

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_all, print_table
from bot.errors import BotError

_HEADINGS = "Id", "Time (UTC)", "Kind", "By", "What"
# A table holds all of its rows, to measure its columns.
_MOST_IN_A_TABLE = 500

Events = Iterable[dict[str, Any]]


def ledger(
    context: typer.Context,
    agent: Annotated[
        str | None, typer.Option(help="Only this agent's events. Its account's name will do.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="Only this kind or a part of it: grant.revoked, window.")
    ] = None,
    search: Annotated[
        str | None, typer.Option(help="Only events that hold each of these words.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="From this day or time, such as 2026-03-04T15:30 (UTC)."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Up to this time, or to the end of this day.")
    ] = None,
    before: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Only events before this id.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The latest this many.")] = 100,
    everything: Annotated[
        bool, typer.Option("--all", help="Every matching event, however many.")
    ] = False,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, in UTF-8.")] = False,
    bom: Annotated[
        bool, typer.Option("--bom", help="Start the CSV with the mark by which Excel knows UTF-8.")
    ] = False,
) -> None:
    """Show the record of what was approved and done, oldest first."""
    from bot import dates
    from bot.cli.session import connected
    from bot.store import ledger as book
    from bot.store import ledger_search

    source = context.get_parameter_source("limit")
    if everything and source and source.name == "COMMANDLINE":
        raise BotError("give either --all or --limit")
    if as_json and as_csv:
        raise BotError("give either --json or --csv")
    if bom and not as_csv:
        raise BotError("--bom goes with --csv")
    wanted = ledger_search.EventFilter(search, agent, kind, *dates.span(since, until), before)
    with connected(forge=False, token=False) as bot, bot.store.begin() as session:
        if not book.last_id(session):
            # An empty answer must not come from a mistyped folder.
            bot.in_force()
        cut = False
        if not everything:
            wanted, cut = ledger_search.latest(session, wanted, limit)
        events = ledger_search.every(session, wanted, bot.pull_url)
        if as_json:
            print_all(_json_lines(events, cut))
        elif as_csv:
            _print_csv(events, bom)
        else:
            _print_text(events, lambda: book.respelling(session, agent, kind))
    if cut:
        typer.echo(
            f"Only the latest {limit:,} are shown. --all shows every event, and "
            f"--before {(wanted.after or 0) + 1} the ones before these.",
            err=True,
        )


def _json_lines(events: Events, more: bool) -> Iterator[str]:
    yield '{\n  "events": ['
    for number, event in enumerate(events):
        yield ("," if number else "") + "\n" + indent(json.dumps(event, indent=2), "    ")
    yield f'\n  ],\n  "more": {json.dumps(more)}\n}}\n'


def _print_csv(events: Events, bom: bool) -> None:
    from bot import spreadsheets
    from bot.store.ledger_search import COLUMNS, cells
    from policy_schema.model.problems import printable

    lines = spreadsheets.lines(COLUMNS, (list(cells(event).values()) for event in events))
    if sys.stdout.isatty():
        lines = (printable(line.removesuffix("\r\n")) + "\n" for line in lines)
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    print_all(chain([spreadsheets.BOM * bom], lines))


def _print_text(events: Events, hint: Callable[[], str]) -> None:
    from policy_schema.model.problems import printable

    rows = map(_row, events)
    first = list(islice(rows, _MOST_IN_A_TABLE + 1))
    if len(first) <= _MOST_IN_A_TABLE:
        print_table(_HEADINGS, first, "" if first else f"No event matches.{hint()}")
        return
    line = "{:<7}  {:<19}  {:<24}  {:<16}  {}"
    print_all(printable(line.format(*row)) + "\n" for row in chain([_HEADINGS], first, rows))


def _row(event: dict[str, Any]) -> tuple[object, ...]:
    details = event["details"] and f"[{event['details']}]"
    what = " ".join(filter(None, (event["text"], details, *(i["url"] for i in event["links"]))))
    return event["id"], event["at"][:19].replace("T", " "), event["kind"], event["actor"], what
