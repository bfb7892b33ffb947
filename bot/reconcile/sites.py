"""Which repos a survey visits, and what each of them is to the policy."""

from collections.abc import Iterable
from dataclasses import replace

from bot.forge import ForgeError
from bot.reconcile import identity
from bot.reconcile.org import Org
from bot.reconcile.parallel import each
from bot.reconcile.state import Bound, Finding, Memory, Site
from bot.reconcile.wanted import Scope
from policy_schema import Office
from policy_schema.layout import VAULT_PREFIX, vault_name


def find_sites(
    org: Org, office: Office, memory: Memory, policy: Bound, scope: Scope, housed: Iterable[str]
) -> tuple[list[Site], list[Finding]]:
    """The repos that `scope` covers, with the vaults of `housed`, and the lookups that failed."""
    bindings, failures = memory.bindings, []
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

    def locate(key: tuple[str, str]) -> Site | None:
        kind, name = key
        try:
            if kind == "policy":
                return Site(name, "policy", identity.still_there(name, policy, org.repos.by_id))
            if kind == "vault":
                repo, obstacle = identity.own_repo(name, org.name, memory, org.repos)
                owner = None if scope.everything else frozenset([name[len(VAULT_PREFIX) :]])
                return Site(name, "vault", repo, owner, obstacle)
            repo, obstacle = identity.listed_repo(name, org.name, memory, org.repos, own)
            agents = None if scope.everything else frozenset(pairs.get(name, ()))
            return Site(name, "listed", repo, agents, obstacle)
        except ForgeError as error:
            failures.append(Finding("failed", f"{name}: {error}", name))
            return None

    # A repo stays with the listed name that it is bound to, whatever it is called now.
    ranked = sorted(names, key=lambda n: (n not in listed, ("repo", n) not in bindings, n))
    keys = [("listed", name) for name in ranked]
    keys += [("vault", vault_name(agent)) for agent in sorted(housed)]
    keys += [("policy", office.policy_repo.lower())] if scope.office else []
    located = each(locate, keys)
    sites = _once_each(site for site in located if site)
    if None in located:
        # A repo that could not be told apart must not be taken for one that grants nothing.
        reserved = {bound.forge_id for bound in (policy, *bindings.values())}
        known = {name for _, name in keys}
        reserved |= {repo.id for repo in org.all_repos if repo.name.lower() in known}
    else:
        reserved = set()
    seen = reserved | {site.repo.id for site in sites if site.repo}
    others = [Site(r.name.lower(), "other", r) for r in org.all_repos if r.id not in seen]
    return sites + others, failures


def _once_each(located: Iterable[Site]) -> list[Site]:
    """After a rename two names can stand for one repo. The first keeps it, and all their agents."""
    sites, first = list(located), dict[int, int]()
    for place, site in enumerate(sites):
        if site.repo and (at := first.setdefault(site.repo.id, place)) != place:
            twin = sites[at]
            obstacle = f"{site.name} and {twin.name} are the same repo"
            sites[place] = replace(site, repo=None, obstacle=obstacle)
            if twin.agents is not None and site.agents is not None:
                sites[at] = replace(twin, agents=twin.agents | site.agents)
    return sites
