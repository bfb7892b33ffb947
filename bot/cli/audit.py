"""The commands that answer who holds what, and what a review said."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_table
from bot.errors import BotError
from policy_schema.model.durations import in_words

if TYPE_CHECKING:
    from bot.trust.holdings import Holding

_HEADINGS = "Agent", "Power", "From", "Proposed by", "Approved by", "In", "Last used (UTC)"


def who_can(
    what: Annotated[str, typer.Argument(metavar="REPO|CAPABILITY|GROUP|ROLE|SERVER[/TOOL]")],
    at: Annotated[
        str | None,
        typer.Option(
            metavar="REV|DATE",
            help="As it stood at this commit of main, at this time, or at the end of this day "
            "(UTC). A date or a time counts windows and suspensions.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the agents that hold a repo or a capability, with the line, approval and last use.

    A group stands for its repos, a role for what it gives, and an MCP server for its tools. Write
    `group:NAME`, `role:NAME` or `mcp:NAME` if a repo has the same name.
    """
    from bot.cli.session import connected
    from bot.dates import in_utc
    from bot.trust.who_can import answer

    with connected(forge=False, token=False) as bot:
        found = answer(bot, what, at)
    if as_json:
        print(json.dumps(found.as_json(), indent=2))
        return
    nobody = f"No agent held it at {in_utc(found.at)}." if found.at else "No agent holds it."
    if found.at and found.holders:
        typer.echo(f"At {in_utc(found.at)}:", err=True)
    print_table(_HEADINGS, map(_cells, found.holders), nobody)
    if found.earlier:
        typer.echo("\nEarlier that day:")
        rows = (
            (*_cells(p.holding), f"{p.start:%H:%M:%S} to {p.end:%H:%M:%S}", p.ended)
            for p in found.earlier
        )
        print_table((*_HEADINGS, "Held (UTC)", "Ended"), rows, "")
    # Not on stdout, where each line is a holder.
    for repo, ownership in found.owners.items():
        hours = ownership.max_window_hours
        limit = "" if hours is None else f" Windows last at most {in_words(hours)}."
        typer.echo(f"{repo} is owned by {', '.join(sorted(ownership.people))}.{limit}", err=True)


def _cells(held: "Holding") -> tuple[str | None, ...]:
    used = _minute(held.last_used) if held.last_used else "not on record"
    if held.last_read and held.last_read != held.last_used:
        used += f" (read {_minute(held.last_read)})"
    return (
        held.agent,
        f"{held.capability} {held.target}",
        f"window until {_minute(held.until)}"
        if held.until
        else f"{held.file}:{held.line or 1}" + (f" ({held.via})" if held.via else ""),
        f"{held.proposed_by or 'a push'} ({held.waited_since})"
        if held.waited_since
        else held.proposed_by,
        ", ".join(dict.fromkeys(filter(None, (held.approved_by, *held.reviewed_by)))),
        f"#{held.pull}" if held.pull else (held.commit or "")[:7],
        used,
    )


def _minute(stamp: str) -> str:
    return stamp[:16].replace("T", " ")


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
