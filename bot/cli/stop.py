"""The commands that stop an agent, and let it go on."""

from typing import Annotated

import typer

from bot.errors import BotError

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's slug.")]


def suspend(
    agent: Agent, reason: Annotated[str, typer.Option(help="For the ledger.")] = ""
) -> None:
    """Lock an agent out now. No pull request, no server needed, and no sweep undoes it."""
    from bot.cli.session import connected, operator, show_outcome
    from bot.store.current import UnknownAgentError
    from bot.trust import suspension
    from policy_schema.model.problems import printable

    name = printable(agent)
    try:
        with connected(forge=False, migrate=False) as bot:
            # No server may be there to try again, so a slow forge is given all of its time.
            seconds = bot.settings.forge_timeout
            outcome = suspension.suspend(bot, agent, operator(), reason, seconds=seconds)
    except UnknownAgentError:
        raise
    except BotError as error:
        typer.echo(f"{name} is still active on the forge, and nothing is on record.")
        typer.echo(f"policybot: {error}", err=True)
        raise typer.Exit(1) from None
    if outcome.shut_out and outcome.recorded:
        typer.echo(f"{name} is suspended until `policybot resume {name}`.")
    elif outcome.shut_out:
        typer.echo(
            f"{name} is locked on the forge, but not stopped in the office. "
            "No sweep or `resume` lifts this lock: a site admin does."
        )
    elif outcome.recorded:
        typer.echo(
            f"{name} is still active on the forge. The suspension is on record, so the office "
            "refuses it, and a running server keeps trying to lock it."
        )
    else:
        typer.echo(f"{name} is still active on the forge, and nothing is on record.")
    show_outcome(outcome)


def resume(agent: Agent) -> None:
    """End a suspension: the agent gets back what the policy in force gives it."""
    from bot.cli.session import connected, operator, show_outcome
    from bot.trust import suspension

    with connected(forge=False) as bot:
        outcome = suspension.resume(bot, agent, operator())
    if all(finding.kind == "notice" for finding in outcome.findings):
        typer.echo(f"{agent} is resumed.")
    else:
        typer.echo(
            f"The suspension of {agent} has ended, but it does not have all its access back."
        )
    show_outcome(outcome)
