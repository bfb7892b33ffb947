"""The commands that answer who holds what and what happened."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from textwrap import indent
from typing import Annotated, Any

import typer

from bot.cli.operate import Json
from bot.errors import BotError
from policy_schema.model.durations import in_words

_HEADINGS = "Id", "Time (UTC)", "Kind", "By", "What"


def who_can(
    what: Annotated[str, typer.Argument(metavar="REPO|CAPABILITY|GROUP|ROLE|SERVER[/TOOL]")],
    at: Annotated[
        str | None, typer.Option(metavar="REV", help="As it stood at this commit of main.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the agents that hold a repo or a capability, with the line and the approval.

    A group stands for its repos, a role for what it gives, and an MCP server for its tools. Write
    `group:NAME`, `role:NAME` or `mcp:NAME` if a repo has the same name.
    """
    from bot.cli.session import connected
    from bot.trust import holdings

    with connected(forge=False) as bot:
        found = holdings.answer(bot, what, at)
    if as_json:
        print(json.dumps(found.as_json(), indent=2))
        return
    rows = (
        (
            held.agent,
            f"{held.capability} {held.target}",
            f"window until {held.until}"
            if held.until
            else f"{held.file}:{held.line or 1}" + (f" ({held.via})" if held.via else ""),
            f"{held.proposed_by or 'a push'} ({held.waited_since})"
            if held.waited_since
            else held.proposed_by,
            ", ".join(dict.fromkeys(filter(None, (held.approved_by, *held.reviewed_by)))),
            f"#{held.pull}" if held.pull else (held.commit or "")[:7],
        )
        for held in found.holders
    )
    print_table(
        ("Agent", "Power", "From", "Proposed by", "Approved by", "In"), rows, "No agent holds it."
    )
    # Not on stdout, where each line is a holder.
    for repo, ownership in found.owners.items():
        hours = ownership.max_window_hours
        limit = "" if hours is None else f" Windows last at most {in_words(hours)}."
        typer.echo(f"{repo} is owned by {', '.join(sorted(ownership.people))}.{limit}", err=True)


def show_review(
    number: Annotated[
        int, typer.Argument(metavar="NUMBER", min=1, max=2**31 - 1, help="The pull request's.")
    ],
) -> None:
    """Print a pull request's whole review and receipt, as Markdown."""
    from bot.cli.session import connected
    from bot.review import comment
    from bot.store import reviews

    with connected(forge=False) as bot, bot.store.begin() as session:
        row = reviews.get(session, number)
    if not (row and (row.body or row.receipt)):
        raise BotError(f"pull request {number} of {bot.settings.repo} has not been reviewed")
    typer.echo(comment.whole(row.body, row.receipt).removeprefix(comment.MARKER).strip())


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
            _print_all(_json_lines(map(book.as_json, events), cut))
        elif more and everything:
            _print_all(_plain_lines(chain([_HEADINGS], rows)))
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


def _print_all(parts: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(parts)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Or Python would try the rest again as it exits, and report that in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise BotError(f"the output is incomplete: {error.strerror}") from None


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from policy_schema.model.problems import printable

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell or "-"))) for cell in row))
    # In a pipe a row stays on one line, for grep.
    console = Console() if Console().is_terminal else Console(width=10_000)
    console.print(table if table.row_count else empty)
