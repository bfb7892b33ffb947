"""Writes to the forge as values: planned, and what came of them."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from bot.forge.records import AccountRecord
from bot.forge.values import Repo
from bot.forge.wanted import Scope
from bot.forge.wording import Wording


@dataclass(frozen=True)
class Finding:
    """Something that a human should know. `repo` and `agent` say which receipt line it answers."""

    kind: Literal["failed", "withheld", "notice"]
    text: str
    repo: str | None = None
    agent: str | None = None


# Stands in `Finding.agent` for a finding about the repo's protection. A notice that names no repo
# says that protection cannot be counted on anywhere.
PROTECTION = "*"
# Stands in `Finding.repo` for a finding that answers no line of a receipt.
ELSEWHERE = "#"
# Stand in `Finding.agent` for why the machine account is given nothing, and why it loses nothing.
NOT_GRANTED, NOT_REVOKED = "+", "-"
NO_ADOPTION = Wording().no_adoption
NEEDS_GATEWAY = (
    "agents get no grant: they share one account, which needs `forge_access: gateway` in "
    "office.yaml"
)


def about_owner(login: str) -> str:
    """Stands in `Finding.agent` for a finding about an owner, by their login in office.yaml."""
    return f"@{login}"


REVOKE, PROVISION, VAULT, POLICY_REPO, PROTECT, GRANT = range(6)


@dataclass(frozen=True, kw_only=True)
class Action:
    kind: ClassVar[str]
    phase: ClassVar[int]

    agent: str | None = None
    login: str = ""
    # The repo's name in the policy, and the repo; None while it is still to be created.
    repo_name: str | None = None
    repo: Repo | None = field(default=None, compare=False)
    # Its account is the machine account, so what becomes of it bears on every agent.
    shared: bool = False

    @property
    def holder(self) -> str | None:
        """Whose grant it is."""
        return self.login if self.shared else self.agent

    @property
    def where(self) -> str:
        return self.repo.name if self.repo else self.repo_name or ""

    @property
    def text(self) -> str:
        raise NotImplementedError

    def failure(self, reason: str) -> Finding:
        agent = None if self.shared else self.agent
        return Finding("failed", f"could not {self.text}: {reason}", self.repo_name, agent)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "agent": self.agent,
            "repo": self.where or None,
            "text": self.text,
        }


@dataclass(frozen=True, kw_only=True)
class Lock(Action):
    kind, phase = "account.locked", REVOKE
    record: AccountRecord

    @property
    def text(self) -> str:
        return f"lock the account {self.login}"


@dataclass(frozen=True, kw_only=True)
class CreateVault(Action):
    kind, phase = "vault.created", VAULT

    @property
    def text(self) -> str:
        return f"create the private repo {self.where}"


@dataclass(frozen=True, kw_only=True)
class WriteVaultFiles(Action):
    kind, phase = "vault.seeded", VAULT
    instructions: str

    @property
    def text(self) -> str:
        return f"write CLAUDE.md and .office/ in {self.where}"


@dataclass(frozen=True, kw_only=True)
class AllowPulls(Action):
    kind, phase = "policy_repo.configured", POLICY_REPO

    @property
    def text(self) -> str:
        return f"turn on pull requests on {self.where}"


@dataclass(frozen=True)
class Plan:
    actions: tuple[Action, ...] = ()
    findings: tuple[Finding, ...] = ()


@dataclass
class Outcome:
    done: list[Action] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The policy changed meanwhile, so the rest of the plan was dropped.
    overtaken: bool = False
    # What the pass saw could not be stored, so the desk still shows an earlier reading.
    unrecorded: bool = False

    @property
    def written(self) -> Scope:
        """The agents and repos that were written to."""
        agents = frozenset(a.agent for a in self.done if a.agent)
        return Scope(
            agents, frozenset((a.repo_name, a.agent or "") for a in self.done if a.repo_name)
        )

    @property
    def failed(self) -> bool:
        return any(finding.kind == "failed" for finding in self.findings)
