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
from bot.forge.gitea import remember
from bot.forge.gitea.apply import Applier
from bot.forge.gitea.observe import Observer
from bot.forge.gitea.planner.plan import plan
from bot.forge.gitea.planner.state import Observed
from bot.forge.patience import before_each_request, hurried
from bot.forge.plans import Action, Finding, Outcome, Plan
from bot.forge.wanted import EVERYTHING, Scope
from bot.parallel import Progress, quietly
from bot.reconcile import ended_runs, receipts, stops
from bot.reconcile.windows import close_due
from bot.store import findings
from bot.store.chores import Chore
from bot.store.current import InForce
from bot.store.database import LockLostError
from bot.trust import ahead

log = structlog.get_logger()

# The agents and grants of a chore that takes seconds, not minutes.
_SMALL = 20


class _OvertakenError(Exception):
    pass


def survey(
    bot: Bot, in_force: InForce, scope: Scope, progress: Progress = quietly
) -> tuple[Observed, Plan]:
    with bot.store.begin() as session:
        stored, wanted = remember.recall(session), ahead.wanted(session, in_force)
    scope = stops.with_heirs(scope, wanted, stored)
    observed = Observer(
        bot.forge, wanted, stored, in_force.policy_repo, scope, bot.checked_vaults
    ).observe(progress)
    return observed, plan(wanted, observed)


def chore_ids(bot: Bot) -> set[int]:
    with bot.store.begin() as session:
        return set(session.scalars(select(Chore.id)))


def keep_time(bot: Bot) -> None:
    """Record what has ended by itself, which leaves chores. Makes no request to the forge."""
    close_due(bot)
    ended_runs.end_all_killed(bot)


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
                return Outcome(done, outcome.findings + ended_runs.delete_left_tokens(bot))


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
    in_force = bot.in_force()
    if chore_ids(bot) - seen:
        return Outcome(overtaken=True)
    if bot.observing:
        _, planned = survey(bot, in_force, scope, progress)
        for action in planned.actions:
            log.info("would apply", action=action.text)
        outcome = Outcome(findings=[stops.OBSERVING, *planned.findings])
    else:
        outcome = _carry_out(bot, in_force, scope, seen, progress)
    if outcome.overtaken:
        return outcome
    receipts.write(bot, in_force, scope, chores, outcome)
    with bot.store.begin() as session:
        findings.keep(session, scope, outcome.findings)
    if not bot.observing and (scope.everything or not outcome.failed):
        # A sweep that failed is repeated, but ever more slowly, which is no pace for a stop.
        ids = [c.id for c in chores if not (outcome.failed and stops.asked_by(bot, c))]
        with bot.store.begin() as session:
            session.execute(delete(Chore).where(Chore.id.in_(ids)))
    return outcome


def _carry_out(
    bot: Bot, in_force: InForce, scope: Scope, seen: set[int], progress: Progress
) -> Outcome:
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
            observed, planned = survey(bot, in_force, scope, progress)
    except _OvertakenError:
        return Outcome(overtaken=True)
    if overtaken():
        return Outcome(overtaken=True)
    with bot.store.begin() as session:
        remember.bind_new(session, observed)
    outcome = Applier(bot.forge, bot.store, in_force.office.org, overtaken).run(planned, progress)
    if not outcome.failed and not outcome.overtaken:
        with bot.store.begin() as session:
            remember.forget_old(session, ahead.wanted(session, in_force), observed)
    return outcome
