"""What main holds, beside the policy in force."""

from bot.context import Bot
from bot.store.current import InForce
from policy_schema import Office, Reading


def main_reading(bot: Bot, in_force: InForce) -> Reading:
    if not bot.mirror.has(in_force.commit):
        # A force-push took the commit off main, and the mirror that held it has been deleted.
        return Reading(in_force.office, in_force.policy.agents, {}, ())
    return bot.mirror.read(bot.mirror.commit(in_force.commit).tree, in_force.office)


def misplaced(office: Office, repo: str, was: Office | None = None) -> list[str]:
    named = f"{office.org}/{office.policy_repo}"
    if named.lower() == repo.lower() or (was and named == f"{was.org}/{was.policy_repo}"):
        return []
    return [
        f"office.yaml says that the policy repo is {named}, but it is {repo}. "
        "Correct `org` or `policy_repo`."
    ]
