"""Which powers an agent holds, from which line, and on whose approval."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from bot.clock import stamp
from bot.last_use import LastUse, read_within
from bot.store import Session, past, steps, uses
from bot.store.current import InForce
from bot.store.requests import ApprovalRequest, open_windows, powers_of
from policy_schema import Policy, Power
from policy_schema.catalog.powers import covering, effective, folded, holds, minimal
from policy_schema.model.policy import source_of


@dataclass(frozen=True)
class Holding:
    agent: str
    capability: str
    target: str
    file: str | None = None
    line: int | None = None
    # The commit and pull request that approved it.
    commit: str | None = None
    pull: int | None = None
    proposed_by: str | None = None
    approved_by: str | None = None
    reviewed_by: tuple[str, ...] = ()
    approved_at: str | None = None
    # For a power from a window.
    until: str | None = None
    # For a power that reached main before its approval: the pull request ("#12") or the commit
    # that brought it. `proposed_by` is then that pull request's proposer, or None for a push.
    waited_since: str | None = None
    # For a power that comes through a role or a group: "role engineer, group payments".
    via: str | None = None
    # None if no use is on record, which is not to say that there was none: see `unused`.
    last_used: str | None = None
    # For write, review or issues on a repo: when the repo was last used at all, if only fetched.
    last_read: str | None = None

    @property
    def power(self) -> Power:
        return Power(self.capability, self.target)


class Origins:
    """The approval that each power stands on, read forwards through the steps as far as `up_to`."""

    def __init__(self, session: Session, up_to: int, agent: str | None = None) -> None:
        self._session, self._rows = session, past.origins(session, up_to, agent)
        self._next = next(self._rows, None)
        self._latest: dict[tuple[str, Power], tuple[int, int]] = {}
        self._credit = lru_cache(maxsize=1024)(self._read_credit)

    def holding(self, step: int, policy: Policy, agent: str, power: Power) -> Holding:
        """For a power that the policy of `step` gives. No call names an earlier step."""
        while self._next and self._next.step_id <= step:
            step_id, waited, holder, name, target = self._next
            self._latest[holder, folded(Power(name, target))] = step_id, waited or 0
            self._next = next(self._rows, None)
        # A power that was narrowed since stands on the approval of the wider one.
        found = filter(None, (self._latest.get((agent, wider)) for wider in covering(power)))
        credit = self._credit(*origin) if (origin := max(found, default=None)) else {}
        file, line, via = source_of(policy, agent, power)
        return Holding(agent, *power, file, line, via=via or None, **credit)

    def _read_credit(self, step_id: int, waited: int) -> dict[str, Any]:
        step = steps.get(self._session, step_id)
        since = steps.get(self._session, waited) if waited else None
        return {
            "commit": step.commit,
            "pull": step.pull,
            "proposed_by": (since or step).proposer,
            "approved_by": step.merged_by,
            "reviewed_by": tuple(step.reviewers),
            "approved_at": stamp(step.at),
            "waited_since": since and since.name,
        }


def holdings(
    session: Session,
    in_force: InForce,
    agent: str,
    matches: Callable[[Power], bool] = lambda _: True,
) -> list[Holding]:
    powers = sorted(filter(matches, minimal(in_force.powers(agent))))
    if not powers:
        return []
    standing = effective(in_force.policy.agents[agent], in_force.office)
    origins = Origins(session, in_force.step, agent)
    windows = open_windows(session, agent) if agent in in_force.windows else ()
    used, found = LastUse(uses.of_agent(session, agent)), []
    for power in powers:
        held = Holding(agent, *power)
        if holds(standing, power):
            held = origins.holding(in_force.step, in_force.policy, agent, power)
        elif giving := [w for w in windows if holds(powers_of(w), power)]:
            held = lent_by(giving[-1], power)
        found.append(with_last_use(held, used))
    return found


def lent_by(window: ApprovalRequest, power: Power) -> Holding:
    return Holding(
        window.agent,
        *power,
        proposed_by=window.agent,
        approved_by=window.decided_by,
        approved_at=stamp(window.decided_at),
        until=stamp(window.ends_at),
    )


def with_last_use(held: Holding, used: LastUse) -> Holding:
    read = read_within(held.power)
    last_read = used.of(read) if read else None
    return replace(held, last_used=stamp(used.of(held.power)), last_read=stamp(last_read))
