"""Guesses which of an org's accounts are programs. Only a person knows, so each guess says why."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.forge.hosting import Hosting
from bot.forge.records import nonce_of
from bot.forge.values import OrgAccount
from bot.parallel import Progress, quietly
from bot.setup.importing import obstacle, slug_for
from policy_schema.model.layout import MAX_SLUG_LENGTH, is_slug

# Whole words only, or Talbot and Lucia would be programs.
_WORDS = frozenset(
    "agent automation bot ci dependabot deploy jenkins renovate robot service svc".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Guess:
    login: str
    reasons: list[str]
    # Why it cannot be imported, or else how `import` is given it.
    obstacle: str | None
    argument: str


def guesses(
    forge: Hosting, org: str, approvers: Sequence[str], progress: Progress = quietly
) -> tuple[list[Guess], int]:
    """The likely programs, and how many accounts were looked at.

    The bot's own account and those that it made are left out.
    """
    accounts = [
        account
        for account in forge.org_accounts(org, progress)
        if account.user.id != forge.me.id and not nonce_of(account.user)
    ]
    found, slugs = [], set[str]()
    for account in accounts:
        if reasons := list(_reasons(account)):
            user = account.user
            slug, argument = slug_for(user.login), user.login
            if not is_slug(slug) or slug in slugs:
                slug = f"bot{user.id}-{slug}"[:MAX_SLUG_LENGTH].strip("-")
                argument = f"{slug}={user.login}"
            slugs.add(slug)
            why = obstacle(user, approvers)
            found.append(Guess(user.login, reasons, why and forge.wording.rephrased(why), argument))
    return found, len(accounts)


def _reasons(account: OrgAccount) -> Iterator[str]:
    if account.is_bot:
        yield "the forge has it as a bot account"
    for what, name in (("login", account.user.login), ("full name", account.full_name)):
        words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
        if word := next((word for word in words if word in _WORDS), None):
            yield f'its {what} has the word "{word}"'
            break
    if account.only_tokens:
        yield "it has an access token and has never signed in"
