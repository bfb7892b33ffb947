"""What is on main and not in force."""

from bot.connection import Bot
from bot.reconcile.state import Finding
from bot.review.examine import main_reading
from bot.store.in_force import InForce
from policy_schema.effect import waiting


def waiting_notice(bot: Bot, now: InForce) -> list[Finding]:
    reading = main_reading(bot, now)
    found = []
    if waiting(now.policy, reading):
        found.append("main holds changes that nobody approved; `policybot trust` shows them")
    if reading.errors:
        found.append(
            "main has errors, so those files count as before; `policybot validate` lists them"
        )
    return [Finding("notice", text) for text in found]
