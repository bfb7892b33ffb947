"""Suspends and resumes an agent without a pull request. A suspension outranks the policy.

It has two halves, and neither needs the other: the record in the database, which counts for the
office's tools and runs, and the lock on the forge. Each that did not happen is a failed finding.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.transport import hurried
from bot.reconcile import actions as act
from bot.reconcile.apply import Outcome
from bot.reconcile.identity import nonce_of
from bot.reconcile.memory import recall
from bot.reconcile.state import AccountRecord, Finding
from bot.reconcile.wanted import Scope, Wanted, grants_of, touched
from bot.review import ahead
from bot.service import locking, stops
from bot.service.locking import Locking, lock_accounts
from bot.service.sync import reconcile_part
from bot.store import database, ledger
from bot.store.endings import end_access
from bot.store.in_force import InForce
from bot.store.tables import Account, Binding, Chore, Suspension
from policy_schema.layout import ACCOUNT_PREFIX, account_name, vault_name
from policy_schema.problems import show
from policy_schema.suggest import Speller

# How long the database is given once more, after the account has been locked without it.
_SECOND_PATIENCE = 5.0


@dataclass
class Suspended(Outcome):
    recorded: bool = False
    # The forge showed the agent's account locked, or showed that it has none.
    shut_out: bool = False


class UnknownAgentError(BotError):
    def __init__(self, now: InForce, agent: str) -> None:
        logins = {account_name(now.office, slug).lower(): slug for slug in now.policy.agents}
        meant = logins.get(agent.lower()) or Speller(now.policy.agents).nearest(agent)
        hint = f"; did you mean {meant}?" if meant else ""
        super().__init__(f"there is no agent {show(agent)} in the policy in force{hint}")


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
            locks = lock_accounts(bot, entry.accounts, partial(stops.is_a_human, bot, entry.now))
        outcome = Suspended([*locks.done], recorded=not isinstance(entry, str))
        if isinstance(entry, str):
            text = (
                f"the suspension is not on record ({entry}), so {agent} keeps its grants, its "
                "office tokens and any run; mend the database and suspend it again"
            )
            outcome.findings.append(Finding("failed", text, agent=agent))
            login = None
        else:
            login = account_name(entry.now.office, agent)
            if not locks.unreachable:
                _take_the_rest(bot, agent, entry.scope, outcome)
        why = _why_active(bot, agent, login, locks, outcome)
    if why:
        text = f"{agent} is still active on the forge: {why}"
        outcome.findings.insert(0, Finding("failed", text, agent=agent))
    outcome.shut_out = not why
    return outcome


def resume(bot: Bot, agent: str, by: str) -> Outcome:
    now = bot.in_force()
    scope = _scope(now, agent)
    if agent in now.suspended:
        _finish_stop(bot, agent)
    with bot.store.begin(exclusive=True) as session:
        suspension = session.scalar(select(Suspension).filter_by(agent=agent))
        if suspension is None:
            personnel = now.policy.agents.get(agent)
            if personnel is None:
                raise UnknownAgentError(now, agent)
            filed = (
                f"; its personnel file says {personnel.status}, and only a pull request "
                "changes that"
            )
            raise BotError(
                f"{agent} was not suspended by an operator{filed * (not personnel.active)}"
            )
        session.delete(suspension)
        ledger.record(session, "agent.resumed", f"{agent} is resumed", agent=agent, actor=by)
        session.add(Chore(scope=scope.as_json()))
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
        scopes = list(map(Scope.from_json, session.scalars(select(Chore.scope))))
    for scope in scopes:
        if agent in scope.agents:
            own = Scope(frozenset([agent]), frozenset(p for p in scope.grants if p[1] == agent))
            for finding in stops.take_away(bot, own).findings:
                if finding.kind == "failed":
                    raise BotError(
                        f"{agent} stays suspended, because the forge has yet to take its old "
                        f"tokens and grants away ({finding.text}); resume it when that is mended"
                    )


def _scope(now: InForce, agent: str) -> Scope:
    windows = {agent: now.windows.get(agent, frozenset())}
    held = touched(Wanted(now.policy, frozenset(), windows), Wanted(now.policy, frozenset([agent])))
    return held | Scope(agents=frozenset([agent]))


@dataclass(frozen=True)
class _Entry:
    now: InForce
    accounts: Sequence[AccountRecord]
    scope: Scope


def _record(
    bot: Bot, agent: str, by: str, reason: str, patience: float, locks: Sequence[act.Lock] = ()
) -> _Entry | str:
    """What was put on record, or why the database did not take it."""
    try:
        with bot.store.impatient(patience):
            bot.store.migrate()
            now = bot.in_force()
            if agent not in now.policy.agents and not locks:
                raise UnknownAgentError(now, agent)
            with bot.store.begin(exclusive=True) as session:
                if session.get(Suspension, agent) is None:
                    session.add(Suspension(agent=agent, by=by, reason=reason))
                    text = f"{agent} is suspended" + (f": {reason}" if reason else "")
                    ledger.record(session, "agent.suspended", text, agent=agent, actor=by)
                scope = _scope(now, agent) | grants_of(*end_access(session, [agent]))
                for lock in locks:
                    locking.remember(session, lock)
                session.add(Chore(scope=scope.as_json()))
                accounts = stops.accounts_of(agent, ahead.wanted(session, now), recall(session))
                return _Entry(now, accounts, scope)
    except UnknownAgentError:
        raise
    except database.FAILURES as error:
        return database.reason(error)


def _lock_without_database(bot: Bot, agent: str) -> Locking:
    with bot.store.impatient(0.1):
        accounts = bot.store.salvage(Account.__tablename__)
        bindings = bot.store.salvage(Binding.__tablename__) if accounts else []
    people = {row["forge_id"] for row in bindings if row["kind"] == "person"}
    records = [
        AccountRecord(**{name: row[name] for name in AccountRecord._fields if name in row})
        for row in accounts
        if row["agent"] == agent and row["user_id"]
    ]
    try:
        records = records or _marked(bot, agent)
    except BotError as error:
        return Locking(failures={agent: Finding("failed", str(error))})
    return lock_accounts(
        bot, records, lambda user: user.id in people or user.id == bot.forge.me.id, on_record=False
    )


def _marked(bot: Bot, agent: str) -> list[AccountRecord]:
    """An account that the bot made shows it, and its vault shows that it is this office's."""
    user = bot.forge.user(ACCOUNT_PREFIX + agent)
    if user is None or user.admin or not (nonce := nonce_of(user)):
        return []
    vault = f"{bot.settings.org}/{vault_name(agent)}"
    # One that has lost its vault may have been given up for an adopted account.
    if not bot.forge.is_collaborator(vault, user.login):
        return []
    return [AccountRecord(user.login.lower(), agent, user.id, nonce)]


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
    locked = {a.record.login for a in outcome.done if isinstance(a, act.Lock)}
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
