"""Who holds which power, from which line, and on whose approval."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bot.clock import stamp
from bot.context import Bot
from bot.errors import BotError
from bot.last_use import LastUse, read_within
from bot.store import (
    Session,
    steps,
    uses,
)
from bot.store.current import InForce
from bot.store.requests import open_windows, powers_of
from bot.store.steps import policy_after
from policy_schema import CATALOG, Office, Power, read_entry
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.mcp import CLIENT_PREFIX, MCP_USE, listed_targets, listed_tools
from policy_schema.catalog.powers import covers, effective, holds, is_glob, minimal
from policy_schema.diff.owners import Ownership, owned
from policy_schema.model.layout import vault_name
from policy_schema.model.policy import source_of
from policy_schema.model.problems import listing, show
from policy_schema.model.suggest import Speller
from policy_schema.read.definitions import vocabulary


@dataclass(frozen=True)
class Holding:
    agent: str
    capability: str
    target: str
    file: str | None = None
    line: int | None = None
    # The commit and pull request that approved it.
    commit: str | None = None
    pull: int | None = None
    proposed_by: str | None = None
    approved_by: str | None = None
    reviewed_by: tuple[str, ...] = ()
    approved_at: str | None = None
    # For a power from a window.
    until: str | None = None
    # For a power that reached main before its approval: the pull request ("#12") or the commit
    # that brought it. `proposed_by` is then that pull request's proposer, or None for a push.
    waited_since: str | None = None
    # For a power that comes through a role or a group: "role engineer, group payments".
    via: str | None = None
    # None if no use is on record, which is not to say that there was none: see `unused`.
    last_used: str | None = None
    # For write, review or issues on a repo: when the repo was last used at all, if only fetched.
    last_read: str | None = None


@dataclass(frozen=True)
class Answer:
    holders: list[Holding]
    # Of the repo or the group's repos that were asked about, those that have owners.
    owners: dict[str, Ownership]

    def as_json(self) -> dict[str, Any]:
        return {
            "holders": [vars(held) for held in self.holders],
            "owners": [
                {"repo": repo, "people": sorted(o.people), "max_window_hours": o.max_window_hours}
                for repo, o in self.owners.items()
            ],
        }


def who_can(bot: Bot, what: str, revision: str | None = None) -> list[Holding]:
    return answer(bot, what, revision).holders


def answer(bot: Bot, what: str, revision: str | None = None) -> Answer:
    """`what` is a capability, a repo, a group, a role, or an MCP server or tool.

    It is the first of those if it is several. `group:NAME`, `role:NAME` and `mcp:NAME` leave no
    doubt.
    """
    in_force = bot.in_force() if revision is None else _as_of(bot, revision)
    office = in_force.office
    agents: Iterable[str] = in_force.policy.agents
    repo = what.lower().removeprefix(f"{office.org.lower()}/")
    vaults = {vault_name(agent): agent for agent in agents}
    repos: set[str] = set()
    matches: Callable[[Power], bool] = partial(_is_on, repos)
    if what in CATALOG and what not in office.custom_capabilities:
        matches = partial(_is_or_includes, what)
    elif what in office.custom_capabilities:
        bundle, _ = read_entry(what, office)
        agents = [a for a in agents if all(holds(in_force.powers(a), power) for power in bundle)]
        matches = partial(_gives_any, bundle)
    elif repo in map(str.lower, office.repos):
        repos.add(repo)
    elif repo in vaults:
        agents, matches = [vaults[repo]], lambda power: power.capability == "vault.write"
    elif (group := what.removeprefix("group:")) in office.repo_groups:
        repos.update(map(str.lower, office.repo_groups[group]))
    elif (role := what.removeprefix("role:")) in office.roles:
        agents = [a for a, personnel in in_force.policy.agents.items() if personnel.extends == role]
        matches = partial(_gives_any, vocabulary(office).roles[role].powers)
    elif (tools := _tools_named(office, what.removeprefix("mcp:"))) is not None:
        matches = partial(_gives_any, [Power(MCP_USE, tool) for tool in tools])
    else:
        raise _unknown(what, office)
    with bot.store.begin() as session:
        holders = [
            held for agent in sorted(agents) for held in holdings(session, in_force, agent, matches)
        ]
    owners = {name: ownership for name, ownership in owned(office).items() if name in repos}
    return Answer(holders, {r: owners[r.lower()] for r in office.repos if r.lower() in owners})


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


def _unknown(what: str, office: Office) -> BotError:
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
        f"{show(what)} is neither a capability nor {listing(kinds, 'or')} in office.yaml{hint}"
    )


def holdings(
    session: Session,
    in_force: InForce,
    agent: str,
    matches: Callable[[Power], bool] = lambda _: True,
) -> list[Holding]:
    powers = sorted(filter(matches, minimal(in_force.powers(agent))))
    if not powers:
        return []
    personnel = in_force.policy.agents[agent]
    standing = effective(personnel, in_force.office)
    origins = steps.origins(session, agent, in_force.step)
    windows = open_windows(session, agent) if agent in in_force.windows else ()
    used, found = LastUse(uses.of_agent(session, agent)), []
    for power in powers:
        held = Holding(agent, *power, last_used=stamp(used.of(power)))
        if read := read_within(power):
            held = replace(held, last_read=stamp(used.of(read)))
        if holds(standing, power):
            # A power that was narrowed since stands on the approval of the wider one.
            origin, step = next(
                ((o, s) for o, s in origins if covers(Power(o.capability, o.target), power)),
                (None, None),
            )
            source = source_of(in_force.policy, agent, power)
            held = replace(held, file=source.file, line=source.line, via=source.via or None)
            if step:
                held = replace(
                    held,
                    commit=step.commit,
                    pull=step.pull,
                    proposed_by=step.proposer,
                    approved_by=step.merged_by,
                    reviewed_by=tuple(step.reviewers),
                    approved_at=stamp(step.at),
                )
            if origin and origin.waited_since:
                since = steps.get(session, origin.waited_since)
                held = replace(held, proposed_by=since.proposer, waited_since=since.name)
        elif giving := [w for w in windows if holds(powers_of(w), power)]:
            window = giving[-1]
            held = replace(
                held,
                proposed_by=agent,
                approved_by=window.decided_by,
                approved_at=stamp(window.decided_at),
                until=stamp(window.ends_at),
            )
        found.append(held)
    return found


def _as_of(bot: Bot, revision: str) -> InForce:
    """The policy that was in force once `revision` had been judged; no windows or suspensions."""
    in_force = bot.in_force()
    named = revision.replace("HEAD", in_force.commit, 1)
    tip = bot.mirror.resolve(f"refs/heads/{in_force.policy_repo.branch}")
    # The mirror is behind if another replica judged the latest commit.
    if not (tip and bot.mirror.contains(tip, in_force.commit) and bot.mirror.resolve(named)):
        bot.mirror.fetch_branch(in_force.policy_repo.branch)
    commit = bot.mirror.resolve(named) or named
    with bot.store.begin() as session:
        judged = steps.newest_first(session)
        step = next((s for s in judged if len(commit) >= 7 and s.commit.startswith(commit)), None)
        if (
            step is None
            and bot.mirror.resolve(commit)
            and bot.mirror.contains(in_force.commit, commit)
        ):
            step = next((s for s in judged if bot.mirror.contains(commit, s.commit)), None)
        if step is None:
            raise BotError(
                f"{show(revision)} is no commit of {in_force.policy_repo.branch} "
                "that policybot has judged"
            )
        return InForce(
            policy_after(step), step=step.id, commit=step.commit, policy_repo=in_force.policy_repo
        )
