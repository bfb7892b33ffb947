"""Brings the policy in force up to date with main. Being on main is not approval.

Each move is judged afresh, by the rules in force before it. An approved one comes into force; any
other can only narrow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, update
from sqlalchemy.orm import Session

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.types import Pull
from bot.reconcile.wanted import EVERYTHING, Scope, Wanted, touched
from bot.review import approvals, history
from bot.review.examine import examine, is_among, main_reading, proposer_of
from bot.store import in_force, ledger
from bot.store.endings import close_window, end_access
from bot.store.in_force import InForce
from bot.store.tables import Chore, Origin, Proposal, Reviewed, Step
from policy_schema import Policy
from policy_schema.diff import diff
from policy_schema.effect import narrow
from policy_schema.powers import effective, forge_grants, holds


@dataclass(frozen=True)
class Approved:
    policy: Policy
    reviewers: Sequence[str]


def advance(bot: Bot) -> InForce:
    with bot.store.lock("trust"):
        now = bot.in_force()
        tip = bot.mirror.fetch_branch(now.anchor.branch)
        if tip is None or tip == now.commit:
            return now
        repo = bot.forge.repo(bot.settings.repo)
        if repo is None or repo.id != now.anchor.repo_id:
            raise BotError(
                f"{bot.settings.repo} is not the repo that this database was set up for; "
                "correct POLICYBOT_REPO, or run `policybot trust` to accept it"
            )
        # Another replica may have judged it, and a force-push taken it off the branch since.
        bot.mirror.fetch_by_id(now.commit, "refs/seen/judged")
        for move in history.moves(bot, now.anchor.branch, now.commit, tip):
            _take(bot, now, move)
            now = bot.in_force()
        return now


def _take(bot: Bot, now: InForce, move: history.Move) -> None:
    tree, pull = bot.mirror.commit(move.commit).tree, move.pull
    step = Step(commit=move.commit)
    ruling: Approved | str = f"it was {'force-' * move.forced}pushed, not merged"
    if pull:
        step.pull, step.merged_by = pull.number, pull.merged_by.login if pull.merged_by else None
        step.proposer = proposer_of(bot, pull).name
        ruling = _judge(bot, now, pull, tree)
    if isinstance(ruling, Approved):
        policy, step.reviewers = ruling.policy, list(ruling.reviewers)
    else:
        step.unapproved = ruling
        policy = narrow(now.policy, main_reading(bot, now), bot.mirror.read(tree, now.office))
    with bot.store.begin() as session:
        record(session, now, step, policy)
        if pull:
            session.merge(Reviewed(number=pull.number, open=False))


def _judge(bot: Bot, now: InForce, pull: Pull, tree: str) -> Approved | str:
    """The approval, or why there is none."""
    merger = pull.merged_by
    if merger is None or not is_among(bot, now.office.approvers, merger):
        return f"{merger.login if merger else 'whoever merged it'} is not an approver in force"
    mirror = bot.mirror
    if (
        not (mirror.has(pull.head) and mirror.has(now.commit))
        or mirror.merge(now.commit, pull.head).tree != tree
    ):
        return "what was merged is not what was reviewed"
    posted = bot.forge.statuses(bot.settings.repo, pull.head)
    statuses = [
        status
        for status in approvals.own_statuses(posted, bot.forge.me.id, pull.number)
        if pull.merged_at and status.at <= pull.merged_at
    ]
    if not statuses:
        return "it was merged before policybot had reviewed it"
    verdict = examine(bot, now, pull, tree, statuses)
    if not verdict.valid or verdict.assessment is None:
        return "it is not valid"
    if approvals.digest_in(statuses[-1]) != verdict.digest:
        return "its effect is not the one that policybot's review showed"
    if missing := verdict.approvals.missing:
        return f"it lacked {missing} approving review{'s' * (missing > 1)}"
    return Approved(verdict.assessment.target, verdict.approvals.given)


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
