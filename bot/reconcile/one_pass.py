"""One pass over a part of the forge: read, plan, apply.

A new chore overtakes it, in its reading or its writing. So nothing is granted from a policy that is
no longer in force.
"""

import time
from itertools import count

from bot.context import Bot
from bot.forge.patience import before_each_request
from bot.forge.plans import Outcome, Plan
from bot.forge.wanted import Scope
from bot.parallel import Progress, quietly
from bot.reconcile import failures
from bot.store import chores
from bot.store.current import InForce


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
    return outcome
