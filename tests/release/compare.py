"""Compares a description of the release with one of the present code: additions pass, losses fail.

A mapping keeps its keys, a list keeps its items, and any other value stays equal. The keys in
`_RULES` are for the places where something new breaks a caller as well.
"""

import json
from pathlib import Path

RECORDED = Path(__file__).parent / "0.1.0"

_RULES = {
    "$required": lambda was, now: set(now) <= set(was),
    "$order": lambda was, now: now[: len(was)] == was,
    "$choices": lambda was, now: now is None or (was is not None and set(was) <= set(now)),
    "$least": lambda was, now: now is None or (was is not None and now <= was),
    "$most": lambda was, now: now is None or (was is not None and now >= was),
}


def recorded(name):
    return json.loads((RECORDED / f"{name}.json").read_bytes())


def losses(was, now, place=""):
    """One line for each thing that a user of the release would miss."""
    if isinstance(was, dict) and isinstance(now, dict):
        found = []
        for key, value in was.items():
            inner = f"{place} > {key}".removeprefix(" > ")
            if key not in now:
                found.append(f"{inner} is gone")
            elif key not in _RULES:
                found += losses(value, now[key], inner)
            elif not _RULES[key](value, now[key]):
                found.append(f"{inner} was {value!r}, and is {now[key]!r}")
        return found
    if isinstance(was, list) and isinstance(now, list):
        lost = (item for item in was if all(losses(item, other) for other in now))
        return [f"{place} has lost {item!r}" for item in lost]
    return [] if was == now else [f"{place} was {was!r}, and is {now!r}"]
