"""One writer's pass over the forge: the chores that changes left, or a sweep of everything.

A new chore overtakes a pass in progress, in its reading or its writing, and the work starts again
from the chores. So nothing is granted from a policy that is no longer in force. What a chore takes
away does not wait for a pass at all: see `stops`.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import structlog
from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.transport import before_each_request, hurried
from bot.reconcile import memory
from bot.reconcile.actions import Action, Plan
from bot.reconcile.apply import Application, Outcome
from bot.reconcile.observe import Survey
from bot.reconcile.parallel import Progress, quietly
from bot.reconcile.plan import plan
from bot.reconcile.state import Finding, Observed
from bot.reconcile.wanted import EVERYTHING, Scope
from bot.review import ahead
from bot.service import findings, receipts, run_records, stops
from bot.service.windows import close_due
from bot.store.database import LockLostError
from bot.store.in_force import InForce
from bot.store.tables import Chore

log = structlog.get_logger()

# The agents and grants of a chore that takes seconds, not minutes.
_SMALL = 20


class _OvertakenError(Exception):
    pass


def survey(
    bot: Bot, now: InForce, scope: Scope, progress: Progress = quietly
) -> tuple[Observed, Plan]:
    with bot.store.begin() as session:
        remembered, wanted = memory.recall(session), ahead.wanted(session, now)
    scope = stops.with_heirs(scope, wanted, remembered)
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
    """All that was done, with what is left to do. A sweep that cannot be made raises."""
    done: list[Action] = []
    seen: set[int] = set()
    keep_time(bot)
    with bot.store.lock("reconcile"):
        while True:
            with bot.store.begin() as session:
                chores = session.scalars(select(Chore)).all()
            for chore in chores:
                if chore.id not in seen:
                    # What fails here fails again in the chore's pass, which reports it.
                    with suppress(Exception):
                        done += stops.take_away(bot, stops.asked_by(bot, chore), progress).done
            seen = {chore.id for chore in chores}
            outcome = _round(bot, chores, sweep, progress)
            done += outcome.done
            if not outcome.overtaken:
                return Outcome(done, outcome.findings + run_records.delete_left_tokens(bot))


def reconcile_part(bot: Bot, scope: Scope) -> Outcome:
    """Only this scope, whatever other chores there are."""
    with bot.store.lock("reconcile"):
        done: list[Action] = []
        while True:
            seen = chore_ids(bot)
            outcome = _carry_out(bot, bot.in_force(), scope, seen, quietly)
            done += outcome.done
            if not outcome.overtaken:
                return replace(outcome, done=done)


def _round(bot: Bot, chores: Sequence[Chore], sweep: bool, progress: Progress) -> Outcome:
    """A pass for each chore, so that one which fails holds up no other, and then the sweep."""
    seen, total = {chore.id for chore in chores}, Outcome()
    chores = [chore for chore in chores if not ahead.is_ahead(chore)]
    parts = _parts(chores)
    surprise: Exception | None = None
    for scope, answered in parts:
        try:
            outcome = _pass(bot, scope, answered, seen, progress)
        except (LockLostError, OperationalError):
            raise
        except BotError as error:
            if not _forge_answers(bot):
                raise
            outcome = Outcome(findings=[Finding("failed", f"could not read the forge: {error}")])
            receipts.write(bot, bot.in_force(), scope, answered, outcome)
        except Exception as error:
            surprise, outcome = error, Outcome()
        total.done += outcome.done
        total.findings += outcome.findings
        if outcome.overtaken:
            return replace(total, overtaken=True)
    total.findings = list(dict.fromkeys(total.findings))
    if sweep or sum(len(answered) for _, answered in parts) < len(chores):
        outcome = _pass(bot, EVERYTHING, chores, seen, progress)
        total = replace(outcome, done=total.done + outcome.done)
    if surprise:
        raise surprise
    return total


def _parts(chores: Sequence[Chore]) -> list[tuple[Scope, list[Chore]]]:
    """Small before large, and new before old, which may be old because they keep failing."""
    alike: dict[Scope, list[Chore]] = {}
    for chore in sorted(chores, key=lambda chore: -chore.id):
        if not (scope := Scope.from_json(chore.scope)).everything:
            alike.setdefault(scope, []).append(chore)
    return sorted(
        alike.items(), key=lambda part: len(part[0].agents) + len(part[0].grants) > _SMALL
    )


def _forge_answers(bot: Bot) -> bool:
    try:
        with hurried(stops.REQUEST_SECONDS):
            return bot.forge.http.find("/version") is not None
    except BotError:
        return False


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
        outcome = Outcome(findings=[stops.OBSERVING, *planned.findings])
    else:
        outcome = _carry_out(bot, now, scope, seen, progress)
    if outcome.overtaken:
        return outcome
    receipts.write(bot, now, scope, chores, outcome)
    with bot.store.begin() as session:
        findings.keep(session, scope, outcome.findings)
    if not bot.observing and (scope.everything or not outcome.failed):
        # A sweep that failed is repeated, but ever more slowly, which is no pace for a stop.
        ids = [c.id for c in chores if not (outcome.failed and stops.asked_by(bot, c))]
        with bot.store.begin() as session:
            session.execute(delete(Chore).where(Chore.id.in_(ids)))
    return outcome


def _carry_out(bot: Bot, now: InForce, scope: Scope, seen: set[int], progress: Progress) -> Outcome:
    def overtaken() -> bool:
        return bool(chore_ids(bot) - seen)

    looked, requests = time.monotonic(), count(1)

    def watch() -> None:
        nonlocal looked
        # A look at the database for every request would slow a sweep down.
        if next(requests) % 8 == 0 or time.monotonic() - looked > 0.5:
            if overtaken():
                raise _OvertakenError
            looked = time.monotonic()

    try:
        with before_each_request(watch):
            observed, planned = survey(bot, now, scope, progress)
    except _OvertakenError:
        return Outcome(overtaken=True)
    if overtaken():
        return Outcome(overtaken=True)
    with bot.store.begin() as session:
        memory.bind_new(session, observed)
    outcome = Application(bot.forge, bot.store, now.office.org, overtaken).run(planned, progress)
    if not outcome.failed and not outcome.overtaken:
        with bot.store.begin() as session:
            memory.forget_old(session, ahead.wanted(session, now), observed)
    return outcome
