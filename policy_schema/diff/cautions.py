"""Warnings: what a change newly allows beyond what its capabilities say.

An agent's warnings are worked out before and after the change, and only the new ones are kept.
Those about one capability are in the catalog, and those about a combination are here. A warning
that is the same for every agent with a capability is called standing, and a review folds it away.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from policy_schema.catalog import CATALOG
from policy_schema.catalog.commands import INTERPRETER_CAVEAT
from policy_schema.catalog.globs import glob_in
from policy_schema.catalog.mcp import MCP_USE
from policy_schema.catalog.powers import (
    KINDS_OF_AGENT,
    beyond,
    by_capability,
    forge_grants,
    has,
    meet,
    runs_commands,
    targets,
)
from policy_schema.catalog.wording import GATEWAY_CATALOG, catalog_for, sentence
from policy_schema.diff.agent_state import AgentState, active_powers
from policy_schema.diff.changes import Remark
from policy_schema.diff.forge_access import (
    FORGE_TOKEN,
    GIT_TOKEN,
    WayToForge,
    reach_warnings,
    way_to_forge,
)
from policy_schema.diff.mail_warnings import MailWarnings
from policy_schema.diff.mcp_servers import server_warnings
from policy_schema.diff.risk import adds_to_leak, can_leak
from policy_schema.model.models import Office
from policy_schema.model.policy import Policy, Power, Windows
from policy_schema.model.problems import listing

_LEAK = "It can read private code and send data out."
_DOWNLOADERS = "curl and wget become usable, for uploads too."
_STANDING = frozenset(
    {_DOWNLOADERS, FORGE_TOKEN, GIT_TOKEN, INTERPRETER_CAVEAT}.union(
        *(each.caveats for each in (*CATALOG.values(), *GATEWAY_CATALOG.values()))
    )
)


def is_standing(warning: str) -> bool:
    """Whether this text is a standing caveat. Any other is particular to its change."""
    return warning in _STANDING


def warnings(
    before: Policy,
    after: Policy,
    sides: Mapping[str, tuple[AgentState, AgentState]],
    windows: Windows,
) -> tuple[Remark, ...]:
    """`sides` has the agents that a change may reach, as they were and as they become."""
    found, catalog = [], catalog_for(after.office.by_gateway)
    old_way, new_way = way_to_forge(before.office), way_to_forge(after.office)
    regains_token = old_way.by_gateway and not new_way.by_gateway

    def new_to(old: AgentState, new: AgentState) -> list[str]:
        known = _warnings_of(old, old_way)
        texts = [text for text in _warnings_of(new, new_way) if text not in known]
        if regains_token:
            texts += [text for name in by_capability(new.powers) for text in catalog[name].stakes]
        return texts

    for slug, (old, new) in sides.items():
        gained = beyond(new.powers, old.powers)
        names = sorted(by_capability(gained))
        texts = new_to(old, new) + [text for name in names for text in catalog[name].stakes]
        if MCP_USE in names:
            texts += server_warnings(after.office, gained)
        if lent := windows.get(slug):
            was, now = AgentState.of(before, slug, lent), AgentState.of(after, slug, lent)
            added = new_to(was, now)
            if adds_to_leak(names) and can_leak(now.powers) and not can_leak(old.powers):
                added.insert(0, _LEAK)
            texts += [f"With its open windows: {text}" for text in added if text not in texts]
            texts += _left_to_a_window(
                after.office, slug, meet(lent, meet(old.powers, now.powers)), new.powers
            )
        found += [Remark(slug, text) for text in dict.fromkeys(texts)]
    found += _under_colleagues(before, after, sides)
    return (*found, *MailWarnings(before, after).warnings(sides))


def _under_colleagues(before: Policy, after: Policy, changed: Collection[str]) -> Iterator[Remark]:
    """Globs under a colleague's prefix, where the glob or the colleague is new."""
    if not after.office.by_gateway:
        return
    hired = after.agents.keys() - before.agents.keys()
    for slug in after.agents if hired else changed:
        prefixes = _globs_by_prefix(active_powers(after, slug))
        for colleague in prefixes:
            if colleague == slug or colleague not in after.agents:
                continue
            was_said = before.office.by_gateway and colleague not in hired
            known = (
                _globs_by_prefix(active_powers(before, slug)).get(colleague, ()) if was_said else ()
            )
            if globs := [glob for glob in prefixes[colleague] if glob not in known]:
                text = f"it can create a branch whose name passes for {colleague}'s"
                yield Remark(slug, f"With {listing(globs)} {text}.")


@lru_cache(maxsize=KINDS_OF_AGENT)
def _globs_by_prefix(powers: frozenset[Power]) -> Mapping[str, list[str]]:
    found: dict[str, list[str]] = {}
    for glob in sorted({glob_in(on) for name, on in powers if name == "forge.write"} - {""}):
        found.setdefault(glob.partition("/")[0].lower(), []).append(glob)
    return found


def _left_to_a_window(
    office: Office, slug: str, lent: frozenset[Power], standing: frozenset[Power]
) -> Iterator[str]:
    """`lent` are the powers that the agent had anyway and that a window gives too."""
    for name, named in by_capability(beyond(lent, standing)).items():
        yield f"Until an open window ends, it can still {sentence(office, name, named, slug)}."


def _warnings_of(agent: AgentState, way: WayToForge) -> Collection[str]:
    accepts_edits = bool(agent.active and agent.active.run.mode == "acceptEdits")
    return _unique_warnings(agent.powers, way, accepts_edits)


@lru_cache(maxsize=KINDS_OF_AGENT)
def _unique_warnings(
    powers: frozenset[Power], way: WayToForge, accepts_edits: bool
) -> Collection[str]:
    return dict.fromkeys(_warnings(powers, way, accepts_edits))


def _warnings(powers: frozenset[Power], way: WayToForge, accepts_edits: bool) -> Iterator[str]:
    if can_leak(powers):
        yield _LEAK
    if has(powers, "net.egress"):
        if runs_commands(powers):
            yield _DOWNLOADERS
    elif {command.split(" ")[0] for command in targets(powers, "shell")} & {"curl", "wget"}:
        yield "curl and wget stay denied without net.egress, whatever its shell profile lists."
    if runs_commands(powers) and not way.sandbox:
        yield "The sandbox is off, so no limit on paths or hosts holds for its commands."
    if (grants := forge_grants(powers)) and not has(powers, "vault.write"):
        if way.sandbox:
            yield "Without vault.write its vault is read-only, so it cannot clone a repo into it."
        elif "write" in grants.values():
            yield "It lacks vault.write, but with the sandbox off git can still change its vault."
    if accepts_edits:
        yield "Mode acceptEdits allows file-changing commands that no capability lists."
    for name, named in by_capability(powers).items():
        yield from _about(name, named, way.by_gateway)
    yield from reach_warnings(powers, way)


@lru_cache(maxsize=KINDS_OF_AGENT)
def _about(name: str, named: tuple[str, ...], by_gateway: bool) -> Collection[str]:
    capability = catalog_for(by_gateway)[name]
    return dict.fromkeys(text for target in named for text in capability.warnings(target))
