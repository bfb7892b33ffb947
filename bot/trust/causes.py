"""What gives and ends powers: steps of main, windows and suspensions, in the order of time."""

import heapq
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from bot.store import Session, past, suspended_periods
from bot.store.requests import ApprovalRequest
from bot.store.steps import Step
from bot.trust.holdings import Holding
from policy_schema import Policy, Power
from policy_schema.catalog.powers import effective, folded, holds, meet, minimal


class Lending(NamedTuple):
    window: ApprovalRequest
    opens: bool


class Suspending(NamedTuple):
    agent: str
    begins: bool


Cause = Step | Lending | Suspending


def causes(session: Session, start: datetime, end: datetime) -> Iterator[tuple[datetime, Cause]]:
    """By time. Those before `start` are the windows and suspensions that last into the span."""

    def stepping() -> Iterator[tuple[datetime, Cause]]:
        at = start
        for step in past.steps_between(session, start, end):
            at = max(at, step.at)
            yield at, step

    def lending(opens: bool) -> Iterator[tuple[datetime, Cause]]:
        for window in past.windows(session, start, end, by_end=not opens):
            if (at := window.decided_at if opens else window.ends_at) and at <= end:
                yield at, Lending(window, opens)

    def suspending(
        agent: str, times: list[tuple[datetime, datetime | None]]
    ) -> Iterator[tuple[datetime, Cause]]:
        for number, at in enumerate(chain.from_iterable(times)):
            if at and at <= end:
                yield at, Suspending(agent, begins=number % 2 == 0)

    suspended = (
        suspending(*each) for each in suspended_periods.between(session, start, end).items()
    )
    return heapq.merge(lending(False), *suspended, stepping(), lending(True), key=itemgetter(0))


def why_begun(power: Power, cause: Cause | None, before: Collection[Power]) -> str:
    match cause:
        case None:
            return "held before the span"
        case Lending():
            return "window opened"
        case Suspending():
            return "resumed"
    if folded(power) in map(folded, before):
        return "source changed"
    if holds(before, power):
        return "left of a wider power"
    return "granted" if cause.proposer else "adopted by an operator"


def why_ended(held: Holding, cause: Cause | None, policy: Policy) -> str:
    match cause:
        case Suspending():
            return "suspended by an operator"
        case Lending(window):
            planned = window.decided_at and window.decided_at + timedelta(hours=window.hours or 0)
            return "window ran out" if window.ends_at == planned else "window closed early"
    personnel, power = policy.agents.get(held.agent), held.power
    if personnel is None or personnel.status == "terminated":
        return "fired"
    if not personnel.active:
        return "suspended in its personnel file"
    left = effective(personnel, policy.office)
    if folded(power) in map(folded, minimal(left)):
        return "source changed"
    if holds(left, power):
        return "widened"
    return "narrowed" if meet([power], left) else "removed"
