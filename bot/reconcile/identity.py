"""Which account and which repo a name in the policy stands for. Pure.

Names change hands, so each is bound to the forge's id when first seen and held by id after that.
What the bot creates carries a nonce that it recorded first, so it is recognised after a crash.
Ids change hands too, when the forge is restored from a backup, so an id alone proves nothing.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from bot.forge.types import Repo, User
from bot.reconcile.state import AccountRecord, Bound, Memory, Seat
from bot.reconcile.wanted import Post, Wanted
from policy_schema import Office

T = TypeVar("T", User, Repo)

_MAIL_DOMAIN = "policybot.invalid"


@dataclass(frozen=True)
class Directory(Generic[T]):
    by_id: Callable[[int], T | None]
    by_name: Callable[[str], T | None]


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


def is_human(user: User, office: Office, me: User) -> bool:
    named = {login.lower() for login in (*office.approvers, *office.leads)}
    return user.id == me.id or user.login.lower() in named


def seats(
    agents: Iterable[str],
    wanted: Wanted,
    posts: Mapping[str, Post],
    memory: Memory,
    users: Directory[User],
    me: User,
) -> list[Seat]:
    """A seat for each post, and one for each account that one of `agents` has left."""
    office, visited = wanted.office, set(agents)
    records = {record.login: record for record in memory.accounts}
    held = [
        _seat(agent, post, records.get(post.login), users, office, me)
        for agent, post in posts.items()
    ]
    logins = {seat.record.login for seat in held}
    ids = {seat.user.id for seat in held if seat.user}
    for record in memory.accounts:
        if record.agent in visited and record.login not in logins:
            user = _recorded(record, users)
            if user and user.id not in ids and not is_human(user, office, me):
                held.append(Seat(record, user, None))
    # An adopted account is locked even if its agent was never active.
    for agent, login in office.adopt.items():
        idle = agent in visited and agent in wanted.policy.agents and agent not in posts
        user = users.by_name(login.lower()) if idle and login.lower() not in records else None
        if user is None or user.id in ids or user.admin or is_human(user, office, me):
            continue
        if not any(is_bound(user, record.login, record.bound) for record in memory.accounts):
            held.append(Seat(AccountRecord(login.lower(), agent), user, None))
    return held


def _recorded(record: AccountRecord, users: Directory[User]) -> User | None:
    if record.user_id is not None:
        return still_there(record.login, record.bound, users.by_id)
    holder = users.by_name(record.login)
    return holder if holder and record.nonce and nonce_of(holder) == record.nonce else None


def _seat(
    agent: str,
    post: Post,
    known: AccountRecord | None,
    users: Directory[User],
    office: Office,
    me: User,
) -> Seat:
    record = known._replace(agent=agent) if known else AccountRecord(post.login, agent)
    user = _recorded(record, users) if known else None
    if user is None:
        holder = users.by_name(post.login)
        if not post.adopted:
            taken = (
                f"the account {post.login} exists and policybot did not create it; "
                "rename it, or name it under `adopt` in office.yaml"
            )
            if holder and nonce_of(holder):
                taken += "; if this office made it, `policybot trust` binds it"
            return Seat(record, None, post, taken if holder else None)
        if holder is None:
            return Seat(record, None, post, f"the adopted account {post.login} does not exist")
        if record.user_id is not None or record.created is not None:
            replaced = (
                f"{post.login} is not the account that was adopted; `policybot trust` binds it"
            )
            return Seat(record, None, post, replaced)
        user = holder
    if user.admin or is_human(user, office, me):
        barred = (
            f"{user.login} is a site admin, an approver, a lead or the bot, so cannot be an agent"
        )
        # An account that was an agent's before it became an admin is still taken away from.
        ours = user.id == record.user_id and not is_human(user, office, me)
        return Seat(record, user if ours else None, post, barred)
    return Seat(record, user, post)


def listed_repo(
    name: str, org: str, memory: Memory, repos: Directory[Repo], reserved: Mapping[str, Bound]
) -> tuple[Repo | None, str | None]:
    """The repo behind a name in `repos`, and any obstacle to granting on it."""
    bound = memory.bindings.get(("repo", name), Bound())
    known = bound.forge_id is not None
    repo = still_there(name, bound, repos.by_id) if known else repos.by_name(name)
    if repo is None:
        if known and repos.by_name(name):
            return None, f"{name} was deleted and made again; `policybot trust` binds the new repo"
        return None, f"there is no repo {org}/{name}"
    if any(is_bound(repo, *own) for own in reserved.items()):
        return None, f"{name} is the policy repo, the mail repo or a vault under another name"
    return repo, _moved(name, org, repo)


def own_repo(
    name: str, org: str, memory: Memory, repos: Directory[Repo]
) -> tuple[Repo | None, str | None]:
    """A vault or the mail repo. With neither a repo nor an obstacle, it is to be created."""
    bound = memory.bindings.get(("own", name), Bound())
    if repo := still_there(name, bound, repos.by_id):
        return repo, _moved(name, org, repo)
    holder = repos.by_name(name)
    if holder is None or (
        bound.nonce and bound.forge_id is None and nonce_of(holder) == bound.nonce
    ):
        return holder, None
    if nonce_of(holder):
        return None, f"{name} is not the repo on record; `policybot trust` binds it"
    return None, f"the repo {name} exists and policybot did not create it; rename it"


def _moved(name: str, org: str, repo: Repo) -> str | None:
    if repo.owner.lower() == org.lower():
        return None
    return f"{name} was transferred to {repo.full_name}, outside {org}"
