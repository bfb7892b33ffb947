"""One writer's pass over the forge: the chores that changes left, or a sweep of everything.

A new chore overtakes a pass in progress, which then starts again from the chores. So a revocation
never queues behind a long sweep, and nothing is granted from a policy that is no longer in force.
"""

import time
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import structlog
from sqlalchemy import delete, select, update

from bot.connection import Bot
from bot.errors import BotError
from bot.reconcile import memory
from bot.reconcile.actions import Plan
from bot.reconcile.apply import Application, Outcome
from bot.reconcile.observe import Survey
from bot.reconcile.parallel import Progress, quietly
from bot.reconcile.plan import plan
from bot.reconcile.state import ELSEWHERE, Finding, Observed
from bot.reconcile.wanted import EVERYTHING, Scope, Wanted
from bot.review import comment, receipt
from bot.review.post import sync_comment
from bot.review.verdict import Receipt
from bot.service import findings, run_records
from bot.service.windows import close_due
from bot.store import in_force
from bot.store.in_force import InForce
from bot.store.tables import Account, Chore, Reviewed, Step

log = structlog.get_logger()

_OBSERVING = Finding("withheld", "policybot is only observing, and changes no access")


class _OvertakenError(Exception):
    pass


def wanted_by(now: InForce) -> Wanted:
    return Wanted(now.policy, now.suspended, now.windows)


def survey(
    bot: Bot, now: InForce, scope: Scope, progress: Progress = quietly
) -> tuple[Observed, Plan]:
    with bot.store.begin() as session:
        remembered = memory.recall(session)
    wanted = wanted_by(now)
    observed = Survey(bot.forge, wanted, remembered, now.anchor, scope, bot.checked_vaults).observe(
        progress
    )
    return observed, plan(wanted, observed)


def chore_ids(bot: Bot) -> set[int]:
    with bot.store.begin() as session:
        return set(session.scalars(select(Chore.id)))


def keep_time(bot: Bot) -> None:
    """Record what has ended by itself, which leaves chores. Makes no request to the forge."""
    close_due(bot)
    run_records.end_all_killed(bot)


def reconcile(bot: Bot, *, sweep: bool = False, progress: Progress = quietly) -> Outcome:
    """All that was done, with the findings of the last pass."""
    done = []
    keep_time(bot)
    with bot.store.lock("reconcile"):
        while True:
            with bot.store.begin() as session:
                chores = session.scalars(select(Chore)).all()
            seen, outcome = {chore.id for chore in chores}, Outcome()
            for scope, answered in _passes(chores, sweep):
                outcome = _pass(bot, scope, answered, seen, progress)
                done += outcome.done
                if outcome.overtaken:
                    break
            else:
                return Outcome(done, outcome.findings + run_records.delete_left_tokens(bot))


def _passes(chores: Sequence[Chore], sweep: bool) -> Iterator[tuple[Scope, Sequence[Chore]]]:
    """The small chores go first, so a revocation does not wait for the whole org to be read."""
    small = [chore for chore in chores if not Scope.from_json(chore.scope).everything]
    if small:
        yield reduce(or_, (Scope.from_json(chore.scope) for chore in small)), small
    if sweep or len(small) < len(chores):
        yield EVERYTHING, chores


def reconcile_part(bot: Bot, scope: Scope) -> Outcome:
    """Only this scope, whatever other chores there are."""
    with bot.store.lock("reconcile"):
        return _carry_out(bot, bot.in_force(), scope, chore_ids(bot), quietly)


def _pass(
    bot: Bot, scope: Scope, chores: Sequence[Chore], seen: set[int], progress: Progress
) -> Outcome:
    now = bot.in_force()
    if chore_ids(bot) - seen:
        return Outcome(overtaken=True)
    if bot.observing:
        _, planned = survey(bot, now, scope, progress)
        for action in planned.actions:
            log.info("would apply", action=action.text)
        outcome = Outcome(findings=[_OBSERVING, *planned.findings])
    else:
        outcome = _carry_out(bot, now, scope, seen, progress)
    if outcome.overtaken:
        return outcome
    _write_receipts(bot, now, scope, chores, outcome)
    with bot.store.begin() as session:
        findings.keep(session, scope, outcome.findings)
    if not bot.observing and (scope.everything or not outcome.failed):
        with bot.store.begin() as session:
            session.execute(delete(Chore).where(Chore.id.in_([chore.id for chore in chores])))
    return outcome


def _carry_out(bot: Bot, now: InForce, scope: Scope, seen: set[int], progress: Progress) -> Outcome:
    def overtaken() -> bool:
        return bool(chore_ids(bot) - seen)

    looked = time.monotonic()

    def watch(what: str, done: int, total: int) -> None:
        nonlocal looked
        progress(what, done, total)
        if scope.everything and time.monotonic() - looked > 0.5:
            looked = time.monotonic()
            if overtaken():
                raise _OvertakenError

    try:
        observed, planned = survey(bot, now, scope, watch)
    except _OvertakenError:
        return Outcome(overtaken=True)
    with bot.store.begin() as session:
        memory.bind_new(session, observed)
    outcome = Application(bot.forge, bot.store, now.office.org, overtaken).run(planned, progress)
    if not outcome.failed and not outcome.overtaken:
        with bot.store.begin() as session:
            memory.forget_old(session, wanted_by(now), observed)
    return outcome


def _write_receipts(
    bot: Bot, now: InForce, scope: Scope, chores: Sequence[Chore], outcome: Outcome
) -> None:
    due = select(Step.id).where(~Step.settled, Step.id <= now.step).order_by(Step.id)
    if not scope.everything:
        due = due.where(Step.id.in_([chore.step_id for chore in chores]))
    with bot.store.begin() as session:
        step_ids = session.scalars(due).all()
        owned = set(session.scalars(select(Account.login).where(Account.user_id.is_not(None))))
    for step_id in step_ids:
        with bot.store.begin() as session:
            step = session.get_one(Step, step_id)
            after = in_force.policy_after(step)
            before = in_force.policy_before(session, step) or after
            states = Wanted(before), Wanted(after), wanted_by(now)
            lines = tuple(receipt.lines(*states, outcome.findings, owned))
            text = comment.render_receipt(
                Receipt(step.commit, step.merged_by or "", step.unapproved, lines)
            )
            session.merge(Reviewed(number=step.pull, receipt=text))
        assert step.pull
        try:
            sync_comment(bot, step.pull)
        except BotError as error:
            if getattr(error, "status", None) != 404:
                outcome.findings.append(
                    Finding("failed", f"the receipt of #{step.pull}: {error}", ELSEWHERE)
                )
                continue
        if all(line.outcome not in ("failed", "withheld") for line in lines):
            with bot.store.begin() as session:
                session.execute(update(Step).filter_by(id=step_id).values(settled=True))
