"""What the tip of main takes away, made to count before the commits under it have been judged.

A removal needs no approval, so this changes no ruling: it only lets the forge follow sooner. It is
kept as a chore, so every process heeds it and no pass gives back meanwhile what it takes. It goes
once the policy in force has caught up. An agent that leaves loses its office tokens at once too.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.connection import Bot
from bot.forge.wanted import AgentAccess, Scope, Wanted, grants_of, touched
from bot.review.examine import main_reading
from bot.store.chores import Chore
from bot.store.current import InForce
from bot.store.endings import end_access
from policy_schema.diff.effect import assess, narrow

# In the chore's scope: those of its grants that stay as read. The others go.
_KEY = "ahead"
_RANK = {None: 0, "read": 1, "write": 2}


@dataclass(frozen=True)
class _Less(Wanted):
    gone: frozenset[tuple[str, str]] = frozenset()
    lowered: frozenset[tuple[str, str]] = frozenset()

    def access_of(self, agent: str) -> AgentAccess | None:
        access = super().access_of(agent)
        return access and replace(
            access,
            grants={
                repo: "read" if (repo, agent) in self.lowered else level
                for repo, level in access.grants.items()
                if (repo, agent) not in self.gone
            },
        )


def is_ahead(chore: Chore) -> bool:
    return _KEY in chore.scope


def wanted(session: Session, in_force: InForce) -> Wanted:
    """What the forge should hold at this moment."""
    state = _Less(in_force.policy, in_force.suspended, in_force.windows)
    for chore in _kept(session):
        scope, lowered = Scope.from_json(chore.scope), frozenset(map(tuple, chore.scope[_KEY]))
        state = replace(
            state,
            suspended=state.suspended | scope.agents,
            gone=state.gone | (scope.grants - lowered),
            lowered=state.lowered | lowered,
        )
    return state


def note(bot: Bot, in_force: InForce, tip: str) -> None:
    """The caller holds the trust lock. Only what goes whatever the rulings will be is noted."""
    main, last = (
        main_reading(bot, in_force),
        bot.mirror.read(bot.mirror.commit(tip).tree, in_force.office),
    )
    policies = (
        in_force.policy,
        narrow(in_force.policy, main, last),
        assess(in_force.policy, main, last).target,
    )
    held, *futures = (Wanted(policy, frozenset(), in_force.windows) for policy in policies)
    office = futures[-1].office
    # An approved merge may hand an account to another agent, or list a repo under a new name.
    adopted = {login.lower() for login in office.adopt.values()}
    listed, was_listed = (set(map(str.lower, each.repos)) for each in (office, in_force.office))
    renamed = was_listed - listed if listed - was_listed else set()

    def handed_on(agent: str) -> bool:
        access = held.access_of(agent)
        return access is None or (access.login in adopted and agent not in office.adopt)

    scope = touched(held, futures[0])
    leaving = {
        a for a in scope.agents if not handed_on(a) and not any(f.access_of(a) for f in futures)
    }
    left = {pair: _rank(futures, *pair) for pair in scope.grants if pair[0] not in renamed}
    lost = {pair for pair, rank in left.items() if rank < _rank([held], *pair)}
    data = Scope(frozenset(leaving), frozenset(lost)).as_json()
    data[_KEY] = sorted(pair for pair in lost if left[pair])
    with bot.store.begin() as session:
        known = [json.dumps(chore.scope) for chore in _kept(session)]
        if (leaving or lost) and json.dumps(data) not in known:
            session.add(Chore(scope=data))
            if lent := grants_of(*end_access(session, leaving)):
                session.add(Chore(scope=lent.as_json()))


def release(session: Session) -> None:
    """An ordinary chore takes its place, in case the tip has been rewritten since."""
    for chore in _kept(session):
        session.delete(chore)
        session.add(Chore(scope=Scope.from_json(chore.scope).as_json()))


def _kept(session: Session) -> list[Chore]:
    return list(filter(is_ahead, session.scalars(select(Chore).filter_by(step_id=None))))


def _rank(states: Iterable[Wanted], repo: str, agent: str) -> int:
    accesses = (state.access_of(agent) for state in states)
    return max(_RANK[access.grants.get(repo) if access else None] for access in accesses)
