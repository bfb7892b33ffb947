"""The commands that stop an agent, and let it go on."""

from typing import Annotated

import typer

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's slug.")]


def suspend(
    agent: Agent, reason: Annotated[str, typer.Option(help="For the ledger.")] = ""
) -> None:
    """Lock an agent out now. No pull request, no server needed, and no sweep undoes it."""
    from bot.cli.session import connected, operator, show_outcome
    from bot.service import suspension

    with connected(forge=False) as bot:
        outcome = suspension.suspend(bot, agent, operator(), reason)
    typer.echo(f"{agent} is suspended until `policybot resume {agent}`.")
    show_outcome(outcome)


def resume(agent: Agent) -> None:
    """End a suspension: the agent gets back what the policy in force gives it."""
    from bot.cli.session import connected, operator, show_outcome
    from bot.service import suspension

    with connected(forge=False) as bot:
        outcome = suspension.resume(bot, agent, operator())
    typer.echo(f"{agent} is resumed.")
    show_outcome(outcome)
