"""Compares two offices by meaning: order, the case of names and defaults are no change.

The keys come from the model, so that none can escape a review. A key that this module has no rule
for is compared exactly, and any change to it widens.
"""

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter

from pydantic_core import to_jsonable_python

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import lowered
from policy_schema.catalog.powers import beyond, minimal
from policy_schema.diff.changes import OfficeChange
from policy_schema.diff.mcp_servers import server_changes
from policy_schema.diff.role_diff import role_changes
from policy_schema.diff.rules_and_owners import rule_and_owner_changes
from policy_schema.model.models import Model, Office
from policy_schema.model.policy import Power, line_key
from policy_schema.model.problems import listing
from policy_schema.read.definitions import vocabulary

_LISTS = ("approvers", "leads", "repos")
_NAMES = ("org", "policy_repo")
# More reviews, or the sandbox where there was none.
_MORE_IS_TIGHTER = ("reviews.medium", "reviews.high", "host.sandbox")
_MAPPINGS = ("adopt", "shell_profiles", "repo_groups")
# The keys inside these that are compared by what they expand to, or are only labels.
_INNER_KEYS_WITH_A_RULE = {
    "custom_capabilities": {"includes", "description"},
    "roles": {"capabilities", "instructions", "run", "budget", "description"},
    "rules": {"never", "max_daily_usd", "except_", "why"},
    "owners": {"repos", "groups", "people", "max_window_hours"},
    "mcp_servers": {"tools", "description"},
}
_WITH_A_RULE = {
    "forge_access",
    *_LISTS,
    *_NAMES,
    *_MORE_IS_TIGHTER,
    *_MAPPINGS,
    *_INNER_KEYS_WITH_A_RULE,
}


def office_changes(old: Office, new: Office, lines: Mapping[str, int]) -> tuple[OfficeChange, ...]:
    if old is new or old == new:
        return ()
    return tuple(
        replace(change, line=line_of(change.field, lines))
        for change in _compare(old, new)
        if change.old != change.new
    )


def line_of(field: str, lines: Mapping[str, int]) -> int:
    """A key that is omitted has the line of what gives it its value."""
    source = "approvers" if field == "leads" else field.partition(".")[0]
    return lines.get(field) or lines.get(source, 1)


def _compare(old: Office, new: Office) -> Iterator[OfficeChange]:
    for field in _LISTS:
        yield _names(field, getattr(old, field), getattr(new, field))
    for field in (*_MORE_IS_TIGHTER, *_NAMES):
        was, now = map(attrgetter(field), (old, new))
        tighter = field in _MORE_IS_TIGHTER and now > was
        yield _single(field, str(was).lower(), str(now).lower(), tighter)
    access = _single("forge_access", old.forge_access, new.forge_access, new.by_gateway)
    holds = "no run holds" if new.by_gateway else "every run holds"
    yield replace(access, text=f"{access.text}, so {holds} a forge token")
    a, b = _without_a_rule(old), _without_a_rule(new)
    for field in a | b:
        yield _single(field, a.get(field, ""), b.get(field, ""), tighter=False)
    for slug in sorted(old.adopt.keys() | new.adopt.keys()):
        was, now = (office.adopt.get(slug, "").lower() for office in (old, new))
        yield _single(f"adopt.{slug}", was, now, tighter=False)
    before, after = _definitions(old), _definitions(new)
    for field in sorted(before.keys() | after.keys()):
        yield _defined(field, before.get(field, frozenset()), after.get(field, frozenset()))
    had, has = vocabulary(old).groups, vocabulary(new).groups
    for name in sorted(had.keys() | has.keys()):
        yield _names(f"repo_groups.{name}", had.get(name, ()), has.get(name, ()))
    yield from server_changes(old.mcp_servers, new.mcp_servers)
    yield from role_changes(old, new)
    yield from rule_and_owner_changes(old, new)


def _names(field: str, old: Iterable[str], new: Iterable[str]) -> OfficeChange:
    a, b = ({name.lower(): name for name in names} for names in (old, new))
    gained, lost = ([x[key] for key in sorted(x.keys() - y)] for x, y in ((b, a), (a, b)))
    return _listed(field, a, b, gained, lost)


def _without_a_rule(office: Office) -> dict[str, str]:
    found = dict(_values(office, _WITH_A_RULE))
    for section, known in _INNER_KEYS_WITH_A_RULE.items():
        parts = getattr(office, section)
        for name, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            found |= {f"{section}.{name}.{key}": value for key, value in _values(part, known)}
    return found


def _values(model: Model, but: Container[str], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each key that has a value, as a dotted path, with that value in canonical text."""
    for name, value in model:
        field = prefix + name
        if field in but or value is None:
            continue
        if isinstance(value, Model):
            yield from _values(value, but, f"{field}.")
        elif isinstance(value, str) and value:
            yield field, value
        else:
            yield field, json.dumps(to_jsonable_python(value), sort_keys=True)


def _single(field: str, old: str, new: str, tighter: bool) -> OfficeChange:
    text = f"becomes {new or 'unset'} (was {old or 'unset'})"
    return OfficeChange(field, old, new, "narrows" if tighter else "widens", text)


def _listed(
    field: str, old: Iterable[str], new: Iterable[str], gained: list[str], lost: list[str]
) -> OfficeChange:
    parts = [
        f"{verb} {listing(items)}" for verb, items in (("gains", gained), ("loses", lost)) if items
    ]
    was, now = (", ".join(sorted(items)) for items in (old, new))
    return OfficeChange(field, was, now, "widens" if gained else "narrows", "; ".join(parts))


def _definitions(office: Office) -> dict[str, frozenset[Power]]:
    """Each shell profile and custom capability, as the powers that it stands for."""
    names = vocabulary(office)
    return {
        f"shell_profiles.{name}": minimal(Power("shell", command) for command in commands)
        for name, commands in names.profiles.items()
    } | {
        f"custom_capabilities.{name}": minimal(
            Power(p.capability, lowered(p.target)) if CATALOG[p.capability].grant else p
            for p in powers
        )
        for name, powers in names.bundles.items()
    }


def _defined(field: str, old: frozenset[Power], new: frozenset[Power]) -> OfficeChange:
    def words(powers: Iterable[Power]) -> list[str]:
        return sorted(p.target if field.startswith("shell") else line_key(p) for p in powers)

    gained = words(beyond(new, old))
    lost = words(beyond(old, new))
    return _listed(field, words(old), words(new), gained, lost)
