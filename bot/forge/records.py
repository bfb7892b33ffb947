"""What the bot has stored about the forge, and how it tells that a thing is still the same one.

Names change hands, so each is bound to the forge's id when first seen and held by id after that.
What the bot creates carries a nonce that it recorded first, so it is recognised after a crash.
Ids change hands too, when the forge is restored from a backup, so an id alone proves nothing.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeVar

from bot.forge.values import Repo, User
from policy_schema import Office
from policy_schema.diff.owners import all_owners


class Bound(NamedTuple):
    """An id on the forge, and what tells its holder from a later one."""

    forge_id: int | None = None
    nonce: str | None = None
    created: int | None = None
    existed_by: int | None = None


class AccountRecord(NamedTuple):
    login: str
    agent: str
    user_id: int | None = None
    nonce: str | None = None
    confined: bool = False
    locked: bool = False
    created: int | None = None
    existed_by: int | None = None

    @property
    def bound(self) -> Bound:
        return Bound(self.user_id, self.nonce, self.created, self.existed_by)


StandIns = Mapping[str, list[str]]
"""By team: the members who are listed in its place while it holds an agent."""


class RuleRecord(NamedTuple):
    """What is the bot's in a rule."""

    allowlists: frozenset[str] = frozenset()
    made: bool = False
    # By the name of an allowlist that is the owners'.
    stand_ins: Mapping[str, StandIns] = {}
    created: int | None = None


@dataclass(frozen=True)
class StoredRecords:
    accounts: tuple[AccountRecord, ...] = ()
    # By (kind, name).
    bindings: Mapping[tuple[str, str], Bound] = field(default_factory=dict)
    # By repo id, then rule name.
    rules: Mapping[int, Mapping[str, RuleRecord]] = field(default_factory=dict)
    masked: Mapping[tuple[int, str], str] = field(default_factory=dict)
    # The ids of the repos in which the bot made tag rules.
    tagged: frozenset[int] = frozenset()
    policy_repo: Bound = field(default_factory=Bound)
    # The branch of the policy repo that holds the policy.
    branch: str = "main"
    # By repo id: a digest of the vault when its files were last found right, and that time.
    vault_checks: Mapping[int, tuple[str, datetime]] = field(default_factory=dict)
    salt: str = field(default="", repr=False)


# Kinds of binding: the account that all agents share, and one that has yet to lose its grants.
MACHINE, FORMER_MACHINE = "machine", "former machine"

T = TypeVar("T", User, Repo)
_MAIL_DOMAIN = "policybot.invalid"


def marked_email(login: str, nonce: str) -> str:
    return f"{login}.{nonce}@{_MAIL_DOMAIN}"


def marked_description(text: str, nonce: str) -> str:
    return f"{text} (policybot {nonce})"


def nonce_of(thing: User | Repo) -> str | None:
    if isinstance(thing, User):
        found = re.search(rf"\.([0-9a-f]{{16}})@{re.escape(_MAIL_DOMAIN)}$", thing.email)
    else:
        found = re.search(r"\(policybot ([0-9a-f]{16})\)$", thing.description)
    return found[1] if found else None


def is_bound(thing: User | Repo, name: str, bound: Bound) -> bool:
    """Whether this is what `name` was bound to, and not a later holder of its id."""
    if thing.id != bound.forge_id:
        return False
    if bound.nonce and nonce_of(thing) == bound.nonce:
        return True
    if bound.created is not None:
        return thing.created == bound.created
    # Its creation time has yet to be stored.
    called = thing.login if isinstance(thing, User) else thing.name
    return called.lower() == name.lower() or (
        thing.created is not None and thing.created <= (bound.existed_by or 0)
    )


def still_there(name: str, bound: Bound, by_id: Callable[[int], T | None]) -> T | None:
    found = None if bound.forge_id is None else by_id(bound.forge_id)
    return found if found and is_bound(found, name, bound) else None


def or_hidden(me: User) -> str:
    """Follows "has no account". Only a site admin can tell a private account from none."""
    if me.admin:
        return ""
    return (
        " that policybot can see (a private account is hidden from it: set its visibility to "
        "Limited)"
    )


def is_machine(user: User, bindings: Mapping[tuple[str, str], Bound]) -> bool:
    """Whether it is on record as the account that all agents share, or shared until lately."""
    return any(
        kind in (MACHINE, FORMER_MACHINE) and is_bound(user, login, bound)
        for (kind, login), bound in bindings.items()
    )


def owners_of(office: Office) -> frozenset[str]:
    return frozenset(map(str.lower, all_owners(office)))


def people_of(office: Office) -> frozenset[str]:
    """The approvers, leads and owners, in lower case. Each is held by id, as a `person`."""
    return owners_of(office).union(map(str.lower, (*office.approvers, *office.leads)))


def is_human(
    user: User, office: Office, me: User, bindings: Mapping[tuple[str, str], Bound] | None = None
) -> bool:
    """With `bindings`, also one who has been renamed since office.yaml named them."""
    named = people_of(office)
    if user.id == me.id or user.login.lower() in named:
        return True
    held = ((login, (bindings or {}).get(("person", login))) for login in named)
    return any(bound and is_bound(user, login, bound) for login, bound in held)
