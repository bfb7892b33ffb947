"""Suspends and resumes an agent without a pull request. A suspension outranks the policy.

It has two halves, and neither needs the other: the record in the database, which counts for the
office's tools and runs, and the lock on the forge. Each that did not happen is a failed finding.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from bot.context import Bot
from bot.errors import BotError
from bot.forge.patience import hurried
from bot.forge.plans import Finding, Lock, Outcome
from bot.forge.records import AccountRecord
from bot.forge.wanted import Scope, Wanted, grants_of, touched
from bot.reconcile import locking, stops
from bot.reconcile.locking import Locking, lock_accounts
from bot.reconcile.passes import reconcile_part
from bot.store import (
    accounts,
    bindings,
    chores,
    current,
    database,
    ledger,
    suspensions,
)
from bot.store.current import InForce, UnknownAgentError
from bot.store.endings import end_access
from policy_schema.model.agent_names import account_name

# How long the database is given once more, after the account has been locked without it.
_SECOND_PATIENCE = 5.0


@dataclass
class Suspended(Outcome):
    recorded: bool = False
    # The forge showed the agent's account locked, or showed that it has none.
    shut_out: bool = False


def suspend(
    bot: Bot, agent: str, by: str, reason: str, *, seconds: float = stops.REQUEST_SECONDS
) -> Suspended:
    """Waits for no other work, and gives each request to the forge `seconds`."""
    record = partial(_record, bot, agent, by, reason)
    with hurried(seconds), ExitStack() as stack:
        entry = record(locking.PATIENCE)
        if isinstance(entry, str):
            locks = _lock_without_database(bot, agent)
            entry = record(_SECOND_PATIENCE, locks.done)
        else:
            # Taken before a server can start on the chore, or the reply would wait for that.
            stack.enter_context(stops.turn_to_strip(bot, agent, 0))
            locks = lock_accounts(
                bot, entry.accounts, partial(stops.is_a_human, bot, entry.in_force)
            )
        outcome = Suspended([*locks.done], recorded=not isinstance(entry, str))
        if isinstance(entry, str):
            text = (
                f"the suspension is not on record ({entry}), so {agent} keeps its grants, its "
                "office tokens and any run; mend the database and suspend it again"
            )
            outcome.findings.append(Finding("failed", text, agent=agent))
            login = None
        else:
            login = account_name(entry.in_force.office, agent)
            if not locks.unreachable:
                _take_the_rest(bot, agent, entry.scope, outcome)
        why = _why_active(bot, agent, login, locks, outcome)
    if why:
        text = f"{agent} is still active on the forge: {why}"
        outcome.findings.insert(0, Finding("failed", text, agent=agent))
    outcome.shut_out = not why
    return outcome


def resume(bot: Bot, agent: str, by: str) -> Outcome:
    in_force = bot.in_force()
    scope = _scope(in_force, agent)
    if agent in in_force.suspended:
        _finish_stop(bot, agent)
    with bot.store.begin(exclusive=True) as session:
        if not suspensions.remove(session, agent):
            personnel = in_force.policy.agents.get(agent)
            if personnel is None:
                raise UnknownAgentError(in_force, agent)
            filed = (
                f"; its personnel file says {personnel.status}, and only a pull request "
                "changes that"
            )
            raise BotError(
                f"{agent} was not suspended by an operator{filed * (not personnel.active)}"
            )
        ledger.record(session, "agent.resumed", f"{agent} is resumed", agent=agent, actor=by)
        chores.add(session, scope)
    try:
        return reconcile_part(bot, scope)
    except BotError as error:
        text = (
            f"it is on record, but the forge has yet to follow ({error}); the next sweep "
            "tries again"
        )
        return Outcome(findings=[Finding("failed", text)])


def _finish_stop(bot: Bot, agent: str) -> None:
    """Once it is resumed, nothing would delete the tokens that its suspension was to end."""
    with bot.store.begin() as session:
        scopes = [chore.part for chore in chores.every(session)]
    for scope in scopes:
        if agent in scope.agents:
            own = Scope(frozenset([agent]), frozenset(p for p in scope.grants if p[1] == agent))
            for finding in stops.take_away(bot, own).findings:
                if finding.kind == "failed":
                    raise BotError(
                        f"{agent} stays suspended, because the forge has yet to take its old "
                        f"tokens and grants away ({finding.text}); resume it when that is mended"
                    )


def _scope(in_force: InForce, agent: str) -> Scope:
    windows = {agent: in_force.windows.get(agent, frozenset())}
    held = touched(
        Wanted(in_force.policy, frozenset(), windows), Wanted(in_force.policy, frozenset([agent]))
    )
    return held | Scope(agents=frozenset([agent]))


@dataclass(frozen=True)
class _Entry:
    in_force: InForce
    accounts: Sequence[AccountRecord]
    scope: Scope


def _record(
    bot: Bot, agent: str, by: str, reason: str, patience: float, locks: Sequence[Lock] = ()
) -> _Entry | str:
    """What was put on record, or why the database did not take it."""
    try:
        with bot.store.impatient(patience):
            bot.store.migrate()
            in_force = bot.in_force()
            if agent not in in_force.policy.agents and not locks:
                raise UnknownAgentError(in_force, agent)
            with bot.store.begin(exclusive=True) as session:
                if suspensions.get(session, agent) is None:
                    suspensions.add(session, agent, by, reason)
                    text = f"{agent} is suspended" + (f": {reason}" if reason else "")
                    ledger.record(session, "agent.suspended", text, agent=agent, actor=by)
                scope = _scope(in_force, agent) | grants_of(*end_access(session, [agent]))
                for lock in locks:
                    locking.remember(session, lock)
                chores.add(session, scope)
                wanted = current.wanted(session, in_force)
                return _Entry(
                    in_force, stops.accounts_of(agent, wanted, accounts.every(session)), scope
                )
    except UnknownAgentError:
        raise
    except database.FAILURES as error:
        return database.reason(error)


def _lock_without_database(bot: Bot, agent: str) -> Locking:
    with bot.store.impatient(0.1):
        known = accounts.salvage(bot.store, agent)
        people = bindings.salvage_people(bot.store)
    try:
        known = known or list(filter(None, [bot.identity.find_by_marks(bot.settings.org, agent)]))
    except BotError as error:
        return Locking(failures={agent: Finding("failed", str(error))})
    return lock_accounts(
        bot, known, lambda user: user.id in people or user.id == bot.forge.me.id, on_record=False
    )


def _take_the_rest(bot: Bot, agent: str, scope: Scope, outcome: Outcome) -> None:
    try:
        with bot.store.impatient(_SECOND_PATIENCE):
            rest = stops.strip(bot, agent, scope)
    except database.FAILURES as error:
        rest = Outcome(findings=[stops.not_stripped(agent, error)])
    outcome.done += rest.done
    outcome.findings += rest.findings


def _why_active(
    bot: Bot, agent: str, login: str | None, locks: Locking, outcome: Outcome
) -> str | None:
    """`login` is the account's name in the policy in force, if that is known."""
    locked = {a.record.login for a in outcome.done if isinstance(a, Lock)}
    if failures := [f for name, f in locks.failures.items() if name not in locked]:
        outcome.findings = [f for f in outcome.findings if f not in failures]
        return "; ".join(failure.text for failure in failures)
    if locks.spared:
        return f"{locks.spared[0]} is an approver, a lead or the bot, whom policybot never locks"
    if login is None:
        unsure = "without the database policybot cannot tell which account it uses"
        return None if locks.seen else f"{unsure}; lock that by hand"
    # An account that the agent once had says nothing of the one that it has now.
    if login.lower() in {*locks.seen, *locked}:
        return None
    text = f"policybot holds no account {login}, so did not lock it"
    outcome.findings.append(Finding("notice", text, agent=agent))
    try:
        holder = bot.forge.user(login)
    except BotError as error:
        return str(error)
    if holder and not holder.locked:
        return f"policybot did not set up or take over the account {holder.login}; lock it by hand"
    return None
