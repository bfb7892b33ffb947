"""Takes access away, and does nothing else, so it needs no turn among the passes.

It reads only what a removal needs, one agent at a time, and locks accounts first. The chore that
asked for it stays: an ordinary pass later mends the rules, writes the receipt, and takes back any
grant that was already on its way.
"""

import threading
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.transport import UnreachableError, hurried
from bot.forge.types import Repo, User
from bot.reconcile import actions as act
from bot.reconcile import memory
from bot.reconcile.apply import Application, Outcome
from bot.reconcile.identity import is_human
from bot.reconcile.observe import Survey
from bot.reconcile.parallel import Progress, each, quietly
from bot.reconcile.plan import plan
from bot.reconcile.state import PROTECTION, AccountRecord, Finding, Memory, Site
from bot.reconcile.wanted import Scope, Wanted
from bot.review import ahead
from bot.service.locking import in_turn, lock_accounts
from bot.store import in_force
from bot.store.database import reason
from bot.store.in_force import InForce
from bot.store.tables import Chore, Step

# A request that hangs would hide from a stop that the forge is back.
REQUEST_SECONDS = 5.0
# How long one agent's removals wait for another thread that is making them.
_TURN_SECONDS = 10.0

OBSERVING = Finding("withheld", "policybot is only observing, and changes no access")


class _WithoutRules(Survey):
    def _guarded(self, site: Site, repo: Repo, humans: list[User]) -> Site:
        """No removal depends on a repo's rules, whose reading costs a request for each human."""
        return site


def asked_by(bot: Bot, chore: Chore) -> Scope:
    """The part of a chore that may take something away. Makes no request to the forge."""
    scope = Scope.from_json(chore.scope)
    if not scope.agents and not scope.grants:
        return Scope()
    now, wanted, remembered = _state(bot)
    logins: dict[str, set[str]] = {a: {login.lower()} for a, login in now.office.adopt.items()}
    for record in remembered.accounts:
        logins.setdefault(record.agent, set()).add(record.login)
    # Under observation a suspension is the one thing that changes access.
    concerned = _agents(scope) & logins.keys() & (now.suspended if bot.observing else logins.keys())
    posts = wanted.posts(concerned)
    leaving = {a for a in concerned if a not in posts or logins[a] != {posts[a].login}}
    levels = {
        (repo, agent): posts[agent].grants.get(repo) if agent in posts else None
        for repo, agent in scope.grants
        if agent in concerned
    }
    lost = {pair for pair, level in levels.items() if level is None}
    reads = {pair for pair, level in levels.items() if level == "read"}
    return Scope(frozenset(leaving & scope.agents), frozenset(lost | _lowered(bot, chore, reads)))


def take_away(bot: Bot, scope: Scope, progress: Progress = quietly) -> Outcome:
    """Whatever fails on the forge is a finding, and stops no other agent's removal."""
    outcome, unreachable = Outcome(), threading.Event()
    if not scope:
        return outcome

    def lock(agent: str) -> None:
        # The policy is read for each because a long list takes time, in which one may be resumed.
        now, wanted, remembered = _state(bot)
        if unreachable.is_set() or wanted.post(agent):
            return
        records = accounts_of(agent, wanted, remembered)
        locking = lock_accounts(bot, records, partial(is_a_human, bot, now))
        outcome.done += locking.done
        outcome.findings += locking.failures.values()
        if locking.unreachable:
            unreachable.set()

    def strip_in_turn(agent: str) -> None:
        if unreachable.is_set():
            return
        grants = frozenset(pair for pair in scope.grants if pair[1] == agent)
        try:
            with turn_to_strip(bot, agent, _TURN_SECONDS):
                part = strip(bot, agent, Scope(scope.agents & {agent}, grants))
        except BotError as error:
            part = Outcome(findings=[not_stripped(agent, error)])
            if isinstance(error, UnreachableError):
                unreachable.set()
        outcome.done += part.done
        outcome.findings += part.findings

    with hurried(REQUEST_SECONDS):
        each(lock, sorted(scope.agents))
        each(strip_in_turn, sorted(_agents(scope)), progress, "Revoking")
    return Outcome(outcome.done, list(dict.fromkeys(outcome.findings)))


def turn_to_strip(bot: Bot, agent: str, patience: float) -> AbstractContextManager[None]:
    return in_turn(bot, f"strip-{agent}", patience)


def not_stripped(agent: str, error: Exception) -> Finding:
    text = f"could not take away all that {agent} has lost: {reason(error)}"
    return Finding("failed", text, agent=agent)


def is_a_human(bot: Bot, now: InForce, user: User) -> bool:
    return is_human(user, now.office, bot.forge.me)


def accounts_of(agent: str, wanted: Wanted, remembered: Memory) -> list[AccountRecord]:
    """Without one that another agent has adopted since, and works under."""
    taken = {post.login for post in wanted.posts(wanted.office.adopt.keys() - {agent}).values()}
    return [r for r in remembered.accounts if r.agent == agent and r.login not in taken]


def with_heirs(scope: Scope, wanted: Wanted, remembered: Memory) -> Scope:
    """An account may have gone to another agent, and a repo to another name. Both then stay."""
    adopters = {login.lower(): agent for agent, login in wanted.office.adopt.items()}
    visited = _agents(scope)
    heirs = {adopters.get(r.login, r.agent) for r in remembered.accounts if r.agent in visited}
    listed = {name.lower() for name in wanted.office.repos}
    posts = wanted.posts({agent for repo, agent in scope.grants if repo not in listed})
    kept = frozenset((repo, agent) for agent, post in posts.items() for repo in post.grants)
    return scope | Scope(frozenset(heirs - visited), kept)


def strip(bot: Bot, agent: str, scope: Scope) -> Outcome:
    """Every removal within `scope`, which is about this agent alone."""
    now, wanted, remembered = _state(bot)
    visited = with_heirs(scope, wanted, remembered)
    observed = _WithoutRules(bot.forge, wanted, remembered, now.anchor, visited, {}).observe()
    actions = tuple(a for a in plan(wanted, observed).actions if a.phase == act.REVOKE)
    failures = tuple(f for f in observed.findings if f.kind == "failed" and f.agent != PROTECTION)
    if any(isinstance(action, act.Lock) for action in actions):
        with bot.store.begin() as session:
            memory.bind_new(session, replace(observed, sites=()))
    writing = Application(bot.forge, bot.store, now.office.org, lambda: False)
    outcome = writing.run(act.Plan(actions, failures))
    if _state(bot)[1].post(agent) != wanted.post(agent):
        # The pass for that change may have run already, and these writes undone it.
        with bot.store.begin() as session:
            session.add(Chore(scope=scope.as_json()))
    return outcome


def _lowered(bot: Bot, chore: Chore, reads: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those of `reads` that may have been write. A merge's new ones take nothing away."""
    if not reads or chore.step_id is None:
        return reads
    with bot.store.begin() as session:
        before = in_force.policy_before(session, session.get_one(Step, chore.step_id))
    posts = Wanted(before).posts(agent for _, agent in reads) if before else {}
    return {
        (repo, agent) for repo, agent in reads if agent in posts and repo in posts[agent].grants
    }


def _state(bot: Bot) -> tuple[InForce, Wanted, Memory]:
    with bot.store.begin() as session:
        now = in_force.load(session)
        return now, ahead.wanted(session, now), memory.recall(session)


def _agents(scope: Scope) -> set[str]:
    return {*scope.agents, *(agent for _, agent in scope.grants)}
