"""What the record says of a power's use in one period. Whatever is in doubt is unknown."""

from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from bot.last_use import LastUse, read_within
from bot.store import Session, past, runs, uses
from bot.trust.timeline import HeldPeriod
from bot.unobserved import UNOBSERVED, Circumstances, why_unobserved
from policy_schema import Power


class UseInPeriod(NamedTuple):
    # "used", "none on record" or "unknown".
    use: str
    last_used: datetime | None
    last_read: datetime | None
    why_unknown: str | None = None


class Usage:
    """Reads uses and runs once. So it must be asked about periods in the order of their ends."""

    def __init__(self, session: Session, start: datetime, end: datetime) -> None:
        self._watched_since = uses.watched_since(session) or end
        self._tokens = runs.own_token_times(session, end)
        self._runs = past.runs(session, start, end)
        self._next_run = next(self._runs, None)
        self._started: dict[str, datetime] = {}
        by_day = groupby(uses.between(session, start, end), attrgetter("day"))
        self._rows = chain.from_iterable(sorted(r, key=attrgetter("first")) for _, r in by_day)
        self._next = next(self._rows, None)
        # By agent and power: the first and the last use of the latest day that has any.
        self._latest: dict[str, dict[Power, tuple[datetime, datetime]]] = {}
        self._asked: tuple[str, datetime] | None = None
        self._by_then = self._later = LastUse({})

    def of(self, period: HeldPeriod) -> UseInPeriod:
        power = period.holding.power
        self._move_to(period.holding.agent, period.end)

        def within(used: Power | None) -> datetime | None:
            at = self._by_then.of(used) if used else None
            return at if at and at >= period.start else None

        last, read = within(power), within(read_within(power))
        if last:
            return UseInPeriod("used", last, read)
        doubt = self._doubt(period)
        return UseInPeriod("unknown" if doubt else "none on record", None, read, doubt)

    def _move_to(self, agent: str, end: datetime) -> None:
        if self._asked == (agent, end):
            return
        while (row := self._next) and row.first <= end:
            power = Power(row.capability, row.target)
            self._latest.setdefault(row.agent, {})[power] = row.first, row.last
            self._next = next(self._rows, None)
        while (run := self._next_run) and run.started_at <= end:
            self._started[run.agent] = run.started_at
            self._next_run = next(self._runs, None)
        days, self._asked = self._latest.get(agent, {}).items(), (agent, end)
        self._by_then = LastUse({p: last if last <= end else first for p, (first, last) in days})
        self._later = LastUse({p: last for p, (_, last) in days if last > end})

    def _doubt(self, period: HeldPeriod) -> str | None:
        agent, power, start = period.holding.agent, period.holding.power, period.start
        if power.capability == "budget.override":
            return "spending is in runs.csv"
        tokens = self._tokens.get(agent, ())
        then = Circumstances(
            before_upgrade=start < self._watched_since,
            direct=period.direct,
            adopted=period.adopted,
            could_run_commands=period.could_run_commands,
            had_run=agent in self._started and self._started[agent] >= start,
            had_own_token=any(made <= period.end and ended >= start for made, ended in tokens),
        )
        in_runs = self._by_then.in_runs_since(start) | self._later.in_runs_since(start)
        if reason := why_unobserved(power, then, in_runs):
            return UNOBSERVED[reason]
        if self._later.of(power):
            return "used before and after on that day; the uses between are not kept"
        return None
