"""Which uses count for a power that is held.

One host counts for its wildcard, and a push for read. A fetch does not count for write.
"""

from collections.abc import Mapping
from datetime import datetime

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import lowered, repo_in
from policy_schema.catalog.powers import covering
from policy_schema.model.policy import Power

# The capabilities whose use only a run reports.
IN_RUNS = "shell", "net.egress"
# Noted for a command whose end is missing from the run's record: it may have used anything.
CUT_COMMAND = Power("shell", "(too long to record)")


class LastUse:
    """One agent's."""

    def __init__(self, used: Mapping[Power, datetime]) -> None:
        self._used = used
        self._in_runs = {p: at for p, at in used.items() if p.capability in IN_RUNS}
        self._with_parts: dict[Power, datetime] = {}
        for power, at in used.items():
            for wider in covering(power):
                if wider.capability == power.capability:
                    self._with_parts[wider] = max(at, self._with_parts.get(wider, at))

    def in_runs_since(self, moment: datetime) -> set[Power]:
        return {power for power, at in self._in_runs.items() if at >= moment}

    def of(self, held: Power) -> datetime | None:
        if CATALOG[held.capability].grant:
            held = Power(held.capability, lowered(held.target))
        times = self._with_parts.get(held), *map(self._used.get, covering(held))
        return max(filter(None, times), default=None)


def read_within(power: Power) -> Power | None:
    """The read that a wider power on a repo includes."""
    is_wider = CATALOG[power.capability].grant and power.capability != "forge.read"
    return Power("forge.read", repo_in(power.target)) if is_wider else None
