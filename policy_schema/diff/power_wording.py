"""The sentence and the risk for the powers of one capability that an agent gains or loses."""

from functools import lru_cache

from policy_schema.catalog import CATALOG, Risk
from policy_schema.catalog.globs import glob_in
from policy_schema.catalog.powers import (
    KINDS_OF_AGENT,
    forge_grants,
    meet,
)
from policy_schema.catalog.wording import catalog_for
from policy_schema.diff.risk import RISKS
from policy_schema.model.policy import (
    Power,
    line_key,
)
from policy_schema.model.problems import listing


@lru_cache(maxsize=KINDS_OF_AGENT)
def described(
    name: str, named: tuple[str, ...], less: frozenset[Power], widens: bool, by_gateway: bool
) -> tuple[str, Risk, str, tuple[str, ...]]:
    """The text, risk, reason and line keys of one capability's change, whoever the agent is."""
    capability, powers = catalog_for(by_gateway)[name], [Power(name, target) for target in named]
    text = capability.sentence(named) + _overlap(powers, less, widens)
    keys = tuple(map(line_key, powers))
    if not widens:
        return f"can no longer {text}", "low", "", keys
    limit = f"; {capability.limit}" if capability.limit else ""
    risk = max(map(capability.risk, named), key=RISKS.index)
    worst = [target for target in named if capability.risk(target) == risk]
    return f"can now {text}{limit}", risk, f"can now {capability.sentence(worst)}", keys


def _overlap(moved: list[Power], less: frozenset[Power], widens: bool) -> str:
    """The part of these powers that the agent has on both sides."""
    both = meet(moved, less)
    if not both:
        return ""
    if not CATALOG[moved[0].capability].grant:
        names = listing(sorted(power.target for power in both))
        return f" (was only {names})" if widens else f" except {names}"
    said = []
    # All that two different powers on a repo have in common is read.
    if repos := sorted(forge_grants(both)):
        where = "" if len(repos) == len(forge_grants(moved)) else f" on {listing(repos)}"
        if not widens:
            said.append(f"keeps read{where}")
        else:
            # Where it had more than read, that may well stay.
            said.append(f"was read{where}" if both <= less else f"had read{where} already")
    if globs := sorted({glob_in(power.target) for power in both} - {""}):
        said.append(f"{'had' if widens else 'keeps'} {listing(globs)}")
    return f" ({'; '.join(said)})"
