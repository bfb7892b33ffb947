"""Whether a power was used in a period, was not, or may have been without the office seeing it.

Pure. Whatever is in doubt is unknown.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from bot.last_use import LastUse, read_within
from policy_schema import CATALOG, Power
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import is_glob, minimal
from policy_schema.catalog.profiles import BASIC

# The reasons for "unknown", by the code that the JSON gives.
REASONS = {
    "young": "not held for the whole period",
    "upgrade": "the period began before the upgrade that notes every use",
    "suspended": "used before a suspension, and not active for the whole period since",
    "direct": "on `forge_access: direct`, git does not pass the office",
    "adopted": "an adopted account can reach the forge with its own password",
    "commands": "commands can use it unseen",
    "outside-runs": "only `policybot run` shows it, and the agent had a token of its own",
    "no-run": "only `policybot run` shows it, and the agent had no run",
}


@dataclass(frozen=True)
class Period:
    """What was so for one agent, up to the present."""

    since: datetime
    # Before `since` by the time that it was suspended, in which it could use nothing.
    start: datetime
    # What it holds now, and the part of that which it lacked at some time from `start`.
    powers: frozenset[Power]
    young: frozenset[Power] = frozenset()
    before_upgrade: bool = False
    direct: bool = False
    adopted: bool = False
    could_run_commands: bool = False
    had_run: bool = False
    had_own_token: bool = False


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
        self._commands = {p.target for p in used.since(period.start) if p.capability == "shell"}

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
        period, name = self._period, power.capability
        by_git = bool(CATALOG[name].grant) or name == "vault.write"
        in_runs = name in ("shell", "net.egress")
        by_commands = {
            "net.egress": period.could_run_commands,
            "vault.write": bool(self._commands),
            # A program can read a clone that no call names. The basic commands name what they read.
            "forge.read": not self._commands.issubset(BASIC),
        }
        doubts = {
            "young": power in period.young,
            "upgrade": period.before_upgrade,
            "direct": by_git and period.direct,
            "adopted": by_git and period.adopted,
            "commands": by_commands.get(name),
            "outside-runs": in_runs and period.had_own_token,
            "no-run": in_runs and not period.had_run,
            "suspended": last and last >= period.start,
        }
        return next((reason for reason, applies in doubts.items() if applies), None)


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
