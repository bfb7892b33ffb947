"""Questions about sets of powers.

One power covers another when it gives all that the other gives. The catalog lists what could cover
a power, so a question costs a few set look-ups however many powers an agent holds.
Agents have most of their powers in common, so the latest answers are kept.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import itemgetter

from policy_schema.catalog import CATALOG, OFFICE_TOOLS, Access
from policy_schema.catalog.globs import glob_in, lowered, on_branches, repo_in
from policy_schema.catalog.mcp import MCP_USE, listed_targets, offered_name
from policy_schema.model.models import Office
from policy_schema.model.policy import Personnel, Power

# How many different sets of powers a cache keeps its answers for.
KINDS_OF_AGENT = 512
_INCLUDES = {
    name: [part.name for part in CATALOG.values() if name in part.included_in] for name in CATALOG
}


@lru_cache(maxsize=4096)
def folded(power: Power) -> Power:
    """The forge ignores the case of repo names."""
    is_repo = CATALOG[power.capability].grant
    return Power(power.capability, lowered(power.target)) if is_repo else power


@lru_cache(maxsize=4096)
def _strictly_wider(power: Power) -> frozenset[Power]:
    name, target = folded(power)
    capability = CATALOG[name]
    on_more = {Power(name, wider) for wider in capability.wider(target) if wider != target}
    return frozenset(on_more | {Power(other, target) for other in capability.included_in})


def covering(power: Power) -> frozenset[Power]:
    """The power and every power that could cover it, with repos in lower case."""
    return _strictly_wider(power) | {folded(power)}


def _covered(in_lower: set[Power], power: Power) -> bool:
    return folded(power) in in_lower or not in_lower.isdisjoint(_strictly_wider(power))


def covers(a: Power, b: Power) -> bool:
    return _covered({folded(a)}, b)


def holds(powers: Iterable[Power], power: Power) -> bool:
    if isinstance(powers, frozenset | set) and not CATALOG[power.capability].grant:
        return power in powers or not powers.isdisjoint(_strictly_wider(power))
    return _covered(set(map(folded, powers)), power)


@lru_cache(maxsize=KINDS_OF_AGENT)
def beyond(powers: frozenset[Power], held: frozenset[Power]) -> frozenset[Power]:
    """Those of the powers that `held` does not cover."""
    in_lower = set(map(folded, held))
    return frozenset(p for p in powers - held if not _covered(in_lower, p)) if held else powers


def minimal(powers: Iterable[Power]) -> frozenset[Power]:
    """The canonical form: no power that another one covers."""
    return _minimal(frozenset(powers))


@lru_cache(maxsize=KINDS_OF_AGENT)
def _minimal(powers: frozenset[Power]) -> frozenset[Power]:
    spelled = {folded(power): power for power in sorted(powers)}
    return frozenset(p for p in spelled.values() if spelled.keys().isdisjoint(_strictly_wider(p)))


def meet(a: Iterable[Power], b: Iterable[Power]) -> frozenset[Power]:
    """What both give, in `a`'s own words where possible: exactly `a` if `b` covers all of it."""
    a, b = frozenset(a), frozenset(b)
    if not a or not b:
        return frozenset()
    in_a, in_b = set(map(folded, a)), set(map(folded, b))
    kept = frozenset(power for power in a if _covered(in_b, power))
    in_kept = set(map(folded, kept))
    kept |= {power for power in b if _covered(in_a, power) and not _covered(in_kept, power)}
    # Neither of forge.write and forge.review covers the other, and both give forge.read.
    parts = {
        Power(n, p.target) for p in a - kept if not is_glob(p) for n in _INCLUDES[p.capability]
    }
    return kept | beyond(frozenset(part for part in parts if _covered(in_b, part)), kept)


def targets(powers: Iterable[Power], capability: str) -> list[str]:
    return sorted({power.target for power in powers if power.capability == capability})


@lru_cache(maxsize=KINDS_OF_AGENT)
def by_capability(powers: frozenset[Power]) -> Mapping[str, tuple[str, ...]]:
    """The sorted targets of each capability that is held, in the catalog's order."""
    found: dict[str, list[str]] = {name: [] for name in CATALOG}
    for name, target in powers:
        found[name].append(target)
    return {name: tuple(sorted(named)) for name, named in found.items() if named}


def has(powers: Iterable[Power], capability: str) -> bool:
    return any(power.capability == capability for power in powers)


def runs_commands(powers: Iterable[Power]) -> bool:
    """Whether Bash is left to the agent at all."""
    return any(CATALOG[power.capability].runs_commands for power in powers)


def is_glob(power: Power) -> bool:
    return ":" in power.target and bool(CATALOG[power.capability].grant)


def forge_grants(powers: Iterable[Power]) -> dict[str, Access]:
    grants = minimal(p for p in powers if CATALOG[p.capability].grant and not is_glob(p))
    levels = [(p.target, access) for p in grants if (access := CATALOG[p.capability].grant)]
    # Write sorts after read, so it is what stays of a repo that has both.
    highest = {repo.lower(): (repo, level) for repo, level in sorted(levels, key=itemgetter(1, 0))}
    return dict(sorted(highest.values()))


def mcp_tools(powers: Iterable[Power]) -> list[str]:
    """The tools that these powers unlock: the office's own, then those of other servers."""
    powers = frozenset(powers)
    unlocked = {tool for power in powers for tool in CATALOG[power.capability].tools}
    others = map(offered_name, targets(powers, MCP_USE))
    return [*(tool for tool in OFFICE_TOOLS if tool in unlocked), *others]


@lru_cache(maxsize=16)
def _repos(office: Office) -> Mapping[str, str]:
    return {repo.lower(): repo for repo in office.repos}


def only_listed(office: Office, powers: Iterable[Power]) -> frozenset[Power]:
    """The powers, less those on a repo or a tool that office.yaml does not list."""
    repos, tools = _repos(office), listed_targets(office)
    return frozenset(
        power
        for power in powers
        if (power.capability != MCP_USE or power.target in tools)
        and (not CATALOG[power.capability].grant or repo_in(power.target).lower() in repos)
    )


def effective(
    personnel: Personnel, office: Office, windows: Iterable[Power] = ()
) -> frozenset[Power]:
    """What the agent may do now, with repos as the office spells them."""
    if not personnel.active:
        return frozenset()
    repos, tools = _repos(office), listed_targets(office) if office.mcp_servers else ()
    held, globs = set(), set()
    for power in personnel.powers.union(windows):
        if power.capability == MCP_USE and power.target not in tools:
            continue
        if not CATALOG[power.capability].grant:
            held.add(power)
        elif repo := repos.get(power.target.lower()):
            held.add(power if repo == power.target else Power(power.capability, repo))
        elif repo := repos.get(repo_in(power.target).lower()):
            globs.add(Power(power.capability, on_branches(repo, glob_in(power.target))))
    return without_stray_globs(held | globs) if globs else frozenset(held)


def without_stray_globs(powers: Iterable[Power]) -> frozenset[Power]:
    """A glob goes with write on its repo, so that giving write again does not bring it back."""
    powers = frozenset(powers)
    on_branch = [power for power in powers if is_glob(power)]
    in_lower = set(map(folded, powers)) if on_branch else ()
    stray = [p for p in on_branch if Power(p.capability, repo_in(p.target).lower()) not in in_lower]
    return powers.difference(stray) if stray else powers
