"""Reads the names that office.yaml defines, and expands each into what it stands for.

They build on each other in one order: groups, then custom capabilities, then roles and rules. Each
is read with only the earlier ones in sight, so none can nest.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.lists import Groups, Repos
from policy_schema.catalog.mcp import MCP_USE
from policy_schema.catalog.parameters import Valued
from policy_schema.catalog.rules import Rules
from policy_schema.catalog.vocabulary import ExpandedRole, Expansion, Vocabulary
from policy_schema.model.fields import NAME_PATTERN, REPO_PATTERN
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.models import Office, Role
from policy_schema.model.policy import Power, line_key
from policy_schema.model.problems import BadValueError, Place, Report, show
from policy_schema.read import raw
from policy_schema.read.entries import Given, read_entries
from policy_schema.read.mcp_servers import hides_tools, tools_by_server
from policy_schema.read.personnel_file import Mention, groups_in, mentions_in
from policy_schema.read.rules import read_rules
from policy_schema.read.validation import meant_key

_NAME_KEYS = {
    "repos": list,
    "shell_profiles": dict,
    "custom_capabilities": dict,
    "repo_groups": dict,
    "roles": dict,
    "mcp_servers": dict,
}
_ORDERED = (*(key for key, kind in _NAME_KEYS.items() if kind is dict), "rules")
NOTHING_READ = Vocabulary((), {}, frozenset(_NAME_KEYS))


class Definitions(NamedTuple):
    names: Vocabulary
    rules: Rules
    # Of each power of a role, and each repo of a group.
    lines: Mapping[str, int]
    mentions: tuple[Mention, ...]


def definitions(office: Office) -> Definitions:
    """Equal offices share one Vocabulary, which lets it serve as a cache key.

    Equality ignores the order of a mapping, but advice lists and prefers names in that order.
    """
    return _definitions(office, tuple(tuple(getattr(office, key)) for key in _ORDERED))


@lru_cache(maxsize=16)
def _definitions(office: Office, _order: object) -> Definitions:
    data = office.model_dump(mode="json")
    return _DefinitionReader(data, Report(OFFICE_FILE), unlisted_too=True).read()


def vocabulary(office: Office) -> Vocabulary:
    return definitions(office).names


def _taken_names(custom: Iterable[str]) -> frozenset[str]:
    return frozenset(name for name in custom if name in CATALOG and CATALOG[name].yields_name)


def read_definitions(data: dict[str, Any], report: Report) -> Definitions:
    return _DefinitionReader(data, report, unlisted_too=False).read()


class _DefinitionReader:
    """`unlisted_too` is for an office in force, which can name a repo or a tool that has left it.

    No name gives that any more, but the rules still guard it.
    """

    def __init__(self, data: dict[str, Any], report: Report, *, unlisted_too: bool) -> None:
        self._data, self._report = data, report
        misspelt = {meant_key(Office, key) for key in data if key not in Office.model_fields}
        self._unread = frozenset(
            key
            for key, kind in _NAME_KEYS.items()
            if key in misspelt or not isinstance(data.get(key) or kind(), kind)
        ) | ({"mcp_servers"} if hides_tools(data) else set())
        profiles = {
            name: tuple(command for _, command in raw.texts(commands))
            for name, commands in raw.mapping(data.get("shell_profiles")).items()
        }
        # "org/name" is refused here already; the agents who write "name" are not at fault.
        repos = [r.rpartition("/")[2].removesuffix(".git") for _, r in raw.texts(data.get("repos"))]
        self._listed = {repo.lower() for repo in repos}
        self._taken = _taken_names(raw.mapping(data.get("custom_capabilities")))
        servers = tools_by_server(data)
        known = partial(Vocabulary, repos, profiles, taken=self._taken, servers=servers)
        self._outer = partial(known, self._unread)
        lenient = self._unread | {"repos", "mcp_servers"} if unlisted_too else self._unread
        self._inner = partial(known, lenient)
        self._tools = self._outer().tools
        self._lines: dict[str, int] = {}
        self._mentions: list[Mention] = []
        self._with_no_repo: set[str] = set()

    def read(self) -> Definitions:
        groups = dict(self._groups(self._inner()))
        bundles = dict(self._bundles(self._inner(groups=groups)))
        inner = self._inner(groups=groups, bundles=bundles)
        self._owners(inner)
        given = raw.mapping(self._data.get("rules"))
        rules = read_rules(given, inner, self._report, self._with_no_repo)
        self._exceptions()
        names = self._outer(
            groups={
                name: tuple(repo for repo in repos if repo.lower() in self._listed)
                for name, repos in groups.items()
            },
            bundles={
                name: {power: group for power, group in powers.items() if self._grantable(power)}
                for name, powers in bundles.items()
            },
            roles=dict(self._roles(inner)),
        )
        return Definitions(names, rules, self._lines, tuple(self._mentions))

    def _grantable(self, power: Power) -> bool:
        if power.capability == MCP_USE:
            return power.target in self._tools
        return not CATALOG[power.capability].grant or repo_in(power.target).lower() in self._listed

    def _values(
        self, shape: Valued, given: object, place: Place, names: Vocabulary
    ) -> Iterator[tuple[int, str]]:
        """The items of a plain list that the office knows. The model refuses a malformed one."""
        pattern = NAME_PATTERN if isinstance(shape, Groups) else REPO_PATTERN
        for index, text in raw.texts(given):
            if not re.fullmatch(pattern, text):
                continue
            try:
                yield index, shape.value(text, names)
            except BadValueError as error:
                # Anything else is a group among repos, or the reverse.
                is_slip = error.code == "unknown-repo" and error.repair in names.repos.values()
                fix = f"Write `{error.repair}`." if is_slip else error.fix
                self._report.error(error.code, (*place, index), error.message, fix)

    def _groups(self, names: Vocabulary) -> Iterator[tuple[str, tuple[str, ...]]]:
        for name, given in raw.mapping(self._data.get("repo_groups")).items():
            place: Place = ("repo_groups", name)
            repos = dict(self._values(Repos(), given, place, names))
            for index, repo in repos.items():
                self._lines[f"repo_groups.{name} {repo}"], _ = self._report.position(
                    (*place, index)
                )
            yield name.lower(), tuple(repos.values())

    def _owners(self, names: Vocabulary) -> None:
        for index, owners in enumerate(raw.items(self._data.get("owners"))):
            for key, shape in (("repos", Repos()), ("groups", Groups())):
                given = raw.mapping(owners).get(key)
                list(self._values(shape, given, ("owners", index, key), names))

    def _entries(
        self, entries: list[object], place: Place, names: Vocabulary, skip: set[int]
    ) -> dict[Power, Given]:
        powers = read_entries(entries, place, names, self._report, skip=skip)
        self._mentions += mentions_in(powers, self._report)
        return powers

    def _bundles(self, names: Vocabulary) -> Iterator[tuple[str, Expansion]]:
        bundles = raw.mapping(self._data.get("custom_capabilities"))
        custom = (bundles.keys() - CATALOG.keys()) | self._taken
        for name, bundle in bundles.items():
            place: Place = ("custom_capabilities", name)
            if name not in custom:
                message = f"{show(name)} is a built-in capability."
                fix = "Give the bundle another name."
                self._report.error("reserved-name", place, message, fix, key=True)
            entries, place = raw.items(raw.mapping(bundle).get("includes")), (*place, "includes")
            nested = set(_nested(entries, custom, place, self._report))
            powers = self._entries(entries, place, names, nested)
            given = {power.capability for power in powers}
            if any(key in CATALOG and key not in given for e in entries for key in raw.mapping(e)):
                self._with_no_repo.add(name)
            if name in custom and re.fullmatch(NAME_PATTERN, name.lower()):
                yield name, {power: given.group for power, given in powers.items()}

    def _roles(self, names: Vocabulary) -> Iterator[tuple[str, ExpandedRole]]:
        for name, role in raw.mapping(self._data.get("roles")).items():
            entries = raw.items(raw.mapping(role).get("capabilities"))
            found = self._entries(entries, ("roles", name, "capabilities"), names, set())
            powers = {power: given for power, given in found.items() if self._grantable(power)}
            for power, (place, _) in powers.items():
                self._lines[f"roles.{name} {line_key(power)}"], _ = self._report.position(place)
            try:
                settings = Role.model_validate(role)
            except ValidationError:  # It is reported with the rest of the file.
                settings = Role()
            yield name.lower(), ExpandedRole(settings, frozenset(powers), groups_in(powers))

    def _exceptions(self) -> None:
        for name, rule in raw.mapping(self._data.get("rules")).items():
            for index, slug in raw.texts(raw.mapping(rule).get("except")):
                position = self._report.position(("rules", name, "except", index))
                self._mentions.append(Mention(slug, OFFICE_FILE, *position, rule=name))


def _nested(entries: list[object], custom: set[str], place: Place, report: Report) -> Iterator[int]:
    for index, entry in enumerate(entries):
        name = next(iter(entry), None) if isinstance(entry, dict) else entry
        if isinstance(name, str) and name in custom:
            message = f"A custom capability cannot include another, here {show(name)}."
            fix = "List the built-in entries themselves."
            report.error("nested-capability", (*place, index), message, fix)
            yield index
