"""The policy in force, and what stands on top of it for now.

It is stored whole after each step because it need not equal any commit: an unapproved step leaves
the removals of main in force and its additions waiting.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.clock import now
from bot.errors import BotError
from bot.store import policy_format
from bot.store.requests import ApprovalRequest
from bot.store.steps import PolicyRepo, Step
from bot.store.suspensions import Suspension
from policy_schema import Office, Policy, Power
from policy_schema.catalog.powers import effective, targets
from policy_schema.model.agent_names import account_name
from policy_schema.model.problems import show
from policy_schema.model.suggest import Speller


class NotTrustedError(BotError):
    def __init__(self) -> None:
        super().__init__(
            "no policy is in force in this database: check POLICYBOT_DATA_DIR and "
            "POLICYBOT_DATABASE_URL; run `policybot init` for a first set-up, "
            "or `policybot trust` if the database was lost"
        )


@dataclass(frozen=True)
class InForce:
    step: int
    # The last commit judged.
    commit: str
    policy_repo: PolicyRepo
    policy: Policy
    suspended: frozenset[str] = frozenset()
    windows: Mapping[str, frozenset[Power]] = field(default_factory=dict)
    # Each agent's open budget overrides in dollars, by request. In `windows`, equal sums are one.
    overrides: Mapping[str, Mapping[int, float]] = field(default_factory=dict)

    @property
    def office(self) -> Office:
        return self.policy.office

    def is_active(self, agent: str) -> bool:
        personnel = self.policy.agents.get(agent)
        return personnel is not None and personnel.active and agent not in self.suspended

    def status(self, agent: str) -> str:
        personnel = self.policy.agents.get(agent)
        if personnel is None:
            return "not hired"
        return "suspended" if personnel.active and agent in self.suspended else personnel.status

    def powers(self, agent: str) -> frozenset[Power]:
        if not self.is_active(agent):
            return frozenset()
        return effective(self.policy.agents[agent], self.office, self.windows.get(agent, ()))


def load(session: Session) -> InForce:
    step = session.scalar(select(Step).order_by(Step.id.desc()).limit(1))
    policy_repo = session.get(PolicyRepo, 1)
    if step is None or policy_repo is None:
        raise NotTrustedError
    suspended = frozenset(session.scalars(select(Suspension.agent)))
    windows: dict[str, frozenset[Power]] = {}
    overrides: dict[str, dict[int, float]] = {}
    for window in open_windows(session):
        for usd in targets(powers_of(window), "budget.override"):
            overrides.setdefault(window.agent, {})[window.id] = float(usd)
        windows[window.agent] = windows.get(window.agent, frozenset()) | powers_of(window)
    return InForce(
        step.id, step.commit, policy_repo, policy_after(step), suspended, windows, overrides
    )


def open_windows(session: Session, agent: str | None = None) -> Sequence[ApprovalRequest]:
    query = select(ApprovalRequest).where(ApprovalRequest.open, ApprovalRequest.ends_at > now())
    query = query.filter_by(agent=agent) if agent else query
    return session.scalars(query.order_by(ApprovalRequest.ends_at)).all()


def powers_of(request: ApprovalRequest) -> frozenset[Power]:
    return frozenset(Power(*power) for power in request.powers)


def policy_after(step: Step) -> Policy:
    return policy_format.unpack(step.policy)


def policy_before(session: Session, step: Step) -> Policy | None:
    earlier = session.scalar(
        select(Step).where(Step.id < step.id).order_by(Step.id.desc()).limit(1)
    )
    return policy_after(earlier) if earlier else None


def pack(policy: Policy) -> bytes:
    return policy_format.pack(policy)


class UnknownAgentError(BotError):
    def __init__(self, in_force: InForce, agent: str) -> None:
        logins = {
            account_name(in_force.office, slug).lower(): slug for slug in in_force.policy.agents
        }
        meant = logins.get(agent.lower()) or Speller(in_force.policy.agents).nearest(agent)
        hint = f"; did you mean {meant}?" if meant else ""
        super().__init__(f"there is no agent {show(agent)} in the policy in force{hint}")
