"""Compares the rules and the owners of two offices, with groups and bundles spelled out.

So a group that shrinks shows here as the rule or the owners that it loosens. That is no widening
on a repo or a tool that is no longer listed, which cannot be granted.
"""

import json
from collections.abc import Container, Iterator, Mapping
from math import inf

from policy_schema.catalog import CATALOG
from policy_schema.catalog.powers import only_listed
from policy_schema.catalog.rules import ExpandedRule, Forbidden
from policy_schema.diff.changes import OfficeChange
from policy_schema.diff.owners import Ownership, owned
from policy_schema.model.durations import in_words
from policy_schema.model.models import Office
from policy_schema.model.policy import Power
from policy_schema.model.problems import listing
from policy_schema.read.definitions import definitions

_NOBODY = Ownership((), None)


def rule_and_owner_changes(old: Office, new: Office) -> list[OfficeChange]:
    listed = {repo.lower() for repo in new.repos}
    before, after = (definitions(office).rules.by_name for office in (old, new))
    found = [
        _rule_change(name, before.get(name), after.get(name), new)
        for name in sorted(before.keys() | after.keys())
    ]
    found.append(_owners_change(owned(old), owned(new), listed))
    return [change for change in found if change.old != change.new]


def guarded_repos(office: Office) -> set[str]:
    """Those that owners or a rule name, in lower case."""
    never = (entry for rule in definitions(office).rules.by_name.values() for entry in rule.never)
    return set(owned(office)).union(
        *(e.targets or () for e in never if CATALOG[e.capability].grant)
    )


def rule_in_words(rule: ExpandedRule) -> str:
    never = " together with ".join(
        name if targets is None else f"{name} on {listing(sorted(targets)) or 'no repo'}"
        for name, targets in rule.never
    )
    cap = rule.max_daily_usd
    parts = [never] * bool(never) + ([] if cap is None else [f"over {_number(cap)} USD a day"])
    excepted = f", except for {listing(sorted(rule.excepted))}" if rule.excepted else ""
    return f"never {', nor '.join(parts)}{excepted}"


def _number(value: float) -> str:
    return str(value).removesuffix(".0")


def _rule_change(
    name: str, was: ExpandedRule | None, now: ExpandedRule | None, office: Office
) -> OfficeChange:
    old, new = (rule_in_words(rule) if rule else "" for rule in (was, now))
    text = f"becomes: {new} (was: {old})"
    if not (was and now):
        text = f"is new: {new}" if now else f"is dropped (was: {old})"
    tightens = was is None or (now is not None and _as_strict(was, now, office))
    return OfficeChange(
        f"rules.{name}", _canonical(was), _canonical(now), "narrows" if tightens else "widens", text
    )


def _canonical(rule: ExpandedRule | None) -> str:
    if rule is None:
        return ""
    never = [[name] if targets is None else [name, sorted(targets)] for name, targets in rule.never]
    values = {"never": sorted(never), "max_daily_usd": rule.max_daily_usd}
    return json.dumps(values | {"except": sorted(rule.excepted)})


def _as_strict(was: ExpandedRule, now: ExpandedRule, office: Office) -> bool:
    """Whether every agent that broke the old rule breaks the new one."""
    old_cap, new_cap = (inf if r.max_daily_usd is None else r.max_daily_usd for r in (was, now))
    never = [_on_listed(entry, office) for entry in was.never]
    idle = not never or any(entry.targets == frozenset() for entry in never)
    implied = bool(now.never) and all(any(_implies(a, b) for a in never) for b in now.never)
    return now.excepted <= was.excepted and new_cap <= old_cap and (idle or implied)


def _on_listed(entry: Forbidden, office: Office) -> Forbidden:
    if entry.targets is None:
        return entry
    listed = only_listed(office, (Power(entry.capability, target) for target in entry.targets))
    return entry._replace(targets=frozenset(power.target for power in listed))


def _implies(a: Forbidden, b: Forbidden) -> bool:
    return a.capability in (b.capability, *CATALOG[b.capability].included_in) and (
        b.targets is None or (a.targets is not None and a.targets <= b.targets)
    )


def _owners_change(
    old: Mapping[str, Ownership], new: Mapping[str, Ownership], listed: Container[str]
) -> OfficeChange:
    """A new owner can decide windows and a lost one guards no more, so both widen."""
    alike: dict[tuple[Ownership, Ownership], list[str]] = {}
    widens = False
    for repo in sorted(old.keys() | new.keys()):
        was, now = old.get(repo, _NOBODY), new.get(repo, _NOBODY)
        if was != now:
            alike.setdefault((was, now), []).append(repo)
            longer = (now.max_window_hours or inf) > (was.max_window_hours or inf)
            widens |= repo in listed and (longer or was.people != now.people)
    before, after = (json.dumps(each, sort_keys=True) if each else "" for each in (old, new))
    text = "; ".join(_owners_in_words(alike))
    return OfficeChange("owners", before, after, "widens" if widens else "narrows", text)


def _owners_in_words(alike: Mapping[tuple[Ownership, Ownership], list[str]]) -> Iterator[str]:
    def words(owners: Ownership) -> str:
        hours = owners.max_window_hours
        limit = f", with windows of at most {in_words(hours)}" if hours else ""
        return (listing(owners.people) or "nobody") + limit

    for (was, now), repos in alike.items():
        yield f"of {listing(repos)}: {words(now)} (was {words(was)})"
