"""Who held which power from when until when, replayed from steps, windows and suspensions.

The replay starts from what was so at the span's start, and keeps only what is held at the moment
that it has reached. So its time grows with the changes in the span, and its memory does not.
A step counts from when it came into force, not from when it was merged.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from bot.store import Session, past
from bot.store.current import NotTrustedError
from bot.store.requests import ApprovalRequest, powers_of
from bot.store.steps import Step, policy_after
from bot.trust.causes import Cause, Lending, Suspending, causes, why_begun, why_ended
from bot.trust.holdings import Holding, Origins, lent_by
from bot.trust.subjects import Subject, subject_of
from policy_schema import Policy, Power
from policy_schema.catalog.powers import effective, folded, minimal, runs_commands


@dataclass
class HeldPeriod:
    """One power, held without a break from one source. Its times lie within the span."""

    holding: Holding
    window: int | None
    start: datetime
    end: datetime
    began: str
    # The commit that was in force at `start`, in which the holding's line is counted.
    lines_of: str
    # None if it was still held at the span's end.
    ended: str | None = None
    ending_step: Step | None = None
    # At some time in it: `forge_access` was `direct`; the agent had an adopted account, or Bash.
    direct: bool = False
    adopted: bool = False
    could_run_commands: bool = False


# The power, its window, and its source and approval. A line that only moves ends no period.
_Key = tuple[Power, int | None, str | None, str | None, str | None]


def begins(session: Session) -> datetime:
    """When the first step came into force."""
    if (first := past.record_begins(session)) is None:
        raise NotTrustedError
    return first


def periods(
    session: Session, start: datetime, end: datetime, what: str | None = None
) -> Iterator[HeldPeriod]:
    """In the order of their ends. `what` is as in `who-can`. The session is a snapshot."""
    if (last := past.step_at(session, end)) is None:
        return
    start = max(start, begins(session))
    earlier = past.step_at(session, start - timedelta.resolution)
    replay = _Replay(Origins(session, last.id), what, earlier)
    started = False
    for at, cause in causes(session, start, end):
        if at >= start and not started:
            started = True
            yield from replay.follow(start, None, replay.agents)
        concerned = replay.apply(cause)
        if started:
            # What ended as the span began was not held in it.
            yield from (p for p in replay.follow(at, cause, concerned) if p.end > start)
    if not started:
        yield from replay.follow(start, None, replay.agents)
    yield from replay.still_held(end)


class _Replay:
    def __init__(self, origins: Origins, what: str | None, step: Step | None) -> None:
        self._origins, self._what = origins, what
        self._step: Step | None = None
        self._policy: Policy | None = None
        self._subject: Subject | None = None
        self._windows: dict[str, dict[int, ApprovalRequest]] = {}
        self._suspended: set[str] = set()
        self._held: dict[str, dict[_Key, HeldPeriod]] = {}
        if step:
            self.apply(step)

    @property
    def agents(self) -> Collection[str]:
        return self._policy.agents.keys() if self._policy else ()

    def apply(self, cause: Cause) -> Collection[str]:
        """Returns the agents whose powers it may have changed."""
        match cause:
            case Lending(window, opens):
                theirs = self._windows.setdefault(window.agent, {})
                if opens:
                    theirs[window.id] = window
                else:
                    del theirs[window.id]
                return [window.agent]
            case Suspending(agent, begins):
                (self._suspended.add if begins else self._suspended.discard)(agent)
                return [agent]
        before, after = self._policy, policy_after(cause)
        self._step, self._policy = cause, after
        self._subject = Subject() if self._what is None else subject_of(self._what, after)
        return _differing(before, after)

    def follow(
        self, at: datetime, cause: Cause | None, agents: Collection[str]
    ) -> Iterator[HeldPeriod]:
        """Begins and ends these agents' periods, and gives those that ended."""
        step, policy = self._step, self._policy
        if not (step and policy):
            return
        for agent in sorted(agents):
            powers = self._powers(policy, agent)
            had, has = self._held.pop(agent, {}), self._holdings(step, policy, agent, powers)
            has_bash = runs_commands(powers)
            before = [period.holding.power for period in had.values() if not period.window]
            for key in [key for key in had if key not in has]:
                period = had.pop(key)
                period.end, period.ended = at, why_ended(period.holding, cause, policy)
                period.ending_step = cause if isinstance(cause, Step) else None
                yield period
            for key, holding in has.items():
                if key not in had:
                    began = why_begun(holding.power, cause, before)
                    had[key] = HeldPeriod(holding, key[1], at, at, began, step.commit)
                had[key].direct |= not policy.office.by_gateway
                had[key].adopted |= agent in policy.office.adopt
                had[key].could_run_commands |= has_bash
            if had:
                self._held[agent] = had

    def still_held(self, end: datetime) -> Iterator[HeldPeriod]:
        for _, held in sorted(self._held.items()):
            for period in held.values():
                period.end = end
                yield period

    def _powers(self, policy: Policy, agent: str) -> frozenset[Power]:
        if agent not in policy.agents or agent in self._suspended:
            return frozenset()
        lent = chain.from_iterable(map(powers_of, self._windows.get(agent, {}).values()))
        return effective(policy.agents[agent], policy.office, lent)

    def _holdings(
        self, step: Step, policy: Policy, agent: str, powers: frozenset[Power]
    ) -> dict[_Key, Holding]:
        personnel, subject = policy.agents.get(agent), self._subject
        if not (powers and personnel and subject and subject.concerns(personnel, powers)):
            return {}
        windows = self._windows.get(agent, {}).values()
        found: dict[_Key, Holding] = {}
        standing = effective(personnel, policy.office) if windows else powers
        for power in sorted(filter(subject.matches, minimal(standing))):
            held = self._origins.holding(step.id, policy, agent, power)
            found[power, None, held.file, held.via, held.commit] = held
        for window in windows:
            lent = set(map(folded, minimal(powers_of(window))))
            for power in sorted(p for p in powers if folded(p) in lent and subject.matches(p)):
                found[power, window.id, None, None, None] = lent_by(window, power)
        return found


def _differing(before: Policy | None, after: Policy) -> set[str]:
    """Equal values leave out where things were written, and here that counts."""
    old, new = before.agents if before else {}, after.agents
    agents = {*old, *new}
    if not before or (before.office, before.office_lines) != (after.office, after.office_lines):
        return agents
    return {a for a in agents if a not in old or a not in new or vars(old[a]) != vars(new[a])}
