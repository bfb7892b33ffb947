"""Writes into each merged pull request what a pass found of the things that it asked for."""

from collections.abc import Sequence

from sqlalchemy import select, update

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.plans import ELSEWHERE, Finding, Outcome
from bot.forge.wanted import Scope, Wanted
from bot.reconcile import receipt_lines
from bot.review import comment
from bot.review.posting import sync_comment
from bot.review.verdict import Receipt
from bot.store import current
from bot.store.accounts import Account
from bot.store.bindings import Binding
from bot.store.chores import Chore
from bot.store.current import InForce
from bot.store.reviews import Reviewed
from bot.store.steps import Step
from bot.trust import ahead


def write(
    bot: Bot, in_force: InForce, scope: Scope, chores: Sequence[Chore], outcome: Outcome
) -> None:
    due = select(Step.id).where(~Step.settled, Step.id <= in_force.step, Step.pull.is_not(None))
    if not scope.everything:
        due = due.where(Step.id.in_([chore.step_id for chore in chores]))
    with bot.store.begin() as session:
        step_ids = session.scalars(due.order_by(Step.id)).all()
        people = set(session.scalars(select(Binding.forge_id).filter_by(kind="person")))
        accounts = session.execute(select(Account.login, Account.user_id))
        owned = {login for login, user_id in accounts if user_id and user_id not in people}
    owned -= {login.lower() for login in (*in_force.office.approvers, *in_force.office.leads)}
    for step_id in step_ids:
        with bot.store.begin() as session:
            step = session.get_one(Step, step_id)
            after = current.policy_after(step)
            before = current.policy_before(session, step) or after
            states = Wanted(before), Wanted(after), ahead.wanted(session, in_force)
        assert step.pull is not None
        try:
            stopped = owned | _given_back(bot, states[0], in_force, owned)
        except BotError as error:
            outcome.findings.append(_not_written(step.pull, error))
            continue
        lines = tuple(receipt_lines.lines(*states, outcome.findings, stopped))
        text = comment.render_receipt(
            Receipt(step.commit, step.merged_by or "", step.unapproved, lines)
        )
        with bot.store.begin() as session:
            session.merge(Reviewed(number=step.pull, receipt=text))
        try:
            sync_comment(bot, step.pull)
        except BotError as error:
            if getattr(error, "status", None) != 404:
                outcome.findings.append(_not_written(step.pull, error))
                continue
        if all(line.outcome not in ("failed", "withheld") for line in lines):
            with bot.store.begin() as session:
                session.execute(update(Step).filter_by(id=step_id).values(settled=True))


def _given_back(bot: Bot, before: Wanted, in_force: InForce, owned: set[str]) -> set[str]:
    """An account no longer adopted is forgotten, so only the forge shows whether it was locked."""
    was, still = ({v.lower() for v in each.office.adopt.values()} for each in (before, in_force))
    users = {login: bot.forge.user(login) for login in was - still - owned}
    return {login for login, user in users.items() if user and user.locked}


def _not_written(pull: int, error: BotError) -> Finding:
    return Finding("failed", f"the receipt of #{pull}: {error}", ELSEWHERE)
