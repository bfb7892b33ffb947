"""Puts a judged step in force: its policy, its ledger events, its origins and its chore."""

from typing import Any

from bot.forge.wanted import EVERYTHING, Scope, Wanted, grants_of, touched
from bot.review.waited import Item, Waited, gained, item_of
from bot.store import (
    Session,
    chores,
    ledger,
    proposals,
    reviews,
    steps,
)
from bot.store.current import InForce
from bot.store.endings import end_access
from bot.store.requests import close_window, open_windows, powers_by_agent, powers_of
from bot.store.steps import Step
from policy_schema import Office, Policy
from policy_schema.catalog.mcp import MCP_USE, listed_targets
from policy_schema.catalog.powers import targets
from policy_schema.catalog.wording import sentence
from policy_schema.diff import Change, diff
from policy_schema.diff.forge_access import ending_windows
from policy_schema.diff.rules import must_end


def record(
    session: Session,
    in_force: InForce | None,
    step: Step,
    policy: Policy,
    waited: Waited | None = None,
) -> None:
    """Put `policy` in force, with its ledger events, its new powers' origins and its chore."""
    steps.add(session, step, policy)
    before = in_force.policy if in_force else Policy(policy.office, {})
    actor = step.merged_by or ledger.BOT
    source = step.name
    facts: dict[str, Any] = {
        "commit": step.commit,
        "pull": step.pull,
        "proposer": step.proposer,
        "reviewers": step.reviewers,
    }
    if step.unapproved:
        text = f"{source} can only narrow: {step.unapproved}"
        ledger.record(session, "policy.unapproved", text, actor=actor, agent=None, **facts)
    else:
        ledger.record(
            session, "policy.approved", f"{source} is in force", actor=actor, agent=None, **facts
        )
    waited = waited or {}

    def note(kind: str, text: str, since: Step | None, **more: Any) -> None:
        """What waited on main is credited to the step that brought it there."""
        where = f"{source}; waited on main since {since.name}" if since else source
        credit = {"proposer": since.proposer, "waited_since": since.name} if since else {}
        ledger.record(session, kind, f"{text} ({where})", actor=actor, **more, **facts | credit)

    effect = diff(before, policy)
    for edit in effect.office_changes:
        since = waited.get(Item("", edit.field))
        note("office.changed", f"{edit.field} {edit.text}", since, field=edit.field, agent=None)
    for change in effect.changes:
        kind = "power.granted" if change.direction == "widens" else "power.revoked"
        for text, since in _by_origin(policy.office, change, waited):
            about = {"agent": change.agent, "capability": change.capability}
            note(kind, f"{change.agent}: {text}", since, **about)
    if not step.unapproved:
        steps.add_origins(
            session, step, {item: waited.get(item) for item in gained(before, policy)}
        )
    scope = EVERYTHING
    if in_force:
        # The second is what the receipt speaks of, which a suspension or a window can hide.
        scope = touched(in_force, in_force.under(policy)) | touched(Wanted(before), Wanted(policy))
        staying = {agent for agent in scope.agents if (p := policy.agents.get(agent)) and p.active}
        scope |= grants_of(*end_access(session, scope.agents - staying))
        scope |= _close_unlisted(session, policy) | _close_forbidden(session, policy)
        scope |= _close_lent_for_gateway(session, before.office, policy.office)
        if before.office.adopt != policy.office.adopt:
            # An account that changes hands holds grants under another agent's name.
            chores.add(session, scope)
            scope = EVERYTHING
        elif before.office.forge_access != policy.office.forge_access:
            # A machine account has all of its grants on `gateway`, and none on `direct`.
            chores.add(session, scope)
            scope = EVERYTHING
    chores.add(session, scope, step.id)


def _close_unlisted(session: Session, policy: Policy) -> Scope:
    """Ends windows on unlisted repos and tools, which listing them again would revive unseen."""
    listed, scope = {repo.lower() for repo in policy.office.repos}, Scope()
    for window in open_windows(session):
        if gone := {repo for repo, _ in grants_of(window).grants} - listed:
            close_window(session, window, f"{min(gone)} is no longer one of the office's repos")
            scope |= grants_of(window)
        elif gone := set(targets(powers_of(window), MCP_USE)) - listed_targets(policy.office):
            close_window(session, window, f"{min(gone)} is no longer one of the office's tools")
            scope |= grants_of(window)
    return scope


def _close_forbidden(session: Session, policy: Policy) -> Scope:
    """Ends the windows that would break a rule together with this policy."""
    windows, scope = open_windows(session) if policy.office.rules else (), Scope()
    ending = {a: must_end(policy, a, lent) for a, lent in powers_by_agent(windows).items()}
    for window in windows:
        rules = ending[window.agent]
        if broken := {rules[power].name for power in powers_of(window) & rules.keys()}:
            close_window(session, window, f"it would break the rule {min(broken)}")
            scope |= grants_of(window)
    return scope


def _close_lent_for_gateway(session: Session, old: Office, new: Office) -> Scope:
    windows = open_windows(session) if old.forge_access != new.forge_access else ()
    ending = [w for w in windows if ending_windows(old, new, {w.agent: powers_of(w)})]
    for window in ending:
        close_window(session, window, "it was lent for the gateway, and forge_access is now direct")
    return grants_of(*ending)


def _by_origin(office: Office, change: Change, waited: Waited) -> list[tuple[str, Step | None]]:
    """One change can unite targets that different people proposed."""
    groups: dict[Step | None, list[str]] = {}
    for target in change.targets:
        groups.setdefault(waited.get(item_of(change, target)), []).append(target)
    if len(groups) == 1:
        return [(change.text, next(iter(groups)))]
    return [
        (f"can now {sentence(office, change.capability, targets, change.agent)}", since)
        for since, targets in groups.items()
    ]


def forget_pulls(session: Session) -> None:
    """Another repo has become the policy repo, and numbers its pull requests afresh."""
    steps.forget_pulls(session)
    reviews.forget_all(session)
    proposals.forget_all(session)
