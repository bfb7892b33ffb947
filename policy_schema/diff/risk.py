"""The risk of a diff, and its reason.

The catalog rates each power alone. This module adds what depends on the rest: who proposed, what
else the agent holds, in its file or through a window, and whether office.yaml changes.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from policy_schema.catalog import CATALOG, Risk
from policy_schema.catalog.powers import by_capability, targets
from policy_schema.diff.changes import Change, OfficeChange
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.policy import Power
from policy_schema.model.problems import listing

RISKS: tuple[Risk, ...] = ("low", "medium", "high")
_LONGEST_REASON = 120
_OVERRIDE = "budget.override"


def can_leak(powers: frozenset[Power]) -> bool:
    """Whether a repo grant and a way out are held together."""
    held = [CATALOG[name] for name in by_capability(powers)]
    return any(each.grant for each in held) and any(each.sends_data_out for each in held)


def adds_to_leak(capabilities: Iterable[str]) -> bool:
    named = (CATALOG[name] for name in capabilities if name in CATALOG)
    return any(each.grant or each.sends_data_out for each in named)


def in_context(
    changes: Iterable[Change],
    old: frozenset[Power],
    new: frozenset[Power],
    proposers: Container[str | None],
    windows: frozenset[Power],
) -> Iterator[Change]:
    """One agent's changes, with the risk raised where the circumstances call for it."""
    # What windows add to `old` excuses nothing: they may end long before this change does.
    leaks = can_leak(new | windows if windows else new) and not can_leak(old)
    how = "" if can_leak(new) else ", with an open window"
    for change in changes:
        if change.direction == "narrows":
            yield change
        elif change.agent in proposers:
            yield replace(change, risk="high", why="proposes to widen its own powers")
        elif leaks and adds_to_leak([change.capability]):
            why = f"can now both read a repo and send data out{how}"
            yield replace(change, risk="high", why=why)
        elif change.capability == _OVERRIDE and (others := targets(windows, _OVERRIDE)):
            total = sum(map(float, (*change.targets, *others)))
            why = f"can now spend at least ${total:,.2f} past its budget, with its open overrides"
            yield replace(change, risk=CATALOG[_OVERRIDE].risk(str(total)), why=why)
        else:
            yield change


def rate(changes: Sequence[Change], office: Sequence[OfficeChange]) -> tuple[Risk, str]:
    """The highest risk among the changes, of which there is at least one, and its reason."""
    if office:
        first = min(office, key=lambda change: change.direction != "widens")
        if len(office) == 1:
            return "high", _short(f"{OFFICE_FILE} changes: {first.field} {first.text}")
        fields = dict.fromkeys(change.field for change in (first, *office))
        return "high", _short(f"{OFFICE_FILE} changes {listing(fields, most=3)}")
    worst = max(changes, key=_weight)
    why = worst.why or worst.text
    alike = {
        change.agent
        for change in changes
        if (change.why or change.text) == why
        or (change.general and (change.general, change.risk) == (worst.general, worst.risk))
    }
    more = len(alike) - 1
    others = f" (and so for {more:,} more)" if more else ""
    only = "it only narrows; " if worst.direction == "narrows" and worst.risk == "low" else ""
    return worst.risk, _short(f"{only}{worst.agent} {why}") + others


def _weight(change: Change) -> tuple[int, bool, bool]:
    capability = CATALOG.get(change.capability)
    writes = change.direction == "widens" and bool(capability and capability.grant == "write")
    return RISKS.index(change.risk), change.direction == "widens", writes


def _short(text: str) -> str:
    if len(text) <= _LONGEST_REASON:
        return text
    return text[:_LONGEST_REASON].rpartition(" ")[0].rstrip(",;") + " ..."
