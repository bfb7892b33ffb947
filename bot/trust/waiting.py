"""What is on main and not in force."""

from bot.context import Bot
from bot.forge.plans import Finding
from bot.review.main import main_reading
from bot.store.current import InForce
from policy_schema.diff.effect import waiting


def waiting_notice(bot: Bot, in_force: InForce) -> list[Finding]:
    reading = main_reading(bot, in_force)
    found = []
    if waiting(in_force.policy, reading):
        found.append("main holds changes that nobody approved; `policybot trust` shows them")
    if reading.errors:
        found.append(
            "main has errors, so those files count as before; `policybot validate` lists them"
        )
    return [Finding("notice", text) for text in found]
