"""Whether a power was used in a period, was not, or may have been without the office seeing it.

Pure. Whatever is in doubt is unknown.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from bot.last_use import LastUse, read_within
from bot.unobserved import UNOBSERVED, Circumstances, why_unobserved
from policy_schema import Power
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import is_glob, minimal
from policy_schema.catalog.profiles import BASIC

# The reasons for "unknown", by the code that the JSON gives.
REASONS = {
    "young": "not held for the whole period",
    "suspended": "used before a suspension, and not active for the whole period since",
    **UNOBSERVED,
}


@dataclass(frozen=True)
class Period(Circumstances):
    """What was so for one agent, up to the present."""

    since: datetime
    # Before `since` by the time that it was suspended, in which it could use nothing.
    start: datetime
    # What it holds now, and the part of that which it lacked at some time from `start`.
    powers: frozenset[Power]
    young: frozenset[Power] = frozenset()


@dataclass(frozen=True)
class Idle:
    """A power with no use on record in the period."""

    power: Power
    last_used: datetime | None
    # A key of REASONS. None: it is known to be unused.
    reason: str | None
    # The read that it includes was used, or may have been.
    keeps_read: bool = False
    last_read: datetime | None = None


def idle_powers(period: Period, used: LastUse) -> list[Idle]:
    judge = _Judge(period, used)
    found = {p: idle for p in sorted(minimal(period.powers)) if (idle := judge.idle(p))}
    return [idle for idle in _shell_as_profiles(period, found) if not _is_said(idle.power, found)]


class _Judge:
    def __init__(self, period: Period, used: LastUse) -> None:
        self._period, self._used = period, used
        self._in_runs = used.in_runs_since(period.start)
        # Write on a repo cannot go without its globs, so it is as young as the youngest of them.
        globs = filter(is_glob, period.young)
        self._young = period.young | {Power(p.capability, repo_in(p.target)) for p in globs}

    def idle(self, power: Power) -> Idle | None:
        last = self._used.of(power)
        if last and last >= self._period.since:
            return None
        idle = Idle(power, last, self._doubt(power, last))
        if is_glob(power) or not (read := read_within(power)):
            return idle
        reading = self.idle(read)
        keeps_read = reading is None or reading.reason is not None
        return replace(idle, keeps_read=keeps_read, last_read=self._used.of(read))

    def _doubt(self, power: Power, last: datetime | None) -> str | None:
        if power in self._young:
            return "young"
        suspended = "suspended" if last and last >= self._period.start else None
        return why_unobserved(power, self._period, self._in_runs) or suspended


def _shell_as_profiles(period: Period, found: dict[Power, Idle]) -> Iterator[Idle]:
    """Commands are given by the profile, so nobody could take away `wc` alone.

    They are listed if none was used, or none beyond the basic ones.
    """
    used = {p.target for p in minimal(period.powers) - found.keys() if p.capability == "shell"}
    for power, idle in found.items():
        beyond_those_used = used.issubset(BASIC) and power.target not in BASIC
        if power.capability != "shell" or not used or beyond_those_used:
            yield idle


def _is_said(power: Power, found: dict[Power, Idle]) -> bool:
    """What holds for write on a repo holds for its globs."""
    return is_glob(power) and Power(power.capability, repo_in(power.target)) in found
