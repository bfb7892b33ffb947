"""`import`: drafts a policy from what accounts hold today, and says what they would lose."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import yaml

from bot.errors import BotError
from bot.forge.hosting import Hosting
from bot.forge.records import nonce_of, or_hidden
from bot.forge.values import Imported, Repo, User
from bot.parallel import Progress, quietly
from bot.settings import Settings
from policy_schema.model.layout import (
    ACCOUNT_PREFIX,
    MAX_SLUG_LENGTH,
    OFFICE_FILE,
    SLUG_RULE,
    is_slug,
    personnel_path,
    reserved_for,
    schema_hint,
)
from policy_schema.model.problems import listing, show


@dataclass(frozen=True)
class DraftPolicy:
    files: dict[str, str]
    losses: list[str]


def draft(
    forge: Hosting,
    settings: Settings,
    names: Sequence[str],
    approvers: Sequence[str],
    progress: Progress = quietly,
    *,
    gateway: bool = False,
    machine: User | None = None,
) -> DraftPolicy:
    """Each name is a login, or `slug=login`. With a `machine` account, none is adopted."""
    # An org's owner learns only from the org who is a site admin, and who is private.
    listed = forge.org_accounts(settings.org, progress) if forge.hides_accounts else ()
    known = {account.user.login.lower(): account.user for account in listed}
    accounts = _accounts(forge, known, names, approvers)
    users = list(accounts.values())
    held = forge.holdings(settings.org, users, lambda r: _reserved(r, settings, accounts), progress)
    files: dict[str, object] = {}
    for (slug, user), found in zip(accounts.items(), held, strict=True):
        grants = {
            f"forge.{level}": [repo for repo, has in found.grants.items() if has == level]
            for level in ("read", "write")
        }
        entries = [{name: {"repos": names}} for name, names in grants.items() if names]
        fields = {"name": user.login, "role": "imported", "capabilities": entries}
        files[personnel_path(slug)] = fields
    office: dict[str, object] = {
        "version": 1,
        "org": settings.org,
        "policy_repo": settings.repo.partition("/")[2],
        "forge_url": settings.forge_url,
        "office_url": settings.public_url,
        "approvers": list(approvers),
        "repos": sorted({repo for found in held for repo in found.grants}, key=str.lower),
    }
    if gateway or machine:
        office["forge_access"] = "gateway"
    if not machine:
        office["adopt"] = {slug: user.login for slug, user in accounts.items()}
    texts = {p: schema_hint(p) + _yaml(f) for p, f in {OFFICE_FILE: office, **files}.items()}
    losses: list[str] = []
    for (slug, user), found in zip(accounts.items(), held, strict=True):
        if machine:
            losses += _beside_machine(slug, user, found, machine, forge.removes_grants)
            continue
        losses += found.losses
        if gateway:
            losses.append(
                f"every access token and SSH key of {user.login} is deleted, now and later, so "
                "whatever uses one must go through policybot instead"
            )
    return DraftPolicy(texts, losses)


def _beside_machine(
    slug: str, user: User, found: Imported, machine: User, removes_grants: bool
) -> Iterator[str]:
    """The notes on importing an account into an office whose agents share the machine account.

    Without `removes_grants` the account loses nothing, and `found.losses` are what the agent will
    lack.
    """
    if user.id != machine.id:
        yield (
            f"{user.login} keeps all its access until a person removes it: policybot never changes "
            f"that account, and the agent {slug} works as {machine.login}"
        )
    elif removes_grants:
        yield from found.losses
        yield f"{user.login} is the machine account, so also gets every other agent's grants"
        return
    if not removes_grants:
        yield from found.losses
    if "write" in found.grants.values():
        yield f"the agent {slug} pushes only its own branches, and neither approves nor merges"
    if found.teams:
        yield f"the agent {slug} gets nothing of what the teams ({listing(found.teams)}) give"


def slug_for(login: str) -> str:
    """It may be no valid slug, as when the login starts with a digit."""
    plain = re.sub(r"[^a-z0-9]+", "-", login.lower().removeprefix(ACCOUNT_PREFIX))
    return plain[:MAX_SLUG_LENGTH].strip("-")


def obstacle(user: User, approvers: Sequence[str]) -> str | None:
    if user.admin or user.login.lower() in map(str.lower, approvers):
        return f"{user.login} is a site admin or an approver, so cannot be an agent"
    return None


def _accounts(
    forge: Hosting, known: Mapping[str, User], names: Sequence[str], approvers: Sequence[str]
) -> dict[str, User]:
    accounts: dict[str, User] = {}
    for name in names:
        slug, _, login = name.rpartition("=")
        user = (known.get(login.lower()) or forge.user(login)) if login else None
        if user is None:
            hidden = or_hidden(forge.me) * forge.hides_accounts
            raise BotError(f"there is no account {show(login)} on the forge{hidden}")
        if why := obstacle(user, approvers):
            raise BotError(forge.wording.rephrased(why))
        slug = slug or slug_for(user.login)
        if not is_slug(slug) or slug in accounts or user in accounts.values():
            raise BotError(
                f"name {user.login} once, as SLUG={user.login}, with a slug of its own: {SLUG_RULE}"
            )
        accounts[slug] = user
    return accounts


def _reserved(repo: Repo, settings: Settings, slugs: Iterable[str]) -> bool:
    use = reserved_for(repo.name, settings.repo.partition("/")[2])
    return (use is not None and use.agent in (None, *slugs)) or nonce_of(repo) is not None


def _yaml(fields: object) -> str:
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, default_flow_style=False)
