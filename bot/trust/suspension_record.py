"""The half of a suspension that is in the database: one transaction, for one agent or for all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bot.context import Bot
from bot.forge.plans import Finding, Lock
from bot.forge.records import AccountRecord
from bot.forge.wanted import Scope, Wanted, grants_of, touched
from bot.reconcile import locking, stops
from bot.store import (
    Session,
    accounts,
    chores,
    current,
    database,
    ledger,
    machine_account,
    suspensions,
)
from bot.store.current import InForce, UnknownAgentError
from bot.store.endings import end_access


@dataclass(frozen=True)
class Entry:
    in_force: InForce
    suspended: frozenset[str]
    # What is to be locked, by agent. For all, also of those who have left and may not be locked.
    accounts: Mapping[str, Sequence[AccountRecord]]
    scope: Scope
    # A machine account is on record, even if this command was given no agents' token.
    shared: bool


def record(
    bot: Bot, agent: str | None, by: str, reason: str, patience: float, locks: Sequence[Lock] = ()
) -> Entry | str:
    """What was put on record, or why the database did not take it. No `agent` means all."""
    try:
        with bot.store.impatient(patience):
            bot.store.migrate()
            # Before the wait for other writers, so that a slip is named whatever they do.
            in_force = bot.in_force()
            if agent is not None and agent not in in_force.policy.agents and not locks:
                raise UnknownAgentError(in_force, agent)
            with bot.store.begin(exclusive=True) as session:
                in_force = current.load(session)
                staff = (a for a, p in in_force.policy.agents.items() if p.status != "terminated")
                agents = frozenset(staff if agent is None else [agent])
                _add(session, agents, by, reason, with_all=agent is None)
                windows = end_access(session, agents, "the agent was suspended", by)
                scope = scope_of(in_force, agents) | grants_of(*windows)
                for lock in locks:
                    locking.remember(session, lock)
                wanted, stored = current.wanted(session, in_force), accounts.every(session)
                if agent is None:
                    scope |= Scope(_maybe_unlocked(session, stored))
                chores.add(session, scope)
                shared = machine_account.login(session) is not None
        held = {a: stops.accounts_of(a, wanted, stored) for a in sorted(scope.agents)}
    except UnknownAgentError:
        raise
    except database.FAILURES as error:
        return database.reason(error)
    return Entry(in_force, agents, held, scope, shared)


def scope_of(in_force: InForce, agents: Collection[str]) -> Scope:
    """Their accounts, and the grants that they hold when they are not suspended."""
    theirs = frozenset(agents)
    windows = {agent: in_force.windows.get(agent, frozenset()) for agent in theirs}
    held = touched(Wanted(in_force.policy, frozenset(), windows), Wanted(in_force.policy, theirs))
    return held | Scope(agents=theirs)


def part_for(agent: str, scope: Scope) -> Scope:
    return Scope(frozenset([agent]), frozenset(pair for pair in scope.grants if pair[1] == agent))


def adopted_accounts(bot: Bot, in_force: InForce, agents: Collection[str]) -> dict[str, str]:
    """By agent, the adopted accounts that the bot has taken over: no other loses its tokens."""
    adopted = {a: login for a, login in sorted(in_force.office.adopt.items()) if a in agents}
    if not adopted or bot.identity.is_shared:
        return {}
    with bot.store.begin() as session:
        held = {(r.agent, r.login) for r in accounts.every(session) if r.user_id}
    return {agent: login for agent, login in adopted.items() if (agent, login.lower()) in held}


def tokens_go(agent: str, login: str) -> Finding:
    text = (
        f"a suspension deletes every access token of the adopted account {login}, whoever made "
        f"it, so after `resume` whatever used one needs a new token"
    )
    return Finding("notice", text, agent=agent)


def tokens_went(agent: str, login: str) -> Finding:
    text = (
        f"the adopted account {login} needs a new token: the suspension deleted its access "
        "tokens, and they do not come back. Its password, SSH keys and OAuth2 grants were kept"
    )
    return Finding("notice", text, agent=agent)


def _add(
    session: Session, agents: Collection[str], by: str, reason: str, *, with_all: bool
) -> None:
    """A suspension by name takes the place of one with all, so that `resume --all` leaves it."""
    standing = {s.agent: s for s in suspensions.every(session) if with_all or not s.with_all}
    how = f"{' with all agents' * with_all}{': ' * bool(reason)}{reason}"
    for agent in sorted(agents):
        facts: dict[str, Any] = {"agent": agent, "actor": by, "all": with_all, "reason": reason}
        if (first := standing.get(agent)) is None:
            suspensions.add(session, agent, by, reason, with_all=with_all)
            ledger.record(session, "agent.suspended", f"{agent} is suspended{how}", **facts)
        elif reason and (by, reason) != (first.by, first.reason):
            # A kind of its own, since it starts no period of suspension.
            text = f"{agent}, already suspended, is suspended again{how}"
            ledger.record(session, "agent.suspended_again", text, **facts)


def _maybe_unlocked(session: Session, stored: Sequence[AccountRecord]) -> frozenset[str]:
    """A firing that is in force stays a chore until a server or `apply` has carried it out."""
    waiting = {agent for chore in chores.every(session) for agent in chore.part.agents}
    return frozenset(r.agent for r in stored if not r.locked or r.agent in waiting)
