"""The commands that answer who holds what and what happened."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from bot.cli.operate import Json


def who_can(
    what: Annotated[str, typer.Argument(metavar="REPO|CAPABILITY")],
    at: Annotated[
        str | None, typer.Option(metavar="REV", help="As it stood at this commit of main.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the agents that hold a repo or a capability, with the line and the approval."""
    from bot.cli.session import connected
    from bot.service import holdings

    with connected(forge=False) as bot:
        found = holdings.who_can(bot, what, at)
    if as_json:
        print(json.dumps({"holders": [vars(held) for held in found]}, indent=2))
        return
    rows = (
        (
            held.agent,
            f"{held.capability} {held.target}",
            f"window until {held.until}" if held.until else f"{held.file}:{held.line or 1}",
            held.proposed_by,
            ", ".join(dict.fromkeys(filter(None, (held.approved_by, *held.reviewed_by)))),
            f"#{held.pull}" if held.pull else (held.commit or "")[:7],
        )
        for held in found
    )
    print_table(
        ("Agent", "Power", "From", "Proposed by", "Approved by", "In"), rows, "No agent holds it."
    )


def ledger(
    agent: Annotated[str | None, typer.Option(help="Only this agent's events.")] = None,
    kind: Annotated[
        str | None, typer.Option(help="Only this kind, such as grant or grant.revoked.")
    ] = None,
    search: Annotated[str | None, typer.Option(help="Only events that hold this text.")] = None,
    before: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Only events before this id.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The latest this many.")] = 100,
    as_json: Json = False,
) -> None:
    """Show the record of what was approved and done, oldest first."""
    from bot.cli.session import connected
    from bot.store import ledger as book

    with connected(forge=False) as bot, bot.store.begin() as session:
        events = book.search(
            session, agent=agent, kind=kind, text=search, before=before, limit=limit
        )
        if not events:
            # An empty answer must not come from a mistyped folder.
            bot.in_force()
        hint = "" if events else book.respelling(session, agent, kind)
    if as_json:
        print(json.dumps({"events": [book.as_json(event) for event in events]}, indent=2))
    else:
        rows = ((e.id, f"{e.at:%Y-%m-%d %H:%M:%S}", e.kind, e.actor, e.text) for e in events)
        print_table(("Id", "Time (UTC)", "Kind", "By", "What"), rows, f"No event matches.{hint}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from policy_schema.problems import printable

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell or "-"))) for cell in row))
    # In a pipe a row stays on one line, for grep.
    console = Console() if Console().is_terminal else Console(width=10_000)
    console.print(table if table.row_count else empty)
