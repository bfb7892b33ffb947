"""The command that finds the powers which agents do not use."""

import json
from typing import Annotated

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_table
from bot.errors import BotError

_MOST_DAYS = 36_500
_LEFT_OUT = (
    "Not proposed, since each comes with a role, or with a group, a custom capability,\n"
    "a shell profile or a glob of which the rest stays. Narrow these by hand"
)


def unused(
    days: Annotated[
        float, typer.Option(metavar="N", help="The period. It can be a fraction, such as 0.5.")
    ] = 90,
    propose: Annotated[
        bool,
        typer.Option("--propose", help="Open or update a narrowing pull request for each agent."),
    ] = False,
    as_json: Json = False,
) -> None:
    """List the powers that agents have held for the period without using them.

    A power whose use the office could not have seen is listed as unknown, and is never proposed.
    """
    from bot.cli.session import connected, operator
    from bot.unused import report, wording
    from policy_schema.model.problems import listing, printable

    if not 0 < days <= _MOST_DAYS:
        raise BotError(f"--days takes a number above 0 and up to {_MOST_DAYS:,}, such as 90")
    with connected(forge=propose, token=propose) as bot:
        if propose:
            from bot.unused import proposing

            found, proposals = proposing.propose(bot, days, operator())
            left = proposing.left_out(found, proposals)
        else:
            found, proposals, left = report.report(bot, days), [], []
    if as_json:
        proposed = {"proposals": [vars(each) for each in proposals]} if propose else {}
        print(json.dumps(found.as_json() | proposed, indent=2))
    else:
        period = wording.period(found)
        for title, last, powers, empty in (
            (f"Unused for {period}", "Note", found.unused, "No power is known to be unused."),
            ("\nUnknown, and never proposed", "Why", found.unknown, ""),
            (f"\n{_LEFT_OUT}", "Note", left, ""),
        ):
            rows = [
                (line.agent, f"{line.capability} {listing(line.targets, most=8)}", *line[3:])
                for line in wording.lines(powers)
            ]
            if rows or empty:
                typer.echo(f"{title}:")
                print_table(("Agent", "Power", "Last use", last), rows, empty)
        for each in (each for each in proposals if not each.error):
            typer.echo(f"{each.state.capitalize()}: #{each.number} for {each.agent}, {each.url}")
    for each in (failed := [each for each in proposals if each.error]):
        typer.echo(printable(f"policybot: for {each.agent}: {each.error}"), err=True)
    if failed:
        raise typer.Exit(1)
