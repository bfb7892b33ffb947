"""Puts a judged step in force: its policy, its ledger events, its origins and its chore."""

from sqlalchemy import delete, insert, update
from sqlalchemy.orm import Session

from bot.reconcile.wanted import EVERYTHING, Scope, Wanted, touched
from bot.store import in_force, ledger
from bot.store.endings import close_window, end_access
from bot.store.in_force import InForce
from bot.store.tables import Chore, Origin, Proposal, Reviewed, Step
from policy_schema import Policy
from policy_schema.diff import diff
from policy_schema.powers import effective, forge_grants, holds


def record(session: Session, now: InForce | None, step: Step, policy: Policy) -> None:
    """Put `policy` in force, with its ledger events, its new powers' origins and its chore."""
    step.policy, step.settled = in_force.pack(policy), step.pull is None
    session.add(step)
    session.flush()
    before = now.policy if now else Policy(policy.office, {})
    actor = step.merged_by or ledger.BOT
    source = f"#{step.pull}" if step.pull else step.commit[:7]
    facts = {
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
    effect = diff(before, policy)
    for office_change in effect.office_changes:
        ledger.record(
            session,
            "office.changed",
            f"{office_change.field} {office_change.text} ({source})",
            actor=actor,
            field=office_change.field,
            agent=None,
            **facts,
        )
    for change in effect.changes:
        kind = "power.granted" if change.direction == "widens" else "power.revoked"
        text = f"{change.agent}: {change.text} ({source})"
        ledger.record(
            session,
            kind,
            text,
            agent=change.agent,
            actor=actor,
            capability=change.capability,
            **facts,
        )
    if not step.unapproved and (origins := _origins(before, policy, step)):
        session.execute(insert(Origin), origins)
    scope = EVERYTHING
    if now:
        states = (Wanted(each, now.suspended, now.windows) for each in (before, policy))
        # The second is what the receipt speaks of, which a suspension or a window can hide.
        scope = touched(*states) | touched(Wanted(before), Wanted(policy))
        staying = {agent for agent in scope.agents if (p := policy.agents.get(agent)) and p.active}
        end_access(session, scope.agents - staying)
        scope |= _close_unlisted(session, policy)
        if before.office.adopt != policy.office.adopt:
            # An account that changes hands holds grants under another agent's name.
            session.add(Chore(scope=scope.as_json()))
            scope = EVERYTHING
    session.add(Chore(step_id=step.id, scope=scope.as_json()))


def _close_unlisted(session: Session, policy: Policy) -> Scope:
    """Ends windows on repos that left `repos`, which listing them again would revive unseen."""
    listed, scope = {repo.lower() for repo in policy.office.repos}, Scope()
    for window in in_force.open_windows(session):
        repos = {repo.lower() for repo in forge_grants(in_force.powers_of(window))}
        if gone := repos - listed:
            close_window(session, window, f"{min(gone)} is no longer one of the office's repos")
            scope |= Scope(grants=frozenset((repo, window.agent) for repo in repos))
    return scope


def _origins(before: Policy, after: Policy, step: Step) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for agent, personnel in after.agents.items():
        was = before.agents.get(agent)
        if was != personnel or before.office.repos != after.office.repos:
            had = effective(was, before.office) if was else frozenset()
            gained = (p for p in effective(personnel, after.office) if not holds(had, p))
            rows += [{"agent": agent, "step_id": step.id, **power._asdict()} for power in gained]
    return rows


def forget_pulls(session: Session) -> None:
    """Another repo has become the policy repo, and numbers its pull requests afresh."""
    session.execute(update(Step).values(pull=None, settled=True))
    session.execute(delete(Reviewed))
    session.execute(delete(Proposal))
