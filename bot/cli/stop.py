"""The commands that stop agents, and let them go on."""

from typing import Annotated

import typer

from bot.errors import BotError

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="The agent's slug.")]
_Slug = Annotated[str | None, typer.Argument(metavar="AGENT", help="The agent's slug.")]


def suspend(
    agent: _Slug = None,
    reason: Annotated[str, typer.Option(help="For the ledger.")] = "",
    everyone: Annotated[bool, typer.Option("--all", help="Stop every agent.")] = False,
) -> None:
    """Lock an agent out now, or all. No pull request, no server needed, and no sweep undoes it."""
    _one_or_all(agent, everyone)
    if agent is None:
        from bot.cli import stop_all

        stop_all.suspend(reason)
    else:
        _suspend(agent, reason)


def resume(
    agent: _Slug = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Undo `suspend --all`. Those suspended by name stay so.")
    ] = False,
) -> None:
    """End a suspension: the agent gets back what the policy in force gives it."""
    _one_or_all(agent, everyone)
    if agent is None:
        from bot.cli import stop_all

        stop_all.resume()
    else:
        _resume(agent)


def _one_or_all(agent: str | None, everyone: bool) -> None:
    if everyone == (agent is not None):
        raise BotError(f"Give an agent's slug or --all{', not both' * everyone}. Nothing was done.")


def _suspend(agent: str, reason: str) -> None:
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
    elif bot.identity.is_shared:
        typer.echo(f"{name} is still active, and nothing is on record.")
    elif outcome.recorded:
        typer.echo(
            f"{name} is still active on the forge. The suspension is on record, so the office "
            "refuses it, and a running server keeps trying to lock it."
        )
    else:
        typer.echo(f"{name} is still active on the forge, and nothing is on record.")
    show_outcome(outcome)


def _resume(agent: str) -> None:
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
