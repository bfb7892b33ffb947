"""The policy in force, and what stands on top of it for now.

It is stored whole after each step because it need not equal any commit: an unapproved step leaves
the removals of main in force and its additions waiting.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy.orm import Session

from bot.errors import BotError
from bot.forge.wanted import Wanted
from bot.store import chores, steps, suspensions
from bot.store.requests import open_windows, powers_by_agent, powers_of
from bot.store.steps import PolicyRepo, policy_after
from policy_schema import Power
from policy_schema.catalog.mcp import MCP_USE
from policy_schema.catalog.powers import targets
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


@dataclass(frozen=True, kw_only=True)
class InForce(Wanted):
    step: int
    # The last commit judged.
    commit: str
    policy_repo: PolicyRepo
    # Each agent's open budget overrides in dollars, by request. In `windows`, equal sums are one.
    overrides: Mapping[str, Mapping[int, float]] = field(default_factory=dict)


def load(session: Session) -> InForce:
    step, policy_repo = steps.latest(session), steps.policy_repo(session)
    if step is None or policy_repo is None:
        raise NotTrustedError
    suspended, windows = suspensions.agents(session), open_windows(session)
    overrides: dict[str, dict[int, float]] = {}
    for window in windows:
        for usd in targets(powers_of(window), "budget.override"):
            overrides.setdefault(window.agent, {})[window.id] = float(usd)
    return InForce(
        policy_after(step),
        suspended,
        powers_by_agent(windows),
        step=step.id,
        commit=step.commit,
        policy_repo=policy_repo,
        overrides=overrides,
    )


def wanted(session: Session, in_force: InForce) -> Wanted:
    """What the forge should hold at this moment: what is in force, less what main has removed."""
    suspended = set(in_force.suspended)
    gone: set[tuple[str, str]] = set()
    lowered: set[tuple[str, str]] = set()
    lost_tools: dict[str, frozenset[Power]] = {}
    for chore in chores.ahead(session):
        for agent, target in chore.lost_tools:
            lost_tools[agent] = lost_tools.get(agent, frozenset()) | {Power(MCP_USE, target)}
        suspended |= chore.part.agents
        gone |= chore.part.grants - chore.lowered
        lowered |= chore.lowered
    reduced: dict[tuple[str, str], Literal["read"] | None] = dict.fromkeys(lowered, "read")
    reduced |= dict.fromkeys(gone)
    return Wanted(in_force.policy, frozenset(suspended), in_force.windows, reduced, lost_tools)


class UnknownAgentError(BotError):
    def __init__(self, in_force: InForce, agent: str) -> None:
        logins = {
            account_name(in_force.office, slug).lower(): slug for slug in in_force.policy.agents
        }
        meant = logins.get(agent.lower()) or Speller(in_force.policy.agents).nearest(agent)
        hint = f"; did you mean {meant}?" if meant else ""
        super().__init__(f"there is no agent {show(agent)} in the policy in force{hint}")
