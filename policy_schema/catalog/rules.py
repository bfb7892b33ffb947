"""An office's rules as values, and which of them an agent breaks.

Each entry of each rule is one bit, and the bits that a power sets are worked out once. So checking
an agent costs a look-up for each of its powers, however many rules there are.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import covers
from policy_schema.model.models import Budget
from policy_schema.model.policy import Personnel, Power


class Forbidden(NamedTuple):
    """One entry of `never`."""

    capability: str
    # None for a bare name, which matches any target. Repos are in lower case.
    targets: frozenset[str] | None = None

    def matches(self, power: Power) -> bool:
        capability = CATALOG[self.capability]
        if power.capability != self.capability and power.capability not in capability.included_in:
            return False
        if self.targets is None:
            return True
        if capability.grant:
            return repo_in(power.target).lower() in self.targets
        named = (Power(self.capability, target) for target in self.targets)
        return any(covers(power, other) or covers(other, power) for other in named)


class ExpandedRule(NamedTuple):
    name: str
    why: str
    never: tuple[Forbidden, ...]
    max_daily_usd: float | None
    excepted: frozenset[str]

    def allows(self, budget: Budget | None) -> bool:
        return self.max_daily_usd is None or (
            budget is not None
            and budget.mode == "hard_stop"
            and budget.daily_usd <= self.max_daily_usd
        )


class Breach(NamedTuple):
    rule: ExpandedRule
    # For each entry of `never`, the powers that match it. Empty if the budget is at fault.
    held: tuple[tuple[Power, ...], ...]


class Rules:
    def __init__(self, rules: Sequence[ExpandedRule] = ()) -> None:
        self.by_name = {rule.name: rule for rule in rules}
        places = count()
        entries = [[(entry, 1 << next(places)) for entry in rule.never] for rule in rules]
        self._entries = [pair for pairs in entries for pair in pairs]
        self._masks = [
            (rule, sum(bit for _, bit in pairs)) for rule, pairs in zip(rules, entries, strict=True)
        ]
        capped = [rule for rule in rules if rule.max_daily_usd is not None]
        self._lowest_cap = min(capped, key=lambda rule: rule.max_daily_usd or 0, default=None)
        self._bits: dict[Power, int] = {}

    def breaches(self, personnel: Personnel, lent: Iterable[Power] = ()) -> list[Breach]:
        """`lent` are the powers of its windows."""
        found = self.with_excepted(personnel, lent)
        return [breach for breach in found if personnel.slug not in breach.rule.excepted]

    def with_excepted(self, personnel: Personnel, lent: Iterable[Power] = ()) -> Iterator[Breach]:
        """Also those that the agent's place in `except` excuses."""
        if not (self._masks and personnel.active):
            return
        powers = personnel.powers.union(lent) if lent else personnel.powers
        known, held = self._bits, 0
        for power in powers:
            if (bits := known.get(power)) is None:
                bits = known[power] = sum(b for entry, b in self._entries if entry.matches(power))
            held |= bits
        over_a_cap = self._lowest_cap and not self._lowest_cap.allows(personnel.budget)
        for rule, mask in self._masks:
            if mask and held & mask == mask:
                yield Breach(
                    rule, tuple(tuple(sorted(filter(e.matches, powers))) for e in rule.never)
                )
            if over_a_cap and not rule.allows(personnel.budget):
                yield Breach(rule, ())
