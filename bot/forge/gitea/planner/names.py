"""Which account and which repo a name in the policy stands for. Pure."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

from bot.forge.gitea.planner.state import AgentAccount
from bot.forge.records import (
    AccountRecord,
    Bound,
    StoredRecords,
    T,
    is_bound,
    is_human,
    nonce_of,
    still_there,
)
from bot.forge.values import Repo, User
from bot.forge.wanted import AgentAccess, Scope, Wanted


@dataclass(frozen=True)
class Lookup(Generic[T]):
    by_id: Callable[[int], T | None]
    by_name: Callable[[str], T | None]


def accounts(
    agents: Iterable[str],
    wanted: Wanted,
    accesses: Mapping[str, AgentAccess],
    stored: StoredRecords,
    users: Lookup[User],
    me: User,
) -> list[AgentAccount]:
    """An account for each active agent, and each account that one of `agents` has left."""
    office, visited = wanted.office, set(agents)
    records = {record.login: record for record in stored.accounts}
    human = partial(is_human, office=office, me=me, bindings=stored.bindings)
    held = [
        _account(agent, access, records.get(access.login), users, human)
        for agent, access in accesses.items()
    ]
    ids = {account.user.id for account in held if account.user}
    held += left_accounts(visited, held, stored, users, human)
    # An adopted account is locked even if its agent was never active.
    for agent, login in office.adopt.items():
        idle = agent in visited and agent in wanted.policy.agents and agent not in accesses
        user = users.by_name(login.lower()) if idle and login.lower() not in records else None
        if user is None or user.id in ids or user.admin or human(user):
            continue
        if not any(is_bound(user, record.login, record.bound) for record in stored.accounts):
            held.append(AgentAccount(AccountRecord(login.lower(), agent), user, None))
    return held


def left_accounts(
    agents: Collection[str],
    held: Sequence[AgentAccount],
    stored: StoredRecords,
    users: Lookup[User],
    human: Callable[[User], bool],
) -> list[AgentAccount]:
    """Those on record for `agents` that are not among the `held`."""
    logins = {account.record.login for account in held}
    ids = {account.user.id for account in held if account.user}
    records = (r for r in stored.accounts if r.agent in agents and r.login not in logins)
    found = ((record, _recorded(record, users)) for record in records)
    return [AgentAccount(r, u, None) for r, u in found if u and u.id not in ids and not human(u)]


def _recorded(record: AccountRecord, users: Lookup[User]) -> User | None:
    if record.user_id is not None:
        return still_there(record.login, record.bound, users.by_id)
    holder = users.by_name(record.login)
    return holder if holder and record.nonce and nonce_of(holder) == record.nonce else None


def _account(
    agent: str,
    access: AgentAccess,
    known: AccountRecord | None,
    users: Lookup[User],
    human: Callable[[User], bool],
) -> AgentAccount:
    record = known._replace(agent=agent) if known else AccountRecord(access.login, agent)
    user = _recorded(record, users) if known else None
    if user is None:
        holder = users.by_name(access.login)
        if not access.adopted:
            taken = (
                f"the account {access.login} exists and policybot did not create it; "
                "rename it, or name it under `adopt` in office.yaml"
            )
            if holder and nonce_of(holder):
                taken += "; if this office made it, `policybot trust` binds it"
            return AgentAccount(record, None, access, taken if holder else None)
        if holder is None:
            return AgentAccount(
                record, None, access, f"the adopted account {access.login} does not exist"
            )
        if record.user_id is not None or record.created is not None:
            replaced = (
                f"{access.login} is not the account that was adopted; `policybot trust` binds it"
            )
            return AgentAccount(record, None, access, replaced)
        user = holder
    if user.admin or human(user):
        barred = (
            f"{user.login} is a site admin, an approver, a lead, an owner or the bot, "
            "so cannot be an agent"
        )
        # An account that was an agent's before it became an admin is still taken away from.
        ours = user.id == record.user_id and not human(user)
        return AgentAccount(record, user if ours else None, access, barred)
    return AgentAccount(record, user, access)


def listed_repo(
    name: str, org: str, stored: StoredRecords, repos: Lookup[Repo], reserved: Mapping[str, Bound]
) -> tuple[Repo | None, str | None]:
    """The repo behind a name in `repos`, and any obstacle to granting on it."""
    bound = stored.bindings.get(("repo", name), Bound())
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
    name: str, org: str, stored: StoredRecords, repos: Lookup[Repo]
) -> tuple[Repo | None, str | None]:
    """A vault or the mail repo. With neither a repo nor an obstacle, it is to be created."""
    bound = stored.bindings.get(("own", name), Bound())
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


def with_successors(scope: Scope, wanted: Wanted, stored: StoredRecords) -> Scope:
    """An account may have gone to another agent, and a repo to another name. Both then stay."""
    adopters = {login.lower(): agent for agent, login in wanted.office.adopt.items()}
    visited = scope.all_agents
    successors = {adopters.get(r.login, r.agent) for r in stored.accounts if r.agent in visited}
    listed = {name.lower() for name in wanted.office.repos}
    accesses = wanted.access_by_agent({agent for repo, agent in scope.grants if repo not in listed})
    kept = frozenset((repo, agent) for agent, access in accesses.items() for repo in access.grants)
    return scope | Scope(frozenset(successors - visited), kept)
