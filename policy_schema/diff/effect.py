"""What merging a pull request would bring into force.

Three states meet here: the policy in force, main, and main with the pull request merged. What is
on main and not in force waits. A merge either approves all of that, knowingly, or, if it only
takes away, none of it, so that a revocation is never held up by someone else's push or typo.
"""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial

from policy_schema.catalog.powers import holds
from policy_schema.diff.agent_diff import MODES, tighter
from policy_schema.diff.changes import Diff
from policy_schema.diff.compare import diff, terms
from policy_schema.diff.narrowing import (
    STATUSES,
    also_in,
    hides_agents,
    narrow,
    new_problems,
    on_repos_of,
)
from policy_schema.diff.office_diff import office_changes
from policy_schema.model.layout import personnel_path
from policy_schema.model.models import Office
from policy_schema.model.policy import Personnel, Policy, Reading, Windows
from policy_schema.model.problems import Problem, in_order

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
    from_in_force = partial(
        diff, in_force, office_lines=lines, windows=windows, self_proposed=self_proposed
    )
    old, new = _with_readable_parts(base, whole, main, merged)
    own = diff(old, new, proposer, office_lines=lines, windows=windows)

    takes_away = bool(own) or _takes_from_inactive(old, new)
    stays_broken = bool(main.errors and merged.errors)
    approvers = _staying_approvers(in_force.office, base.office, whole.office)
    # With no approver in force left, only the waiting ones could merge, so they need approving.
    only_narrows = not own.widens and (takes_away or stays_broken) and bool(approvers)

    if only_narrows:
        target = _tightened(narrow(in_force, main, merged), in_force, old, new, merged.agents)
        blocking = new_problems(main.errors, merged.errors)
        rest = diff(target, _as_policy(merged, target), office_lines=lines)
        effect = from_in_force(target, proposer)
    else:
        target, blocking = whole, list(merged.errors)
        if (old, new) == (in_force, target) and not windows and not self_proposed:
            # Nothing waits on main, so the pull request's own part is the whole effect.
            effect, rest = own, Diff()
        else:
            effect = from_in_force(target, proposer)
            rest = from_in_force(target, proposer, besides=own)
    blocks = set(blocking)
    others = {*merged.errors, *new_problems(main.problems, merged.problems)} - blocks
    return Assessment(
        target=target,
        effect=effect,
        own=own,
        waiting=rest,
        approves_waiting=bool(rest) and not only_narrows,
        blocking=tuple(blocking),
        other_problems=tuple(in_order(p for p in merged.problems if p in others)),
    )


def _as_policy(reading: Reading, otherwise: Policy) -> Policy:
    """The reading, with whatever is invalid in it taken from `otherwise`."""
    unread = otherwise.agents if hides_agents(reading) else reading.invalid
    kept = {slug: otherwise.agents[slug] for slug in unread if slug in otherwise.agents}
    return Policy(reading.office or otherwise.office, {**kept, **reading.agents})


def _with_readable_parts(
    base: Policy, whole: Policy, main: Reading, merged: Reading
) -> tuple[Policy, Policy]:
    """Both sides, such that an edit to a file that is and stays invalid shows as well."""
    old, new = dict(base.agents), dict(whole.agents)
    broken = {problem.file for problem in new_problems(main.errors, merged.errors)}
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


def _staying_approvers(held: Office, was: Office, now: Office) -> tuple[str, ...]:
    removed = set(was.approvers) - set(also_in(was.approvers, now.approvers))
    leaving = also_in(held.approvers, removed)
    return tuple(login for login in held.approvers if login not in leaving)


def _tightened(
    narrowed: Policy, in_force: Policy, old: Policy, new: Policy, valid: Container[str]
) -> Policy:
    """`narrowed`, with those tightenings from `old` to `new` that need an approval."""
    office = _tightened_office(narrowed.office, in_force.office, old.office, new.office)
    agents = dict(narrowed.agents)
    for slug, now in new.agents.items():
        held, was = in_force.agents.get(slug), old.agents.get(slug)
        if was is now or was == now:
            continue
        if slug in valid and (held and terms(held)) == (was and terms(was)):
            agents[slug] = on_repos_of(office, now)
        elif held and was:
            agents[slug] = _tightened_agent(agents[slug], was, now)
    return Policy(office, agents)


def _tightened_agent(held: Personnel, was: Personnel, now: Personnel) -> Personnel:
    if now.budget != was.budget:
        held = replace(held, budget=tighter(held.budget, now.budget))
    if now.run.mode != was.run.mode:
        mode = min(held.run.mode, now.run.mode, key=MODES.index)
        held = replace(held, run=held.run.model_copy(update={"mode": mode}))
    return held


def _tightened_office(narrowed: Office, held: Office, was: Office, now: Office) -> Office:
    if was == now:
        return narrowed
    waits = {change.field for change in office_changes(held, was, {})}
    if not waits:
        return now
    data, wanted = narrowed.model_dump(), now.model_dump()
    data["approvers"] = _staying_approvers(held, was, now)
    for change in office_changes(was, now, {}):
        section, _, key = change.field.partition(".")
        if section in ("reviews", "host"):
            data[section][key] = max(data[section][key], wanted[section][key])
        elif key and change.field not in waits:
            data[section].pop(key, None)
            if key in wanted[section]:
                data[section][key] = wanted[section][key]
    return Office.model_validate(data)
