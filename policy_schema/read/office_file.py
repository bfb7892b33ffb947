"""Reads office.yaml.

The rules that span keys look at the raw values and skip whatever has the wrong type, so they run
even when the model refuses the file, and every problem is reported at once.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from policy_schema.catalog import CATALOG
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.fields import NAME_PATTERN
from policy_schema.model.layout import ACCOUNT_PREFIX, OFFICE_FILE, reserved_for
from policy_schema.model.models import Office
from policy_schema.model.problems import Place, Problem, Report, show
from policy_schema.model.yaml_text import flow
from policy_schema.read.document import load
from policy_schema.read.entries import read_entries
from policy_schema.read.personnel_file import Mention, mentions_in
from policy_schema.read.validation import meant_key, validate

_NAME_KEYS = {"repos": list, "shell_profiles": dict, "custom_capabilities": dict}
_NOTHING_READ = Vocabulary((), {}, frozenset(_NAME_KEYS))


class OfficeReading(NamedTuple):
    office: Office | None
    errors: list[Problem]
    names: Vocabulary = _NOTHING_READ
    lines: Mapping[str, int] = {}
    mentions: tuple[Mention, ...] = ()


def read_office_file(content: bytes) -> OfficeReading:
    report = Report(OFFICE_FILE)
    data = load(content, report)
    if data is None:
        return OfficeReading(None, report.problems)
    office = validate(Office, data, report)
    for check in (_no_item_twice, _no_agent_decides, _accounts_are_distinct, _no_reserved_repo):
        check(data, report)
    names, mentions = _read_names(data, report)
    lines = {".".join(map(str, place)): mark.line + 1 for place, mark in report.keys.items()}
    if errors := report.problems:
        return OfficeReading(None, errors, names, lines, mentions)
    assert office
    return OfficeReading(office, [], vocabulary(office), lines, mentions)


@lru_cache(maxsize=16)
def vocabulary(office: Office) -> Vocabulary:
    """Equal offices share one Vocabulary, which lets it serve as a cache key."""
    return _read_names(office.model_dump(mode="json"), Report(OFFICE_FILE))[0]


def _texts(value: object) -> list[tuple[int, str]]:
    items = value if isinstance(value, list) else []
    return [(index, item) for index, item in enumerate(items) if isinstance(item, str)]


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _adopted(data: dict[str, Any]) -> list[tuple[str, str]]:
    return [item for item in _mapping(data.get("adopt")).items() if isinstance(item[1], str)]


def _read_names(data: dict[str, Any], report: Report) -> tuple[Vocabulary, tuple[Mention, ...]]:
    misspelt = {meant_key(Office, key) for key in data if key not in Office.model_fields}
    unread = frozenset(
        key
        for key, kind in _NAME_KEYS.items()
        if key in misspelt or not isinstance(data.get(key) or kind(), kind)
    )
    profiles = {
        name: tuple(command for _, command in _texts(commands))
        for name, commands in _mapping(data.get("shell_profiles")).items()
    }
    # "org/name" is refused here already; the agents who write "name" are not at fault.
    repos = [repo.rpartition("/")[2].removesuffix(".git") for _, repo in _texts(data.get("repos"))]
    names = Vocabulary(repos, profiles, unread)
    # Bundles are read against an office without bundles, so they cannot nest.
    built_ins = Vocabulary(repos, profiles, unread)

    mentions: list[Mention] = []
    bundles = _mapping(data.get("custom_capabilities"))
    for name, bundle in bundles.items():
        place: Place = ("custom_capabilities", name)
        if name in CATALOG:
            message = f"{show(name)} is a built-in capability."
            report.error("reserved-name", place, message, "Give the bundle another name.", key=True)
        includes = _mapping(bundle).get("includes")
        entries = includes if isinstance(includes, list) else []
        place = (*place, "includes")
        nested = set(_nested(entries, bundles, place, report))
        powers = read_entries(entries, place, built_ins, report, skip=nested)
        mentions += mentions_in(powers, report)
        if name not in CATALOG and re.fullmatch(NAME_PATTERN, name.lower()):
            names.bundles[name] = frozenset(powers)
    return names, tuple(mentions)


def _nested(
    entries: list[object], bundles: dict[str, Any], place: Place, report: Report
) -> Iterator[int]:
    for index, entry in enumerate(entries):
        name = next(iter(entry), None) if isinstance(entry, dict) else entry
        if isinstance(name, str) and name in bundles and name not in CATALOG:
            message = f"A custom capability cannot include another, here {show(name)}."
            fix = "List the built-in entries themselves."
            report.error("nested-capability", (*place, index), message, fix)
            yield index


def _no_item_twice(data: dict[str, Any], report: Report) -> None:
    lists: dict[Place, object] = {(key,): data.get(key) for key in ("approvers", "leads", "repos")}
    for name, commands in _mapping(data.get("shell_profiles")).items():
        lists["shell_profiles", name] = commands
    for place, items in lists.items():
        first: dict[str, tuple[int, str]] = {}
        repeats = [
            item for item in _texts(items) if first.setdefault(item[1].lower(), item) is not item
        ]
        fix = "Remove the repeat."
        if repeats and len(first) <= 30:
            fix = f"Write `{flow(place[-1])}: {flow([text for _, text in first.values()])}`."
        for index, text in repeats:
            message = f"{flow(place[-1])} lists {show(text)} twice."
            report.error("duplicate-item", (*place, index), message, fix)


def _no_agent_decides(data: dict[str, Any], report: Report) -> None:
    adopted = {account.lower() for _, account in _adopted(data)}
    for key in ("approvers", "leads"):
        for index, login in _texts(data.get(key)):
            if login.lower().startswith(ACCOUNT_PREFIX) or login.lower() in adopted:
                message = f"{show(login)} is an agent's account, and {key} must be humans."
                report.error("agent-as-approver", (key, index), message, f"Remove it from {key}.")


def _accounts_are_distinct(data: dict[str, Any], report: Report) -> None:
    owners: dict[str, str] = {}
    for slug, account in _adopted(data):
        owner = owners.setdefault(account.lower(), slug)
        if account.lower().startswith(ACCOUNT_PREFIX):
            owner = account.lower().removeprefix(ACCOUNT_PREFIX)
        if owner != slug:
            message = f"The account {show(account)} belongs to the agent {show(owner)}."
            fix = "Give each agent an account of its own."
            report.error("account-shared", ("adopt", slug), message, fix)


def _no_reserved_repo(data: dict[str, Any], report: Report) -> None:
    policy_repo = str(data.get("policy_repo", Office.model_fields["policy_repo"].default))
    for index, repo in _texts(data.get("repos")):
        # A repo that is named like a vault is refused only beside that agent, in the agent's file.
        if (use := reserved_for(repo, policy_repo)) and not use.agent:
            message = f"{show(repo)} is {use.purpose}, which cannot be granted."
            report.error("reserved-repo", ("repos", index), message, "Remove it from repos.")
    if use := reserved_for(policy_repo):
        message = f"{show(policy_repo)} is {use.purpose}, so it cannot hold the policy."
        report.error("reserved-repo", ("policy_repo",), message, "Use another repo.")
