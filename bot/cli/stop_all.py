"""What `suspend --all` and `resume --all` print: how it stands, and then what needs a human.

The writes are only counted, or a large office's would push the first line off the screen.
"""

from collections.abc import Sized
from dataclasses import replace

import typer

from bot.cli.session import connected, operator, progress, show_outcome
from bot.errors import BotError
from bot.forge.plans import Finding, Outcome
from bot.trust import all_agents
from bot.trust.all_agents import AllResumed, AllSuspended
from policy_schema.model.problems import listing


def suspend(reason: str) -> None:
    try:
        with connected(forge=False, migrate=False) as bot, progress() as show:
            # No server may be there to try again, so a slow forge is given all of its time.
            stop = all_agents.suspend_all(
                bot, operator(), reason, seconds=bot.settings.forge_timeout, progress=show
            )
    except BotError as error:
        typer.echo("No agent was stopped on the forge, and nothing is on record.")
        typer.echo(f"policybot: {error}", err=True)
        raise typer.Exit(1) from None
    typer.echo(_how_it_stands(stop))
    outcome = stop.shared or Outcome()
    if isinstance(stop.recorded, str) and not stop.shared:
        text = (
            f"the suspension is not on record ({stop.recorded}), so agents keep their grants, "
            "office tokens and runs, and some may not have been found; mend the database and "
            "repeat the command"
        )
        outcome.findings.append(Finding("failed", text))
    for part in stop.agents.values():
        outcome.done += part.done
        outcome.findings += part.findings
    _show(outcome)


def resume() -> None:
    with connected(forge=False) as bot, progress() as show:
        outcome = all_agents.resume_all(bot, operator(), show)
    if not outcome.stopped:
        named = listing((held.agent for held in outcome.by_name), most=5)
        others = f"; suspended by name: {named}. `policybot resume AGENT` ends that" * bool(named)
        raise BotError(f"no agent is stopped by `suspend --all`{others}")
    typer.echo(_how_it_ended(outcome))
    for held in outcome.by_name:
        why = f" ({held.reason})" if held.reason else ""
        text = (
            f"{held.agent} stays suspended until `policybot resume {held.agent}`: "
            f"{held.by} stopped it by name{why}"
        )
        outcome.findings.append(Finding("notice", text, agent=held.agent))
    _show(outcome)


def _how_it_stands(stop: AllSuspended) -> str:
    active = [agent for agent, outcome in stop.agents.items() if not outcome.shut_out]
    if isinstance(stop.recorded, str):
        if locked := stop.agents.keys() - active:
            return (
                f"Locked {_agents(locked)} on the forge, but none is stopped in the office. "
                "No sweep or `resume` lifts these locks: a site admin does."
            )
        return "No agent was stopped on the forge, and nothing is on record."
    if active:
        return (
            f"Still active on the forge: {listing(active, most=5)} ({len(active):,} of "
            f"{_agents(stop.agents)}). The suspension is on record, so the office refuses them "
            "all, and a running server keeps trying to lock them."
        )
    if not stop.recorded:
        return "The policy in force has no agent to suspend."
    return (
        f"Every agent is suspended: {len(stop.recorded):,} in all. `policybot resume --all` "
        "undoes this. An agent that is hired from now on starts active."
    )


def _how_it_ended(outcome: AllResumed) -> str:
    if not outcome.ended:
        return "No agent is resumed."
    whole = len(outcome.ended) == len(outcome.stopped)
    which = _agents(outcome.stopped)
    which = which if whole else f"{len(outcome.ended):,} of {which}"
    staying = set(outcome.stopped) - set(outcome.ended)
    if any(f.kind != "notice" and f.agent not in staying for f in outcome.findings):
        return f"The suspension of {which} has ended, but not all their access is back."
    return f"The suspension of {which} has ended."


def _show(outcome: Outcome) -> None:
    if writes := len(outcome.done):
        typer.echo(f"Done: {writes:,} write{'s' * (writes != 1)} to the forge.")
    notices_last = sorted(outcome.findings, key=lambda finding: finding.kind == "notice")
    show_outcome(replace(outcome, done=[], findings=notices_last))


def _agents(agents: Sized) -> str:
    return f"{len(agents):,} agent{'s' * (len(agents) != 1)}"
