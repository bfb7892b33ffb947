"""The policy as values: what the files mean once they are read, checked and expanded.

Defaults, shell profiles and custom capabilities are gone at this level. An agent holds a flat set
of powers, so two files that say the same thing in different words give equal values.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from policy_schema.model.models import Budget, Office, Run
from policy_schema.model.problems import Problem

Status = Literal["active", "suspended", "terminated"]


class Power(NamedTuple):
    """One built-in capability on one repo, host, recipient or command."""

    capability: str
    target: str = ""


# What each agent holds for now, through its open windows.
Windows = Mapping[str, frozenset[Power]]


@dataclass(frozen=True)
class Personnel:
    slug: str
    name: str
    role: str
    status: Status = "active"
    instructions: str = ""
    run: Run = field(default_factory=Run)
    budget: Budget | None = None
    powers: frozenset[Power] = frozenset()
    # The line of each power (by `line_key`) and of each top-level key in the personnel file.
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)

    @property
    def active(self) -> bool:
        return self.status == "active"


@dataclass(frozen=True)
class Policy:
    office: Office
    agents: Mapping[str, Personnel]


@dataclass(frozen=True)
class Reading:
    """What could be made of a policy repo's files, valid or not."""

    # None when office.yaml is missing or has an error.
    office: Office | None
    # The agents whose files have no error.
    agents: Mapping[str, Personnel]
    # Agents whose files have an error or a near miss of the right path, each with the part that
    # could be read (status and well-formed entries), if any. They are never read as fired.
    invalid: Mapping[str, Personnel | None]
    problems: tuple[Problem, ...]
    # The line of each key of office.yaml, as a dotted path such as "host.sandbox".
    office_lines: Mapping[str, int] = field(default_factory=dict)

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.problems if problem.severity == "error")

    @property
    def policy(self) -> Policy | None:
        return None if self.office is None or self.errors else Policy(self.office, self.agents)


def line_key(power: Power) -> str:
    return f"{power.capability} {power.target}".rstrip()
