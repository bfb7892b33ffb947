"""The writes that a plan can hold. Each reads as one sentence, and has a place in the order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from bot.forge.types import Allowlist, ForgeToken, Level, Repo, TagRule
from bot.reconcile.protection import Placement
from bot.reconcile.state import PROTECTION, AccountRecord, Finding, Kept
from policy_schema.catalog import Access

REVOKE, PROVISION, SEED, ADMIT, PROTECT, GRANT = range(6)


@dataclass(frozen=True, kw_only=True)
class Action:
    kind: ClassVar[str]
    phase: ClassVar[int]

    agent: str | None = None
    login: str = ""
    # The repo's name in the policy, and the repo; None while it is still to be created.
    site: str | None = None
    repo: Repo | None = field(default=None, compare=False)

    @property
    def where(self) -> str:
        return self.repo.name if self.repo else self.site or ""

    @property
    def text(self) -> str:
        raise NotImplementedError

    def failure(self, reason: str) -> Finding:
        return Finding("failed", f"could not {self.text}: {reason}", self.site, self.agent)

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
class DeleteTokens(Action):
    kind, phase = "account.tokens_deleted", REVOKE
    tokens: tuple[ForgeToken, ...]

    @property
    def text(self) -> str:
        return (
            f"delete {len(self.tokens)} forge token{'s' * (len(self.tokens) > 1)} of {self.login}"
        )


@dataclass(frozen=True, kw_only=True)
class Revoke(Action):
    kind, phase = "grant.revoked", REVOKE

    @property
    def text(self) -> str:
        return f"remove {self.login} from {self.where}"


@dataclass(frozen=True, kw_only=True)
class Lower(Action):
    kind, phase = "grant.lowered", REVOKE
    level: Access
    # A team's level hides this grant's from every read.
    masked: bool = False

    @property
    def text(self) -> str:
        return f"lower {self.login} to {self.level} on {self.where}"


@dataclass(frozen=True, kw_only=True)
class CreateAccount(Action):
    kind, phase = "account.created", PROVISION

    @property
    def text(self) -> str:
        return f"create the restricted account {self.login}"


@dataclass(frozen=True, kw_only=True)
class Confine(Action):
    kind, phase = "account.confined", PROVISION
    record: AccountRecord

    @property
    def text(self) -> str:
        return f"stop {self.login} from creating repos and orgs"


@dataclass(frozen=True, kw_only=True)
class Unlock(Action):
    kind, phase = "account.unlocked", PROVISION
    record: AccountRecord

    @property
    def text(self) -> str:
        return f"unlock the account {self.login}"


@dataclass(frozen=True, kw_only=True)
class CreateVault(Action):
    kind, phase = "vault.created", SEED

    @property
    def text(self) -> str:
        return f"create the private repo {self.where}"


@dataclass(frozen=True, kw_only=True)
class Seed(Action):
    """Protected files bind the bot too, so it lifts them, with the agent lowered to read."""

    kind, phase = "vault.seeded", SEED
    files: Mapping[str, bytes]

    @property
    def text(self) -> str:
        return f"write CLAUDE.md and .office/ in {self.where}"


@dataclass(frozen=True, kw_only=True)
class Admit(Action):
    """An approver's or the bot's own write on the policy repo, which its allowlists need."""

    kind, phase = "policy_repo.admitted", ADMIT

    @property
    def text(self) -> str:
        return f"give {self.login} write on {self.where}"


@dataclass(frozen=True, kw_only=True)
class DistrustManualMerges(Action):
    """The forge would credit a pushed merge to whoever its commit names as the author."""

    kind, phase = "policy_repo.configured", ADMIT

    @property
    def text(self) -> str:
        return f"turn off the detection of manual merges on {self.where}"


@dataclass(frozen=True, kw_only=True)
class AllowPulls(Action):
    kind, phase = "policy_repo.configured", ADMIT

    @property
    def text(self) -> str:
        return f"turn on pull requests on {self.where}"


@dataclass(frozen=True, kw_only=True)
class Protection(Action):
    """No agent is given write on a repo where one of these fails."""

    kind, phase = "protection.set", PROTECT
    # Agents that hold write already, as (agent, login): they lose it if the repo stays open.
    exposed: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    def failure(self, reason: str) -> Finding:
        return Finding("failed", f"could not {self.text}: {reason}", self.site, PROTECTION)


@dataclass(frozen=True, kw_only=True)
class Protect(Protection):
    placement: Placement
    # The branch on which the rule must come into effect; None to go by the rule's name.
    branch: str | None
    purpose: str
    # Those who must not be missing from a list when it is read back. None: nobody may be.
    writers: Allowlist | None = None
    kept: Kept | None = None

    @property
    def text(self) -> str:
        return f"protect {self.where}/{self.branch or self.placement.rule.name} ({self.purpose})"


@dataclass(frozen=True, kw_only=True)
class ProtectTags(Protection):
    # All of the bot's tag rules, as they are to be.
    rules: tuple[TagRule, ...]
    # Of those, the ones to send: with an id where the forge has them already.
    sent: tuple[TagRule, ...]
    stale: tuple[TagRule, ...] = ()

    @property
    def text(self) -> str:
        return f"keep agents from making tags named like the protected branches of {self.where}"


@dataclass(frozen=True, kw_only=True)
class Grant(Action):
    kind, phase = "grant.given", GRANT
    level: Access
    had: Level = "none"
    masked: bool = False

    @property
    def text(self) -> str:
        return f"grant {self.login} {self.level} on {self.where}"


@dataclass(frozen=True)
class Plan:
    actions: tuple[Action, ...] = ()
    findings: tuple[Finding, ...] = ()
