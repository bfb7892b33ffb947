"""Access: observes, plans and applies grants and branch protection.

Whatever could not be read or written is a finding, and stops only what depends on it.
"""

from collections.abc import Callable
from typing import Protocol

from bot.forge.plans import Outcome, Plan
from bot.forge.readings import ForgeReading
from bot.forge.values import Checks, Repo, User
from bot.forge.wanted import Scope, Wanted
from bot.parallel import Progress
from policy_schema import Policy


class AccessControl(Protocol):
    @property
    def gives_grants(self) -> bool:
        """False where the forge holds no grant for agents, and the gateway alone admits them."""

    def protects(self, repo: str) -> bool:
        """Whether the repo with this name in the policy is protected once agents write there."""

    def plan(self, wanted: Wanted, scope: Scope, progress: Progress) -> Plan:
        """Writes nothing to the forge."""

    def compare(self, before: Wanted, after: Wanted, scope: Scope) -> tuple[Plan, Plan]:
        """A plan for each, from one reading of the forge."""

    def apply(self, plan: Plan, overtaken: Callable[[], bool], progress: Progress) -> Outcome:
        """Each write is read back. Nothing more is given once `overtaken` says so."""

    def reading(self, plan: Plan, outcome: Outcome) -> ForgeReading:
        """What agents have once that much of the plan is done. Makes no request."""

    def take_away(self, wanted: Wanted, scope: Scope) -> Outcome:
        """Only the removals, from as little reading as they need."""

    def own_repo(self, org: str, name: str, description: str) -> Repo | str:
        """A private repo of the bot's, made if need be; or what stands in the way."""

    def machine_to_bind(self, policy: Policy) -> tuple[User, list[str]] | None:
        """The account behind the agents' token, if it waits for `trust`, and what that brings."""

    def machine_to_leave(self, policy: Policy) -> list[str] | None:
        """What moving back to agents' own accounts brings, if that waits for `trust`."""

    def recognise_protection(self, wanted: Wanted) -> None:
        """After the database was lost: records which of the forge's rules the bot had set."""

    def check_agents(self, policy: Policy) -> Checks:
        """Access that agents hold beside their grants."""
