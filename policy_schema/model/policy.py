"""The policy as values: what the files mean once they are read, checked and expanded.

Defaults, shell profiles, custom capabilities, roles and groups are gone at this level. An agent
holds a flat set of powers, so two files that say the same thing in different words give equal
values. Where each thing was written is kept beside them, and is never compared.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from policy_schema.model.layout import OFFICE_FILE, personnel_path
from policy_schema.model.models import Budget, McpServer, Office, Run
from policy_schema.model.problems import Problem

Status = Literal["active", "suspended", "terminated"]


class Power(NamedTuple):
    """One built-in capability on one repo, host, recipient, command or tool."""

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
    # The role that it extends, and the group through which a power comes (by `line_key`).
    extends: str | None = field(default=None, compare=False)
    groups: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def active(self) -> bool:
        return self.status == "active"


@dataclass(frozen=True)
class Policy:
    office: Office
    agents: Mapping[str, Personnel]
    # See `Reading.office_lines`.
    office_lines: Mapping[str, int] = field(default_factory=dict, compare=False)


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
    # The line of each key of office.yaml, as a dotted path such as "host.sandbox"; and that of
    # each power of a role and each repo of a group, after its path and a space.
    office_lines: Mapping[str, int] = field(default_factory=dict)
    # These two lists of an office.yaml whose only fault is that it names others elsewhere.
    repos: tuple[str, ...] | None = None
    mcp_servers: Mapping[str, McpServer] | None = None

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.problems if problem.severity == "error")

    @property
    def policy(self) -> Policy | None:
        if self.office is None or self.errors:
            return None
        return Policy(self.office, self.agents, self.office_lines)


class SourceLine(NamedTuple):
    """The line that gives an agent something."""

    file: str
    # None if no line says just that, as when a wildcard was narrowed without an approval.
    line: int | None
    # Such as "role engineer, group payments". Empty if the line itself names it.
    via: str = ""


@lru_cache(maxsize=4096)
def line_key(power: Power) -> str:
    return f"{power.capability} {power.target}".rstrip()


def source_of(policy: Policy, slug: str, power: Power) -> SourceLine:
    return source_in(policy.agents[slug], policy.office_lines, line_key(power))


def source_in(personnel: Personnel, office_lines: Mapping[str, int], key: str) -> SourceLine:
    """`key` is a `line_key` or a key of the personnel file. The agent's own line comes first."""
    via = [f"group {personnel.groups[key]}"] if key in personnel.groups else []
    if key not in personnel.lines and (inherited := in_role(personnel, office_lines, key)):
        return inherited._replace(via=", ".join([inherited.via, *via]))
    return SourceLine(personnel_path(personnel.slug), personnel.lines.get(key), "".join(via))


def in_role(personnel: Personnel, office_lines: Mapping[str, int], key: str) -> SourceLine | None:
    role = personnel.extends
    line = role and (
        office_lines.get(f"roles.{role} {key}") or office_lines.get(f"roles.{role}.{key}")
    )
    return SourceLine(OFFICE_FILE, line, f"role {role}") if line else None
