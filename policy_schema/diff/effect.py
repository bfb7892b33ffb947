"""What merging a pull request would bring into force.

Three states meet here: the policy in force, main, and main with the pull request merged. What is
on main and not in force waits. A merge either approves all of that, knowingly, or, if it only
takes away, none of it, so that a revocation is never held up by someone else's push or typo.
"""

from dataclasses import dataclass
from functools import partial

from policy_schema.catalog.powers import holds
from policy_schema.diff.changes import Diff
from policy_schema.diff.compare import diff
from policy_schema.diff.narrowing import (
    STATUSES,
    hides_agents,
    narrow,
    new_problems,
    newly_broken,
    within_definitions,
)
from policy_schema.diff.rules import surviving, with_rule_warnings
from policy_schema.diff.rules_and_owners import rule_and_owner_changes
from policy_schema.diff.tightening import staying_approvers, tightened
from policy_schema.model.layout import personnel_path
from policy_schema.model.policy import Policy, Reading, Windows
from policy_schema.model.problems import Problem, RuleBroken, in_order
from policy_schema.read.definitions import definitions
from policy_schema.read.rules import problems_with

__all__ = ["Assessment", "assess", "narrow", "waiting"]


@dataclass(frozen=True)
class Assessment:
    # What comes into force if the merge is approved, and how that differs from what is in force.
    target: Policy
    effect: Diff
    # The pull request's own part: its difference from main.
    own: Diff
    # With `approves_waiting`, the rest of the effect. Without, what still waits after the merge.
    waiting: Diff
    approves_waiting: bool
    blocking: tuple[Problem, ...]
    # Errors that main has already, and new warnings.
    other_problems: tuple[Problem, ...]


def waiting(in_force: Policy, main: Reading, *, windows: Windows | None = None) -> Diff:
    """What is on main and not in force."""
    return diff(
        in_force, _as_policy(main, in_force), office_lines=main.office_lines, windows=windows
    )


def assess(
    in_force: Policy,
    main: Reading,
    merged: Reading,
    proposer: str | None = None,
    *,
    windows: Windows | None = None,
    self_proposed: frozenset[str] = frozenset(),
) -> Assessment:
    base = _as_policy(main, in_force)
    whole = _as_policy(merged, base)
    lines = merged.office_lines
    from_in_force = partial(diff, in_force, office_lines=lines, self_proposed=self_proposed)
    lent = surviving(whole, windows or {})
    old, new = _with_readable_parts(base, whole, main, merged)
    own = diff(old, new, proposer, office_lines=lines, windows=lent)

    takes_away = bool(own) or _takes_from_inactive(old, new)
    stays_broken = bool(main.errors and merged.errors)
    approvers = staying_approvers(in_force.office, base.office, whole.office)
    # With no approver in force left, only the waiting ones could merge, so they need approving.
    only_narrows = not own.widens and (takes_away or stays_broken) and bool(approvers)

    if only_narrows:
        target = tightened(narrow(in_force, main, merged), in_force, old, new, merged.agents)
        blocking = _new_errors(main, merged, own)
        only_narrows = bool(blocking) or _rules_and_owners_can_go_alone(target, base, whole)
    if only_narrows:
        rest = diff(target, _as_policy(merged, target), office_lines=lines)
        effect = from_in_force(target, proposer, windows=surviving(target, windows or {}))
    else:
        target = whole
        blocking = in_order([*merged.errors, *_against_rules_in_force(in_force, target, merged)])
        if (old, new) == (in_force, target) and not windows and not self_proposed:
            # Nothing waits on main, so the pull request's own part is the whole effect.
            effect, rest = own, Diff()
        else:
            effect = from_in_force(target, proposer, windows=lent)
            rest = from_in_force(target, proposer, windows=lent, besides=own)
    blocks = set(blocking)
    others = {*merged.errors, *new_problems(main.problems, merged.problems)} - blocks
    return Assessment(
        target=target,
        effect=with_rule_warnings(effect, in_force, target, windows),
        own=with_rule_warnings(own, old, target if only_narrows else new, windows),
        waiting=rest,
        approves_waiting=bool(rest) and not only_narrows,
        blocking=tuple(blocking),
        other_problems=tuple(in_order(p for p in merged.problems if p in others)),
    )


def _rules_and_owners_can_go_alone(target: Policy, base: Policy, whole: Policy) -> bool:
    """Whether the pull request's rules and owners can come into force without what waits.

    They cannot if they name a group that waits, or if an agent keeps a new rule only by a budget
    that waits.
    """
    # The pull request's tightenings are what undoing it would widen. Both sides get its lists, so
    # that taking a repo or a tool off a list does not count as one.
    lists = {"repos": whole.office.repos, "mcp_servers": whole.office.mcp_servers}
    was = base.office.model_copy(update=lists)
    own = {c.field for c in rule_and_owner_changes(whole.office, was) if c.direction == "widens"}
    return not own or not (
        any(change.field in own for change in rule_and_owner_changes(target.office, whole.office))
        or any(problems_with(definitions(target.office).rules, target))
    )


def _new_errors(main: Reading, merged: Reading, own: Diff) -> list[Problem]:
    """Taking away breaks no rule, though it can reword a breach or bring one to light."""
    known = {(p.rule, p.file) for p in main.errors if isinstance(p, RuleBroken)}
    fields = {change.field for change in own.office_changes}
    return [
        p
        for p in new_problems(main.errors, merged.errors)
        if not isinstance(p, RuleBroken)
        or (f"rules.{p.rule}" in fields and (p.rule, p.file) not in known)
    ]


def _against_rules_in_force(in_force: Policy, target: Policy, merged: Reading) -> list[Problem]:
    """So that lifting a rule and using the room are two pull requests."""
    if merged.office is None or not rule_and_owner_changes(in_force.office, target.office):
        return []
    known = {(p.rule, p.file) for p in merged.errors if isinstance(p, RuleBroken)}
    found = problems_with(definitions(in_force.office).rules, target, in_force=True)
    return [problem for problem in found if (problem.rule, problem.file) not in known]


def _as_policy(reading: Reading, otherwise: Policy) -> Policy:
    """The reading, with whatever is invalid in it taken from `otherwise`."""
    unread = otherwise.agents if hides_agents(reading) else reading.invalid
    kept = {
        slug: within_definitions(otherwise.agents[slug], otherwise.office, reading.office)
        for slug in unread
        if slug in otherwise.agents
    }
    lines = reading.office_lines if reading.office else otherwise.office_lines
    return Policy(reading.office or otherwise.office, {**kept, **reading.agents}, lines)


def _with_readable_parts(
    base: Policy, whole: Policy, main: Reading, merged: Reading
) -> tuple[Policy, Policy]:
    """Both sides, such that an edit to a file that is and stays invalid shows as well."""
    old, new = dict(base.agents), dict(whole.agents)
    broken = newly_broken(main, merged)
    for slug, now in merged.invalid.items():
        was = main.invalid.get(slug)
        if was and now and was != now and personnel_path(slug) not in broken:
            old[slug], new[slug] = was, now
    return Policy(base.office, old), Policy(whole.office, new)


def _takes_from_inactive(old: Policy, new: Policy) -> bool:
    """Firing a suspended agent changes no power, and is a revocation all the same."""
    for slug, was in old.agents.items():
        if not was.active and (now := new.agents.get(slug)) is not was:
            if not now or STATUSES.index(now.status) > STATUSES.index(was.status):
                return True
            if not all(holds(now.powers, power) for power in was.powers):
                return True
    return False
