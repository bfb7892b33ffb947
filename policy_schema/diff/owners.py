"""Who owns which repo, and whose review a change needs for that."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import forge_grants
from policy_schema.diff.changes import Diff
from policy_schema.model.models import Office
from policy_schema.model.policy import Policy
from policy_schema.read.definitions import vocabulary


class Ownership(NamedTuple):
    # Logins in lower case, sorted. Any one of them suffices.
    people: tuple[str, ...]
    max_window_hours: float | None


class OwnersReview(NamedTuple):
    """One of these people must approve, for these repos."""

    people: tuple[str, ...]
    repos: tuple[str, ...]


@lru_cache(maxsize=16)
def owned(office: Office) -> Mapping[str, Ownership]:
    """By the repo's name in lower case. Several entries pool their people and the shortest limit.

    A repo that left `repos` without an approval keeps its owners, for the day that it comes back.
    """
    found: dict[str, Ownership] = {}
    for entry in office.owners:
        grouped = (repo for name in entry.groups for repo in office.repo_groups.get(name, ()))
        for repo in map(str.lower, (*entry.repos, *grouped)):
            people, hours = found.get(repo, ((), None))
            found[repo] = Ownership(
                tuple(sorted({*people, *map(str.lower, entry.people)})),
                min(filter(None, (hours, entry.max_window_hours)), default=None),
            )
    return found


def all_owners(office: Office) -> tuple[str, ...]:
    return tuple(sorted({login for each in owned(office).values() for login in each.people}))


def reviews_needed(in_force: Policy, effect: Diff) -> tuple[OwnersReview, ...]:
    """An agent that gets another account or a forge token has its repos there, so that counts."""
    owners = owned(in_force.office)
    repos: set[str] = set()
    for change in effect.changes if owners else ():
        if change.direction == "narrows":
            continue
        if change.capability == "account":
            repos.update(forge_grants(in_force.agents[change.agent].powers))
        elif change.capability == "forge_access":
            repos.update(change.targets)
        elif change.capability in CATALOG and CATALOG[change.capability].grant:
            repos.update(map(repo_in, change.targets))
    asked: dict[tuple[str, ...], list[str]] = {}
    for folded, repo in sorted({repo.lower(): repo for repo in sorted(repos)}.items()):
        if folded in owners:
            asked.setdefault(owners[folded].people, []).append(repo)
    return tuple(OwnersReview(people, tuple(names)) for people, names in asked.items())


def repos_through(office: Office, changed: Diff) -> set[str]:
    """The repos of those roles, groups and bundles of `office` that `changed` widens."""
    names, found = vocabulary(office), set[str]()
    for change in changed.office_changes:
        section, _, name = change.field.partition(".")
        if change.direction == "narrows":
            continue
        if section == "repo_groups":
            found.update(names.groups.get(name, ()))
        elif section == "roles" and name in names.roles:
            found.update(forge_grants(names.roles[name].powers))
        elif section == "custom_capabilities":
            found.update(forge_grants(frozenset(names.bundles.get(name, ()))))
    return set(map(str.lower, found))
