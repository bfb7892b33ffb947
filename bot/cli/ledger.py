"""`ledger`: what was approved and done, as a table, JSON or CSV."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from textwrap import indent
from typing import Annotated, Any

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_all, print_table
from bot.errors import BotError

_HEADINGS = "Id", "Time (UTC)", "Kind", "By", "What"


def ledger(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only this agent's events.")] = None,
    kind: Annotated[
        str | None, typer.Option(help="Only this kind, such as grant or grant.revoked.")
    ] = None,
    search: Annotated[str | None, typer.Option(help="Only events that hold this text.")] = None,
    before: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Only events before this id.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The latest this many.")] = 100,
    everything: Annotated[
        bool, typer.Option("--all", help="Every matching event, however many.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the record of what was approved and done, oldest first."""
    from bot.cli.session import connected
    from bot.store import ledger as book

    source = context.get_parameter_source("limit")
    if everything and source and source.name == "COMMANDLINE":
        raise BotError("give either --all or --limit")
    filters: dict[str, Any] = {"agent": agent, "kind": kind, "text": search, "before": before}
    with connected(forge=False) as bot, bot.store.begin() as session:
        latest, more = book.page(session, limit=limit, **filters)
        if not latest:
            # An empty answer must not come from a mistyped folder.
            bot.in_force()
        events = book.every(session, **filters) if everything else latest
        cut = more and not everything
        rows = ((e.id, f"{e.at:%Y-%m-%d %H:%M:%S}", e.kind, e.actor, e.text) for e in events)
        if as_json:
            print_all(_json_lines(map(book.as_json, events), cut))
        elif more and everything:
            print_all(_plain_lines(chain([_HEADINGS], rows)))
        else:
            hint = "" if latest else book.respelling(session, agent, kind)
            print_table(_HEADINGS, rows, f"No event matches.{hint}")
    if cut:
        typer.echo(
            f"Only the latest {limit:,} are shown. --all shows every event, and "
            f"--before {latest[0].id} the ones before these.",
            err=True,
        )


def _json_lines(events: Iterable[dict[str, Any]], more: bool) -> Iterator[str]:
    yield '{\n  "events": ['
    for number, event in enumerate(events):
        yield ("," if number else "") + "\n" + indent(json.dumps(event, indent=2), "    ")
    yield f'\n  ],\n  "more": {json.dumps(more)}\n}}\n'


def _plain_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A table would have to hold every row, to measure its columns."""
    from policy_schema.model.problems import printable

    return (printable("{:<7}  {:<19}  {:<24}  {:<16}  {}".format(*row)) + "\n" for row in rows)
