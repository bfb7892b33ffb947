"""Reads from the database what each agent held in a period, and how much of that could be seen."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from bot.store import Session, requests, runs, steps, suspended_periods, uses
from bot.store.current import InForce
from bot.unused.judging import Period
from policy_schema import Policy
from policy_schema.catalog.powers import beyond, effective, runs_commands


def periods(
    session: Session, in_force: InForce, since: datetime, until: datetime
) -> dict[str, Period]:
    """For each agent that holds anything. A window ends by itself, and is left out."""
    office, noted = in_force.office, uses.watched_since(session) or until
    suspended = suspended_periods.between(session, noted, until)
    started, tokens = runs.last_starts(session), runs.own_token_times(session, until)
    found = {}
    for agent, personnel in sorted(in_force.policy.agents.items()):
        if powers := effective(personnel, office):
            start = _start(since, until, suspended.get(agent, ()))
            found[agent] = Period(
                since,
                start,
                powers,
                before_upgrade=start < noted,
                adopted=agent in office.adopt,
                had_run=agent in started and started[agent] >= start,
                had_own_token=any(end >= start for _, end in tokens.get(agent, ())),
            )
    earliest = min((period.start for period in found.values()), default=since)
    for window in requests.ended_after(session, earliest):
        if window.agent in found and runs_commands(requests.powers_of(window)):
            found[window.agent] = replace(found[window.agent], could_run_commands=True)
    _walk_back(session, in_force, found)
    return found


def _start(
    since: datetime, until: datetime, suspended: Sequence[tuple[datetime, datetime | None]]
) -> datetime:
    """Far enough back for the agent to have been active as long as the period is."""
    for began, ended in sorted(suspended, key=lambda each: each[0], reverse=True):
        if (ended or until) > since:
            since -= (ended or until) - began
    return since


def _walk_back(session: Session, in_force: InForce, found: dict[str, Period]) -> None:
    """Through each policy that was in force since an agent's start, one in memory at a time."""
    waiting = set(found)
    for at, policy in steps.policies_back_from(session, in_force.step):
        for agent in list(waiting):
            found[agent] = _with(found[agent], policy, agent)
            if at <= found[agent].start:
                waiting.remove(agent)
        if not waiting:
            return
    for agent in waiting:
        found[agent] = replace(found[agent], young=found[agent].powers)


def _with(period: Period, policy: Policy, agent: str) -> Period:
    personnel = policy.agents.get(agent)
    then = effective(personnel, policy.office) if personnel else frozenset()
    return replace(
        period,
        young=period.young | beyond(period.powers, then),
        direct=period.direct or not policy.office.by_gateway,
        adopted=period.adopted or agent in policy.office.adopt,
        could_run_commands=period.could_run_commands or runs_commands(then),
    )
