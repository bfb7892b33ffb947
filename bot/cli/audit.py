"""The commands that answer who holds what, and what a review said."""

import json
from typing import Annotated

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_table
from bot.errors import BotError
from policy_schema.model.durations import in_words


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
