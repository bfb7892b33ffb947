"""Reads a list of capability entries into powers.

Entries are grouped by the capability that they name or evidently mean. A group with no fault gives
powers. Any other gives errors, whose fix is the one entry that should stand for the whole group.
"""

import re
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from policy_schema.catalog import ANYONE, CATALOG
from policy_schema.catalog.parameters import BARE, Parameters, Parsed
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.policy import Power
from policy_schema.model.problems import Place, Report, listing, show
from policy_schema.model.suggest import Speller
from policy_schema.model.yaml_text import MISSING_SPACE, clean

_NO_PARAMETERS = Parameters()
_PARAMETER_KEYS = {key for capability in CATALOG.values() for key in capability.parameters.keys}
_LONGEST_FIX = 1000
# The least risky first, so that a tie between two names goes to the one that gives less.
_SUGGESTIBLE = sorted(
    (name for name, capability in CATALOG.items() if not capability.window_only),
    key=lambda name: (("low", "medium", "high").index(CATALOG[name].risk(ANYONE)), name),
)


class Given(NamedTuple):
    """Where a power is written, and the group that it comes through, if any."""

    place: Place
    group: str = ""


def read_entries(
    entries: Sequence[object],
    place: Place,
    names: Vocabulary,
    report: Report,
    *,
    window: bool = False,
    skip: Container[int] = (),
) -> dict[Power, Given]:
    """The powers of the well-formed entries, each with the place that first gives it."""
    groups: dict[str, list[Parsed]] = {}
    for index, entry in enumerate(entries):
        if index in skip:
            continue
        for name, given, at, fault in _split(entry, (*place, index), report):
            parsed = _parse(name, given, at, names, report, window)
            if parsed is None:
                continue
            if fault:
                parsed.fault("bad-entry", at, fault)
            group = groups.setdefault(parsed.name, [])
            if group:
                parsed.fault("duplicate-capability", at, f"{parsed.name} is listed twice.")
            group.append(parsed)

    powers: dict[Power, Given] = {}
    for name, group in groups.items():
        first = group[0]
        if first.faults or len(group) > 1:
            _report_faults(group, names, report)
        if first.faults:
            continue
        if is_built_in(name, names):
            shape = CATALOG[name].parameters
            for value, at in shape.combined(first.values).items():
                where = Given(at, shape.group(value))
                for power in _powers_of(name, value, names):
                    powers.setdefault(power, where)
        else:
            for power, through in names.bundles[name].items():
                powers.setdefault(power, Given(first.values[""], through))
    return powers


@lru_cache(maxsize=4096)
def _powers_of(name: str, value: str, names: Vocabulary) -> tuple[Power, ...]:
    """Agents share profiles and groups, so they can share these objects."""
    return tuple(Power(name, target) for target in CATALOG[name].parameters.targets(value, names))


def _split(entry: object, place: Place, report: Report) -> Iterator[tuple[str, object, Place, str]]:
    """Each name in the entry, with its parameters, its place and what is wrong with its form."""
    if isinstance(entry, str):
        yield entry, BARE, place, ""
    elif not isinstance(entry, dict) or not entry:
        message = f"An entry is a name, or one name with parameters, not {show(entry or None)}."
        report.error("bad-entry", place, message, "Write one capability after each dash.")
    else:
        (name, given), *others = entry.items()
        if others and all(key in _PARAMETER_KEYS for key, _ in others):
            inner = given if isinstance(given, dict) else {}
            fault = f"The parameters of {show(name)} are not indented under it."
            yield str(name), inner | dict(others), (*place, name), fault
            return
        yield str(name), given, (*place, name), ""
        for other, _ in others:
            message = f"{show(other)} shares an entry with {show(name)}."
            fix = "Give each capability a dash of its own, and indent parameters under its name."
            report.error("bad-entry", (*place, other), message, fix, key=True)


def is_built_in(name: str | None, names: Vocabulary) -> bool:
    return name in CATALOG and name not in names.taken


def _parameters(name: str, names: Vocabulary) -> Parameters:
    return CATALOG[name].parameters if is_built_in(name, names) else _NO_PARAMETERS


@lru_cache(maxsize=16)
def _speller(names: Vocabulary) -> Speller:
    return Speller([*_SUGGESTIBLE, *names.bundles])


@lru_cache(maxsize=1024)
def meant_capability(name: str, names: Vocabulary) -> str | None:
    meant = _speller(names).nearest(name)
    # "forge.readwrite" and "vault.read" are no misspellings of a power to write.
    return None if meant and "read" in name.lower() and "read" not in meant else meant


def _parse(
    name: str, given: object, place: Place, names: Vocabulary, report: Report, window: bool
) -> Parsed | None:
    meant: str | None = name
    if name not in CATALOG and name not in names.bundles:
        name = clean(name)
        if re.match(r"[\w.-]+:\S", name) and name.partition(":")[0] in CATALOG:
            report.error(MISSING_SPACE[0], place, *MISSING_SPACE[1:], key=True)
            return None
        meant = name if name in CATALOG else meant_capability(name[:200], names)
    if meant is None:
        if "custom_capabilities" not in names.unread:
            choices = listing(dict.fromkeys([*sorted(_SUGGESTIBLE), *names.bundles]), "or", most=22)
            message = f"Unknown capability {show(name)}."
            report.error("unknown-capability", place, message, f"Use {choices}.", key=True)
        return None
    if meant in CATALOG and CATALOG[meant].window_only and not window:
        message = f"{meant} is granted only through an approved window."
        fix = "Remove it. An agent with approval.request can ask a lead for it."
        report.error("window-only", place, message, fix, key=True)
        return None
    parsed = Parsed(meant)
    if meant in names.taken and given is not BARE:
        message = f"{meant} is a custom capability in this office, and takes no parameters."
        fix = f"Write `{meant}`. For the built-in one, have a human rename it in {OFFICE_FILE}."
        parsed.fault("bad-parameters", place, message, fix)
        return parsed
    may_be_custom = meant in CATALOG and CATALOG[meant].yields_name and given is BARE
    if may_be_custom and "custom_capabilities" in names.unread:
        return None
    _parameters(meant, names).read(given, place, names, parsed)
    if meant != name:
        parsed.fault("unknown-capability", place, f"Unknown capability {show(name)}.")
        if given is BARE:
            # A guess at a name must not end in "anyone".
            parsed.values.pop(ANYONE, None)
    return parsed


_ABOUT_THE_KEY = {"unknown-capability", "duplicate-capability", "unknown-parameter", "bad-entry"}


def _report_faults(group: list[Parsed], names: Vocabulary, report: Report) -> None:
    name = group[0].name
    shape = _parameters(name, names)
    left_out = set(shape.not_shared([list(each.values) for each in group]))
    given = dict.fromkeys(value for each in group for value in each.values)
    values = shape.merge([value for value in given if value not in left_out], names)
    if values:
        verb = "Write" if len(group) == 1 else "Keep one entry:"
        fix = f"{verb} `{shape.entry(name, values)}`."
    else:
        fix = f"Remove the entry, or write it like `{shape.entry(name, shape.example)}`."
    if len(fix) > _LONGEST_FIX:
        fix = f"Keep one entry, each item once, in the form `{shape.entry(name, shape.example)}`."
    if left_out:
        fix += (
            " That leaves out the globs that only some of the repos had, since `branches` counts "
            "on all the repos of its entry. A role or a custom capability can give those."
        )
    for parsed in group:
        for code, place, message, advice in parsed.faults:
            report.error(code, place, message, advice or fix, key=code in _ABOUT_THE_KEY)
