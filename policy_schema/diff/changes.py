"""The difference between two policies, as values. All text in them is plain, with no markup."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from policy_schema.catalog import CATALOG, Risk
from policy_schema.catalog.globs import lowered
from policy_schema.model.policy import SourceLine

Direction = Literal["widens", "narrows"]
Value = str | float | None


@dataclass(frozen=True)
class Change:
    agent: str
    # A built-in capability, or what else changed: status, run.mode, run.model, instructions,
    # budget, account, or a key of office.yaml that reaches the agent.
    capability: str
    direction: Direction
    # Reads after the agent's name: "can now reach api.example.org".
    text: str
    # The repos, hosts, recipients, commands or tools; for a setting, its new value as it is shown.
    # A glob is "repo:glob", and forge_access has the repos that it bears on.
    targets: tuple[str, ...]
    risk: Risk
    file: str
    line: int
    # Why the risk is what it is, where `text` does not say so or is long. Reads like `text`.
    why: str = field(default="", compare=False)
    # The values behind a setting whose target is a phrase, such as a budget's sum and mode. For a
    # repo, what else decides how much the power gives.
    values: tuple[Value, ...] = field(default=(), compare=False)
    # Every line that gives some of it, if a role or a group has a part. The first is `line`.
    sources: tuple[SourceLine, ...] = field(default=(), compare=False)
    # If `text` names the agent's own branches: the same in words that are true of any agent.
    general: str = field(default="", compare=False)

    @property
    def exact(self) -> list[Value]:
        """What changes, in a form that no rewording alters."""
        if self.capability in CATALOG and CATALOG[self.capability].grant:
            return [*sorted(map(lowered, self.targets)), *self.values]
        return list(self.values or self.targets)


@dataclass(frozen=True)
class OfficeChange:
    # A dotted path, such as "host.sandbox".
    field: str
    # In canonical form; empty when there is none.
    old: str
    new: str
    # "widens" stands for every change that is not plainly a tightening.
    direction: Direction
    # Reads after the field's name: "gains carol".
    text: str
    line: int = 1


class Remark(NamedTuple):
    agent: str
    text: str


@dataclass(frozen=True)
class Diff:
    changes: tuple[Change, ...] = ()
    office_changes: tuple[OfficeChange, ...] = ()
    # What differs without changing a power.
    notes: tuple[str, ...] = ()
    warnings: tuple[Remark, ...] = ()
    risk: Risk | Literal["none"] = "none"
    reason: str = "no power changes"

    def __bool__(self) -> bool:
        return bool(self.changes or self.office_changes)

    @property
    def widens(self) -> bool:
        return any(change.direction == "widens" for change in self.changes) or any(
            change.direction == "widens" for change in self.office_changes
        )

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(sorted({change.agent for change in self.changes}))

    def fingerprint(self) -> str:
        """The effect's values, in canonical text. Wording, risk and lines are no part of it."""
        powers = [(c.agent, c.capability, c.direction, c.exact) for c in self.changes]
        office = [(change.field, change.old, change.new) for change in self.office_changes]
        effect = {"agents": sorted(powers, key=lambda each: each[:3]), "office": sorted(office)}
        return json.dumps(effect, separators=(",", ":"))
