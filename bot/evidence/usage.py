"""What the record says of a power's use in one period. Whatever is in doubt is unknown."""

from collections.abc import Iterable
from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from bot.last_use import LastUse, read_within
from bot.store.uses import DailyUse
from bot.trust.timeline import HeldPeriod
from policy_schema import CATALOG, Power

_NEVER_ALL_SEEN = {
    "net.egress": "hosts that commands reach are not observed",
    "shell": "commands are observed only under `policybot run`",
    "vault.write": "edits that are not pushed can go unobserved",
    "budget.override": "spending is in runs.csv",
}


class UseInPeriod(NamedTuple):
    # "used", "none on record" or "unknown".
    use: str
    last_used: datetime | None
    last_read: datetime | None
    why_unknown: str | None = None


class Usage:
    """Reads the days' uses once. So it must be asked about periods in the order of their ends."""

    def __init__(self, days: Iterable[DailyUse], watched_since: datetime) -> None:
        by_day = groupby(days, attrgetter("day"))
        self._rows = chain.from_iterable(sorted(r, key=attrgetter("first")) for _, r in by_day)
        self._next, self._watched_since = next(self._rows, None), watched_since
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
        days, self._asked = self._latest.get(agent, {}).items(), (agent, end)
        self._by_then = LastUse({p: last if last <= end else first for p, (first, last) in days})
        self._later = LastUse({p: last for p, (_, last) in days if last > end})

    def _doubt(self, period: HeldPeriod) -> str | None:
        power = period.holding.power
        by_git = bool(CATALOG[power.capability].grant)
        around = self._later.of(power)
        doubts = {
            "held before the upgrade that notes every use": period.start < self._watched_since,
            "on `direct`, git does not pass the office": by_git and period.direct,
            "an adopted account can reach the forge by itself": by_git and period.adopted,
            "used before and after on that day; the uses between are not kept": around,
        }
        found = (why for why, applies in doubts.items() if applies)
        return _NEVER_ALL_SEEN.get(power.capability) or next(found, None)
