"""All that the bot has stored about the forge, as the one value that a planner is handed."""

from sqlalchemy.orm import Session

from bot.forge.records import StoredRecords
from bot.store import accounts, bindings, rules, steps, vaults
from bot.store.current import NotTrustedError


def load(session: Session) -> StoredRecords:
    policy_repo = steps.policy_repo(session)
    if policy_repo is None:
        raise NotTrustedError
    return StoredRecords(
        tuple(accounts.every(session)),
        bindings.every(session),
        rules.managed(session),
        rules.masked(session),
        rules.tagged(session),
        policy_repo.bound,
        policy_repo.branch,
        vaults.checks(session),
        policy_repo.salt,
    )
