"""One side of a comparison: an agent, with the powers that it has in one policy."""

from collections.abc import Iterable
from typing import NamedTuple

from policy_schema.catalog.powers import (
    effective,
    minimal,
)
from policy_schema.model.models import Office
from policy_schema.model.policy import (
    Personnel,
    Policy,
    Power,
)


class AgentState(NamedTuple):
    office: Office
    personnel: Personnel | None
    powers: frozenset[Power]

    @classmethod
    def of(cls, policy: Policy, slug: str, windows: Iterable[Power] = ()) -> "AgentState":
        personnel = policy.agents.get(slug)
        powers = minimal(effective(personnel, policy.office, windows) if personnel else ())
        return cls(policy.office, personnel, powers)

    @property
    def active(self) -> Personnel | None:
        return self.personnel if self.personnel and self.personnel.active else None


def active_powers(policy: Policy, slug: str) -> frozenset[Power]:
    personnel = policy.agents.get(slug)
    return personnel.powers if personnel and personnel.active else frozenset()
