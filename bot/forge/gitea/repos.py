"""Which repos an observation visits, and what each of them is to the policy."""

from collections.abc import Iterable
from dataclasses import replace

from bot.forge.errors import ForgeError
from bot.forge.gitea.org import Org
from bot.forge.gitea.planner.names import listed_repo, own_repo
from bot.forge.gitea.planner.state import RepoState
from bot.forge.plans import Finding
from bot.forge.records import StoredRecords, still_there
from bot.forge.wanted import Scope
from bot.parallel import each
from policy_schema import Office
from policy_schema.model.layout import VAULT_PREFIX, vault_name


def find_repos(
    org: Org,
    office: Office,
    stored: StoredRecords,
    scope: Scope,
    housed: Iterable[str],
) -> tuple[list[RepoState], list[Finding]]:
    """The repos that `scope` covers, with the vaults of `housed`, and the lookups that failed."""
    bindings, policy, failures = stored.bindings, stored.policy_repo, []
    listed = {name.lower() for name in office.repos}
    pairs: dict[str, set[str]] = {}
    for name, agent in scope.grants:
        pairs.setdefault(name, set()).add(agent)
    names = set(pairs)
    if scope.everything:
        names |= listed | {name for kind, name in bindings if kind == "repo"}
    elif scope.office:
        names |= {name for name in listed if ("repo", name) not in bindings}
    own = {name: bound for (kind, name), bound in bindings.items() if kind == "own"}
    own[office.policy_repo] = policy

    def locate(key: tuple[str, str]) -> RepoState | None:
        kind, name = key
        try:
            if kind == "policy":
                return RepoState(name, "policy", still_there(name, policy, org.repos.by_id))
            if kind == "vault":
                repo, obstacle = own_repo(name, org.name, stored, org.repos)
                owner = None if scope.everything else frozenset([name[len(VAULT_PREFIX) :]])
                return RepoState(name, "vault", repo, owner, obstacle)
            repo, obstacle = listed_repo(name, org.name, stored, org.repos, own)
            agents = None if scope.everything else frozenset(pairs.get(name, ()))
            return RepoState(name, "listed", repo, agents, obstacle)
        except ForgeError as error:
            failures.append(Finding("failed", f"{name}: {error}", name))
            return None

    # A repo stays with the listed name that it is bound to, whatever it is called now.
    ranked = sorted(names, key=lambda n: (n not in listed, ("repo", n) not in bindings, n))
    keys = [("listed", name) for name in ranked]
    keys += [("vault", vault_name(agent)) for agent in sorted(housed)]
    keys += [("policy", office.policy_repo.lower())] if scope.office else []
    located = each(locate, keys)
    repos = _once_each(state for state in located if state)
    if None in located:
        # A repo that could not be told apart must not be taken for one that grants nothing.
        reserved = {bound.forge_id for bound in (policy, *bindings.values())}
        known = {name for _, name in keys}
        reserved |= {repo.id for repo in org.all_repos if repo.name.lower() in known}
    else:
        reserved = set()
    seen = reserved | {state.repo.id for state in repos if state.repo}
    others = [RepoState(r.name.lower(), "other", r) for r in org.all_repos if r.id not in seen]
    return repos + others, failures


def _once_each(located: Iterable[RepoState]) -> list[RepoState]:
    """After a rename two names can stand for one repo. The first keeps it, and all their agents."""
    repos, first = list(located), dict[int, int]()
    for place, state in enumerate(repos):
        if state.repo and (at := first.setdefault(state.repo.id, place)) != place:
            twin = repos[at]
            obstacle = f"{state.name} and {twin.name} are the same repo"
            repos[place] = replace(state, repo=None, obstacle=obstacle)
            if twin.agents is not None and state.agents is not None:
                repos[at] = replace(twin, agents=twin.agents | state.agents)
    return repos
