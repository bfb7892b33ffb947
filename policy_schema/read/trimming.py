"""Takes powers out of a personnel file, as far as its own entries name them.

A group, a custom capability and a shell profile go only whole, and a role stays: to take a part
from one of those would change it for every agent that has it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import beyond, is_glob
from policy_schema.model.models import Office
from policy_schema.model.policy import Power
from policy_schema.model.problems import Report
from policy_schema.read.definitions import vocabulary
from policy_schema.read.editing import edit, entry_name, values_of
from policy_schema.read.entries import read_entries

_READ = "forge.read"
# A glob counts on every repo of its entry, so repos go first.
_LISTS = "groups", "repos", "branches", "to"


def trimmed(
    data: bytes, office: Office, may_go: Callable[[Power], bool], keep_reading: Collection[str]
) -> bytes:
    """`data` is a valid file. Where it gave read on one of `keep_reading`, it still does."""
    values = values_of(data)
    role = vocabulary(office).roles.get(values.get("extends") or "")
    inherited = frozenset(role.powers if role else ())
    old = list(values.get("capabilities") or ())

    def allowed(entry: Any, smaller: Any) -> bool:
        before, after = _powers(office, [entry]), _powers(office, [smaller])
        lost = beyond(before - after, inherited)
        asked = [power for power in lost if not _goes_with_its_repo(power, lost)]
        narrows = smaller is None or bool(after and after < before)
        # A change that takes nothing away would only lengthen the diff.
        return narrows and bool(lost) and all(map(may_go, asked))

    new = {entry_name(e): left for e in old if (left := _smallest(e, allowed)) is not None}
    reads = frozenset(Power(_READ, repo) for repo in keep_reading)
    had = reads - beyond(reads, _powers(office, old))
    if missing := beyond(had, _powers(office, list(new.values())) | inherited):
        new[_READ] = _with_reads(office, new.get(_READ), old, {power.target for power in missing})
    gone = [entry_name(entry) for entry in old if entry_name(entry) not in new]
    return edit(data, [entry for entry in new.values() if entry not in old], gone, None)


def _goes_with_its_repo(power: Power, lost: frozenset[Power]) -> bool:
    return is_glob(power) and Power(power.capability, repo_in(power.target)) in lost


def _powers(office: Office, entries: Sequence[Any]) -> frozenset[Power]:
    """A faulty entry, such as one whose last repo has gone, gives none."""
    given = [entry for entry in entries if entry is not None]
    return frozenset(read_entries(given, (), vocabulary(office), Report("")))


def _smallest(entry: Any, allowed: Callable[[Any, Any], bool]) -> Any:
    if allowed(entry, None):
        return None
    if entry_name(entry) == "shell":
        return "shell" if allowed(entry, "shell") else entry
    for key, item in list(_items(entry)):
        if allowed(entry, smaller := _without(entry, key, item)):
            entry = smaller
    return entry


def _given(entry: Any) -> Any:
    return entry[entry_name(entry)] if isinstance(entry, dict) else None


def _items(entry: Any) -> Iterator[tuple[str | None, str]]:
    """Each with the key of its list."""
    given = _given(entry)
    if isinstance(given, list):
        yield from ((None, item) for item in given)
    elif isinstance(given, dict):
        yield from ((key, item) for key in _LISTS for item in given.get(key) or ())


def _without(entry: Any, key: str | None, item: str) -> Any:
    given = _given(entry)
    rest = [other for other in (given[key] if key else given) if other != item]
    if key is None:
        return {entry_name(entry): rest}
    return {entry_name(entry): {k: v for k, v in (given | {key: rest}).items() if v or k != key}}


def _with_reads(office: Office, entry: Any, old: Sequence[Any], repos: set[str]) -> Any:
    """A group that the file named stays a group, if all of it is to be read."""
    given = dict(_given(entry) or {})
    groups = vocabulary(office).groups
    for name in (item for each in old for key, item in _items(each) if key == "groups"):
        if (members := set(groups[name.lower()])) and members <= repos:
            given["groups"], repos = [*given.get("groups", ()), name], repos - members
    if repos:
        given["repos"] = [*given.get("repos", ()), *sorted(repos)]
    return {_READ: given}
