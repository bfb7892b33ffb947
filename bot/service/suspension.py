"""Suspends and resumes an agent without a pull request. A suspension outranks the policy."""

from sqlalchemy import select

from bot.connection import Bot
from bot.errors import BotError
from bot.reconcile import actions as act
from bot.reconcile.apply import Application, Outcome
from bot.reconcile.identity import is_human
from bot.reconcile.memory import recall
from bot.reconcile.state import Finding
from bot.reconcile.wanted import Scope, Wanted, touched
from bot.service.sync import reconcile_part
from bot.store import ledger
from bot.store.endings import end_access
from bot.store.in_force import InForce
from bot.store.tables import Chore, Suspension
from policy_schema.layout import account_name
from policy_schema.problems import show
from policy_schema.suggest import Speller


class UnknownAgentError(BotError):
    def __init__(self, now: InForce, agent: str) -> None:
        logins = {account_name(now.office, slug).lower(): slug for slug in now.policy.agents}
        meant = logins.get(agent.lower()) or Speller(now.policy.agents).nearest(agent)
        hint = f"; did you mean {meant}?" if meant else ""
        super().__init__(f"there is no agent {show(agent)} in the policy in force{hint}")


def suspend(bot: Bot, agent: str, by: str, reason: str) -> Outcome:
    """It is on record, and counts for the office's tools and runs, even if the forge is down."""
    now = bot.in_force()
    if agent not in now.policy.agents:
        raise UnknownAgentError(now, agent)
    scope = _scope(now, agent)
    with bot.store.begin(exclusive=True) as session:
        if session.get(Suspension, agent) is None:
            session.add(Suspension(agent=agent, by=by, reason=reason))
            text = f"{agent} is suspended" + (f": {reason}" if reason else "")
            ledger.record(session, "agent.suspended", text, agent=agent, actor=by)
        end_access(session, [agent])
        session.add(Chore(scope=scope.as_json()))
    outcome = _follow(bot, scope, lock=agent)
    with bot.store.begin() as session:
        if not any(r.agent == agent and r.user_id for r in recall(session).accounts):
            text = f"policybot has not set up or taken over an account for {agent}, so locked none"
            outcome.findings.append(Finding("notice", text, agent=agent))
    return outcome


def resume(bot: Bot, agent: str, by: str) -> Outcome:
    now = bot.in_force()
    scope = _scope(now, agent)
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
    return _follow(bot, scope)


def _scope(now: InForce, agent: str) -> Scope:
    windows = {agent: now.windows.get(agent, frozenset())}
    held = touched(Wanted(now.policy, frozenset(), windows), Wanted(now.policy, frozenset([agent])))
    return held | Scope(agents=frozenset([agent]))


def _follow(bot: Bot, scope: Scope, lock: str | None = None) -> Outcome:
    done: list[act.Action] = []
    try:
        done += _lock_at_once(bot, lock) if lock else []
        outcome = reconcile_part(bot, scope)
    except BotError as error:
        text = (
            f"it is on record, but the forge has yet to follow ({error}); the next sweep "
            "tries again"
        )
        return Outcome(done, [Finding("failed", text)])
    return Outcome(done + outcome.done, outcome.findings)


def _lock_at_once(bot: Bot, agent: str) -> list[act.Action]:
    """Locking stops every token and push, so it does not queue behind a pass in progress."""
    with bot.store.begin() as session:
        records = [record for record in recall(session).accounts if record.agent == agent]
    office = bot.in_force().office
    locks = tuple(
        act.Lock(agent=agent, login=user.login, record=record)
        for record in records
        if record.user_id
        and (user := bot.forge.user_by_id(record.user_id))
        and not user.locked
        and not is_human(user, office, bot.forge.me)
    )
    return Application(bot.forge, bot.store, office.org, lambda: False).run(act.Plan(locks)).done
