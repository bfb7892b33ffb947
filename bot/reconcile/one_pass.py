"""One pass over a part of the forge: read, plan, apply.

A new chore overtakes it, in its reading or its writing. So nothing is granted from a policy that is
no longer in force.
"""

import time
from datetime import datetime
from itertools import count

import structlog

from bot.clock import now
from bot.context import Bot
from bot.forge.patience import before_each_request
from bot.forge.plans import Outcome, Plan
from bot.forge.wanted import Scope
from bot.parallel import Progress, quietly
from bot.reconcile import failures
from bot.store import chores, readings
from bot.store.current import InForce
from bot.store.database import reason

log = structlog.get_logger()

# How long the record of a pass waits for another writer, while the next chore waits for it.
_PATIENCE = 2.0


class _OvertakenError(Exception):
    pass


def plan_for(bot: Bot, in_force: InForce, scope: Scope, progress: Progress = quietly) -> Plan:
    return bot.access.plan(bot.wanted(in_force), scope, progress)


def chore_ids(bot: Bot) -> set[int]:
    with bot.store.begin() as session:
        return chores.ids(session)


def carry_out(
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

    began = now()
    try:
        with before_each_request(watch):
            planned = plan_for(bot, in_force, scope, progress)
    except _OvertakenError:
        return Outcome(overtaken=True)
    if overtaken():
        return Outcome(overtaken=True)
    outcome = bot.access.apply(planned, overtaken, progress)
    failures.record(bot, failures.of_pass(planned, outcome))
    if not outcome.overtaken and not overtaken():
        failures.settle(bot, scope, outcome.findings)
    outcome.unrecorded = not keep_reading(bot, planned, outcome, scope, seen, began)
    return outcome


def keep_reading(
    bot: Bot, plan: Plan, outcome: Outcome, scope: Scope, seen: set[int], began: datetime
) -> bool:
    """False if it could not be stored. It comes after every write, and fails no pass."""
    checked = readings.Checked(began, max(seen, default=0))
    has_gaps = any(finding.kind == "failed" for finding in plan.findings)
    try:
        reading = bot.access.reading(plan, outcome)
        with bot.store.impatient(_PATIENCE), bot.store.begin() as session:
            if scope.everything:
                readings.keep_sweep(session, reading, checked, has_gaps=has_gaps)
            else:
                readings.keep_part(session, reading, checked)
    except Exception as error:
        log.warning("could not store what the forge gives", error=reason(error))
        return False
    return True
