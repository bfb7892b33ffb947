"""Which passes are made, and in what order: one for each chore, then a sweep of everything.

When a new chore overtakes a pass, the work starts again from the chores. What a chore takes away
does not wait for a pass at all: see `stops`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from bot.clock import now
from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import RateLimitedError
from bot.forge.patience import hurried, ranked
from bot.forge.plans import Action, Finding, Outcome
from bot.forge.wanted import EVERYTHING, Scope
from bot.parallel import Progress, quietly
from bot.reconcile import ended_runs, receipts, stops
from bot.reconcile.one_pass import carry_out, chore_ids, keep_reading, plan_for
from bot.store import chores, findings, requests
from bot.store.chores import Chore
from bot.store.database import DatabaseError, LockLostError

log = structlog.get_logger()

# The agents and grants of a chore that takes seconds, not minutes.
_SMALL = 20


def keep_time(bot: Bot) -> None:
    """Record what has ended by itself, which leaves chores. Makes no request to the forge."""
    with bot.store.begin() as session:
        requests.close_due(session)
    ended_runs.keep_leases(bot)


def reconcile(bot: Bot, *, sweep: bool = False, progress: Progress = quietly) -> Outcome:
    """All that was done, with what is left to do. A sweep that cannot be made raises."""
    done: list[Action] = []
    seen: set[int] = set()
    keep_time(bot)
    if sweep:
        ended_runs.erase_old_records(bot)
    with bot.store.lock("reconcile"):
        while True:
            with bot.store.begin() as session:
                due = chores.every(session)
            for chore in due:
                if chore.id not in seen:
                    # What fails here fails again in the chore's pass, which reports it.
                    with suppress(Exception):
                        done += stops.take_away(bot, stops.asked_by(bot, chore), progress).done
            seen = {chore.id for chore in due}
            outcome = _round(bot, due, sweep, progress)
            done += outcome.done
            if not outcome.overtaken:
                return Outcome(done, outcome.findings + ended_runs.delete_left_tokens(bot))


def reconcile_part(bot: Bot, scope: Scope) -> Outcome:
    """Only this scope, whatever other chores there are."""
    with bot.store.lock("reconcile"):
        done: list[Action] = []
        while True:
            seen = chore_ids(bot)
            outcome = carry_out(bot, bot.in_force(), scope, seen, quietly)
            done += outcome.done
            if not outcome.overtaken:
                return replace(outcome, done=done)


def _round(bot: Bot, due: Sequence[Chore], sweep: bool, progress: Progress) -> Outcome:
    """A pass for each chore, so that one which fails holds up no other, and then the sweep."""
    seen, total = {chore.id for chore in due}, Outcome()
    due = [chore for chore in due if not chore.is_ahead]
    parts = _parts(due)
    surprise: Exception | None = None
    for scope, answered in parts:
        try:
            outcome = _pass(bot, scope, answered, seen, progress)
        except (LockLostError, DatabaseError, RateLimitedError):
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
    if sweep or sum(len(answered) for _, answered in parts) < len(due):
        outcome = _pass(bot, EVERYTHING, due, seen, progress)
        total = replace(outcome, done=total.done + outcome.done)
    if surprise:
        raise surprise
    return total


def _parts(due: Sequence[Chore]) -> list[tuple[Scope, list[Chore]]]:
    """Small before large, and new before old, which may be old because they keep failing."""
    alike: dict[Scope, list[Chore]] = {}
    for chore in sorted(due, key=lambda chore: -chore.id):
        if not (scope := chore.part).everything:
            alike.setdefault(scope, []).append(chore)
    return sorted(
        alike.items(), key=lambda part: len(part[0].agents) + len(part[0].grants) > _SMALL
    )


def _forge_answers(bot: Bot) -> bool:
    try:
        with hurried(stops.REQUEST_SECONDS):
            return bot.forge.answers()
    except BotError:
        return False


def _pass(
    bot: Bot, scope: Scope, due: Sequence[Chore], seen: set[int], progress: Progress
) -> Outcome:
    in_force = bot.in_force()
    if chore_ids(bot) - seen:
        return Outcome(overtaken=True)
    if bot.observing:
        began = now()
        planned = plan_for(bot, in_force, scope, progress)
        keep_reading(bot, planned, Outcome(), scope, seen, began)
        for action in planned.actions:
            log.info("would apply", action=action.text)
        outcome = Outcome(findings=[stops.OBSERVING, *planned.findings])
    else:
        with ranked("sweep" if scope.everything else "ordinary"):
            outcome = carry_out(bot, in_force, scope, seen, progress)
    if outcome.overtaken:
        return outcome
    receipts.write(bot, in_force, scope, due, outcome)
    with bot.store.begin() as session:
        findings.keep(session, scope, outcome.findings)
    # While a chore stays, the desk does not take an earlier reading of its part for the present.
    if not (bot.observing or outcome.unrecorded) and (scope.everything or not outcome.failed):
        # A sweep that failed is repeated, but ever more slowly, which is no pace for a stop.
        ids = [c.id for c in due if not (outcome.failed and stops.asked_by(bot, c))]
        with bot.store.begin() as session:
            chores.remove(session, ids)
    return outcome
