"""Refuses to remove an entry that an agent's file does not have, and says what would work."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from bot.office.operation import invalid
from policy_schema import Office, Power
from policy_schema.catalog import ANYONE
from policy_schema.catalog.globs import glob_in
from policy_schema.catalog.powers import beyond, is_glob, targets
from policy_schema.catalog.profiles import without_spellings
from policy_schema.model.models import Role
from policy_schema.model.problems import Report, listing, show
from policy_schema.read.definitions import vocabulary
from policy_schema.read.editing import entry_name
from policy_schema.read.entries import read_entries
from policy_schema.read.rules import in_words

Values = Mapping[str, Any]


def check_removals(office: Office, given: Values, was: Values, becomes: Values) -> None:
    """`given` are the call's arguments; `was` and `becomes` the file before and after it."""
    agent, removed = given["agent"], given.get("remove", [])
    held = [entry_name(entry) for entry in was.get("capabilities") or ()]
    missing = [name for name in removed if name not in held]
    old, new = (office.roles.get(file.get("extends", ""), Role()) for file in (was, becomes))
    had, has = _names(office, old), _names(office, new)
    if unknown := [name for name in missing if name not in had + has]:
        inherited = f" Its role {was.get('extends')} gives {listing(had)}." * bool(had)
        raise invalid(
            f"{agent} has no entry {listing(map(show, unknown), 'or')} to remove. It has "
            f"{listing(map(str, held)) or 'none'}.{inherited}"
        )
    if stays := [name for name in missing if name in has]:
        instead, lost = _without_role(office, new, given, becomes)
        commands = without_spellings(targets(lost, "shell"))
        parts = [f"the commands {listing(commands)}"] if commands else []
        if globs := [power for power in lost if is_glob(power)]:
            parts.append(in_words(globs))
        but = f" but {', and '.join(parts)}" if parts else ""
        instead["remove"] = [name for name in removed if name in held]
        raise invalid(
            f"{agent} has {listing(stays)} from its role {becomes['extends']}, and nothing can be "
            "taken out of a role for one agent. Give another `extends`, or have a human change the "
            f"role in office.yaml. Or leave the role and keep the rest of it{but}, by calling "
            f"again with these arguments: {json.dumps(instead, ensure_ascii=False)}",
            instead=instead,
        )


def united(a: Any, b: Any) -> Any:
    """One entry with the targets of both. Of two shell profiles it takes the second."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a | {key: united(a.get(key, value), value) for key, value in b.items()}
    if isinstance(a, list) and isinstance(b, list):
        return [ANYONE] if ANYONE in a + b else a + [item for item in b if item not in a]
    if b is None:  # An empty `branches`.
        return a
    # The bare `mail.send` is the widest of its name, and the bare `shell` the narrowest.
    return a if a == "mail.send" or b == "shell" else b


def _names(office: Office, role: Role) -> list[str]:
    """Of its entries, and of those in the custom capabilities among them."""
    entries = [*role.capabilities, *_unbundled(office, role, office.custom_capabilities)]
    return list(dict.fromkeys(map(entry_name, entries)))


def _unbundled(office: Office, role: Role, bundles: Collection[str]) -> Iterator[Any]:
    for entry in role.capabilities:
        name = entry_name(entry)
        yield from office.custom_capabilities[name].includes if name in bundles else [entry]


def _powers(office: Office, entry: Any) -> frozenset[Power]:
    return frozenset(read_entries([entry], (), vocabulary(office), Report("")))


def _within(office: Office, entry: Any, held: frozenset[Power]) -> Any:
    """Without the globs that would give more than `held`, once they count on all its repos."""
    more = {glob_in(p.target) for p in beyond(_powers(office, entry), held) if is_glob(p)}
    if not more:
        return entry
    given = dict(entry["forge.write"])
    if left := [glob for glob in given.pop("branches") if glob not in more]:
        given["branches"] = left
    return {"forge.write": given}


def _without_role(
    office: Office, role: Role, given: Values, file: Values
) -> tuple[dict[str, Any], frozenset[Power]]:
    """The same call, with all that the role gives but `remove` copied into the file.

    Also what it loses, since a file names only one shell profile and one list of branches.
    """
    removed = set(given["remove"])
    split = [
        name
        for name, bundle in office.custom_capabilities.items()
        if name not in removed and not removed.isdisjoint(map(entry_name, bundle.includes))
    ]
    own = {str(entry_name(entry)): entry for entry in file.get("capabilities") or ()}
    add, lost = {str(entry_name(entry)): entry for entry in given.get("add", ())}, set[Power]()
    for entry in _unbundled(office, role, split):
        if (name := entry_name(entry)) in removed:
            continue
        mine = own.get(name, entry)
        both = _powers(office, entry) | _powers(office, mine)
        if name != "shell":
            mine = _within(office, united(entry, mine), both)
        elif both == _powers(office, entry):
            mine = entry
        lost |= beyond(both, _powers(office, mine))
        add[name] = own[name] = mine
    settings = role.model_dump(mode="json", include={"budget", "run"}, exclude_defaults=True)
    copied = {key: value for key, value in settings.items() if key not in file}
    if role.instructions:
        copied["instructions"] = f"{role.instructions}\n\n{file.get('instructions') or ''}".strip()
    unset = [key for key in given.get("unset", ()) if key not in (*copied, "extends")]
    instead = {**given, **copied, "add": list(add.values()), "unset": [*unset, "extends"]}
    return {key: value for key, value in instead.items() if key != "extends"}, frozenset(lost)
