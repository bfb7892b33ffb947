"""Warns of mail that newly reaches an agent with powers that the sender lacks."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from policy_schema.catalog import ANYONE, CATALOG
from policy_schema.catalog.powers import (
    holds,
    meet,
    targets,
)
from policy_schema.diff.agent_state import AgentState, active_powers
from policy_schema.diff.changes import Remark
from policy_schema.model.policy import Policy, Power
from policy_schema.model.problems import listing

_MAIL = "mail.send"
_TO_ANYONE = Power(_MAIL, ANYONE)
_NAMES_SHOWN = 5


class MailWarnings:
    """Agents with the same powers get the same answers, so each question is asked only once."""

    def __init__(self, before: Policy, after: Policy) -> None:
        self._before, self._after = before, after
        self._outranks = cache(_outranks)
        self._newly_reached = cache(self._find_newly_reached)
        self._newly_weaker = cache(self._find_newly_weaker)

    def warnings(self, sides: Mapping[str, tuple[AgentState, AgentState]]) -> Iterator[Remark]:
        for slug, (old, new) in sides.items():
            if reached := self._newly_reached(old.powers, new.powers):
                names = listing(reached, most=_NAMES_SHOWN)
                yield Remark(slug, f"Its mail now reaches {names}, with powers that it lacks.")
            if self._outranks(new.powers, old.powers) and (senders := self._weaker_senders(slug)):
                names = listing(senders, most=_NAMES_SHOWN)
                yield Remark(
                    slug, f"It has powers that {names} cannot use but can ask for by mail."
                )

    def _find_newly_reached(self, old: frozenset[Power], new: frozenset[Power]) -> list[str]:
        if _TO_ANYONE in old:
            return []
        reached = self._after.agents if _TO_ANYONE in new else targets(new, _MAIL)
        return sorted(
            slug
            for slug in reached
            if Power(_MAIL, slug) not in old
            and self._outranks(active_powers(self._after, slug), new)
        )

    def _weaker_senders(self, recipient: str) -> list[str]:
        """Those who could address it already, and whom it did not outrank before."""
        was, now = active_powers(self._before, recipient), active_powers(self._after, recipient)
        addresses = self._senders.keys() & {ANYONE, recipient}
        return sorted({slug for to in addresses for slug in self._newly_weaker(to, was, now)})

    def _find_newly_weaker(
        self, address: str, was: frozenset[Power], now: frozenset[Power]
    ) -> list[str]:
        return [
            slug
            for slug in self._senders[address]
            if self._outranks(now, active_powers(self._after, slug))
            and not self._outranks(was, active_powers(self._before, slug))
        ]

    @cached_property
    def _senders(self) -> dict[str, list[str]]:
        """By recipient, or by ANYONE: who can mail it on both sides."""
        found: dict[str, list[str]] = {}
        for slug in self._after.agents:
            old, new = active_powers(self._before, slug), active_powers(self._after, slug)
            for address in targets(new if old is new else meet(old, new), _MAIL):
                found.setdefault(address, []).append(slug)
        return found


def _outranks(recipient: frozenset[Power], sender: frozenset[Power]) -> bool:
    return any(
        name != _MAIL
        and CATALOG[name].risk(target) != "low"
        and not holds(sender, Power(name, target))
        for name, target in recipient - sender
    )
