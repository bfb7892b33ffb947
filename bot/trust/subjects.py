"""What a name stands for when someone asks who holds it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial

from bot.errors import BotError
from policy_schema import CATALOG, Office, Policy, Power, read_entry
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.mcp import CLIENT_PREFIX, MCP_USE, listed_targets, listed_tools
from policy_schema.catalog.powers import covers, holds, is_glob
from policy_schema.model.layout import vault_name
from policy_schema.model.policy import Personnel
from policy_schema.model.problems import listing, show
from policy_schema.model.suggest import Speller
from policy_schema.read.definitions import vocabulary


@dataclass(frozen=True)
class Subject:
    matches: Callable[[Power], bool] = lambda power: True
    # Whether an agent counts at all, given all that it holds.
    concerns: Callable[[Personnel, frozenset[Power]], bool] = lambda personnel, powers: True
    # In lower case, if it is a repo or a group.
    repos: Collection[str] = ()


def subject_of(what: str, policy: Policy) -> Subject | None:
    """`what` is a capability, a repo, a group, a role, or an MCP server or tool.

    It is the first of those if it is several. `group:NAME`, `role:NAME` and `mcp:NAME` leave no
    doubt.
    """
    office = policy.office
    repo = what.lower().removeprefix(f"{office.org.lower()}/")
    if what in office.custom_capabilities:
        bundle, _ = read_entry(what, office)
        return Subject(
            partial(_gives_any, bundle), lambda _, held: all(holds(held, p) for p in bundle)
        )
    if what in CATALOG:
        return Subject(partial(_is_or_includes, what))
    if repo in map(str.lower, office.repos):
        return Subject(partial(_is_on, {repo}), repos={repo})
    if repo in map(vault_name, policy.agents):
        return Subject(
            lambda power: power.capability == "vault.write",
            lambda personnel, _: vault_name(personnel.slug) == repo,
        )
    if (group := what.removeprefix("group:")) in office.repo_groups:
        repos = set(map(str.lower, office.repo_groups[group]))
        return Subject(partial(_is_on, repos), repos=repos)
    if (role := what.removeprefix("role:")) in office.roles:
        gives = partial(_gives_any, vocabulary(office).roles[role].powers)
        return Subject(gives, lambda personnel, _: personnel.extends == role)
    if (tools := _tools_named(office, what.removeprefix("mcp:"))) is not None:
        return Subject(partial(_gives_any, [Power(MCP_USE, tool) for tool in tools]))
    return None


def _tools_named(office: Office, name: str) -> list[str] | None:
    """A server's tools, or one tool as a file or an agent names it."""
    if name in office.mcp_servers:
        return [f"{name}/{tool}" for tool in office.mcp_servers[name].tools]
    target = listed_tools(office).get(name.removeprefix(CLIENT_PREFIX), name)
    return [target] if target in listed_targets(office) else None


def _is_or_includes(name: str, power: Power) -> bool:
    includes = power.capability in CATALOG[name].included_in and not is_glob(power)
    return includes or power.capability == name


def _is_on(repos: Collection[str], power: Power) -> bool:
    return bool(CATALOG[power.capability].grant) and repo_in(power.target).lower() in repos


def _gives_any(parts: Iterable[Power], power: Power) -> bool:
    return any(covers(power, part) for part in parts)


def unknown(what: str, office: Office, when: str = "") -> BotError:
    names = [*CATALOG, *office.custom_capabilities, *office.repos, *office.repo_groups]
    servers_and_tools = [*office.mcp_servers, *listed_tools(office).values()]
    names += [*office.roles, *servers_and_tools]
    if ":" in what:
        names = [f"group:{name}" for name in office.repo_groups]
        names += [f"role:{name}" for name in office.roles]
        names += [f"mcp:{name}" for name in servers_and_tools]
    hint = f"; did you mean {meant}?" if (meant := Speller(names).nearest(what)) else ""
    kinds = ["a repo", "a group", "a role", *["an MCP server or tool"] * bool(office.mcp_servers)]
    return BotError(
        f"{show(what)} is neither a capability nor {listing(kinds, 'or')} "
        f"in office.yaml{when}{hint}"
    )
