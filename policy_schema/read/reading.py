"""Reads a whole policy repo, given as a mapping of paths to files.

A file's reading depends only on its bytes and the office, so it is cached by blob id. What depends
on the other files (near misses, unknown agents, rules) is worked out on each read.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.layout import AGENTS_DIR, MAX_AGENTS, OFFICE_FILE, slug_of
from policy_schema.model.models import Budget, Office
from policy_schema.model.policy import Personnel, Policy, Power, Reading
from policy_schema.model.problems import Problem, Report, in_order, show
from policy_schema.model.suggest import Speller
from policy_schema.read.definitions import definitions, vocabulary
from policy_schema.read.document import fits
from policy_schema.read.entries import read_entries
from policy_schema.read.near_misses import near_miss
from policy_schema.read.office_file import OfficeReading, read_office_file
from policy_schema.read.personnel_file import Mention, PersonnelReading, read_personnel_file
from policy_schema.read.rules import problems_with

T = TypeVar("T")


class File(NamedTuple):
    # The git blob id. A file without one is never cached.
    id: str | None
    size: int
    read: Callable[[], bytes]
    symlink: bool = False


class Reader:
    """Keeps the latest `capacity` readings: by default the largest repo under three offices."""

    def __init__(self, capacity: int = 3 * (MAX_AGENTS + 1)) -> None:
        self._capacity = capacity
        self._cache: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = Lock()

    def read(self, files: Mapping[str, File], fallback_office: Office | None = None) -> Reading:
        with self._lock:
            return self._read(files, fallback_office)

    def _read(self, files: Mapping[str, File], fallback_office: Office | None) -> Reading:
        office = self._office(files.get(OFFICE_FILE))
        names = office.names
        if office.office is None and fallback_office is not None:
            names = vocabulary(fallback_office)
        problems = list(office.errors)
        slugs = {path: slug_of(path) for path in files}
        paths = {slug: path for path, slug in slugs.items() if slug}
        if len(paths) > MAX_AGENTS:
            message = f"There are more than {MAX_AGENTS:,} agents."
            fix = "Delete the folders of terminated agents, or split the office."
            problems.append(Problem("error", "too-many-agents", AGENTS_DIR, 1, 1, message, fix))
            return Reading(office.office, {}, dict.fromkeys(paths), tuple(problems), office.lines)

        agents: dict[str, Personnel] = {}
        invalid: dict[str, Personnel | None] = {}
        mentions = list(office.mentions)
        for slug, path in sorted(paths.items()):
            personnel, errors, named = self._personnel(slug, path, files[path], names)
            mentions += named
            if personnel and not errors:
                agents[slug] = personnel
            else:
                invalid[slug] = personnel
                problems += errors
        for path, file in files.items():
            if slugs[path] or path == OFFICE_FILE:
                continue
            if miss := near_miss(path, file.symlink, paths):
                problems.append(miss.problem)
                for slug in miss.slugs:
                    invalid.setdefault(slug, agents.pop(slug, None))
        problems += _unknown_agents(mentions, frozenset((*agents, *invalid)))
        if office.office:
            # An agent with another error is checked too, so that all can be mended at once.
            parts = {slug: _for_rules(part) for slug, part in invalid.items() if part}
            policy = Policy(office.office, {**agents, **parts}, office.lines)
            problems += problems_with(definitions(office.office).rules, policy)
        found = tuple(in_order(problems))
        return Reading(
            office.office, agents, invalid, found, office.lines, office.repos, office.mcp_servers
        )

    def _office(self, file: File | None) -> OfficeReading:
        if file is None:
            message = f"There is no {OFFICE_FILE}."
            fix = "Add it at the top of the policy repo, or point to the folder that holds it."
            return OfficeReading(
                None, [Problem("error", "missing-office", OFFICE_FILE, 1, 1, message, fix)]
            )
        if refusal := _refusal(OFFICE_FILE, file):
            return OfficeReading(None, refusal)
        return self._cached(file, OFFICE_FILE, lambda: read_office_file(file.read()))

    def _personnel(self, slug: str, path: str, file: File, names: Vocabulary) -> PersonnelReading:
        if refusal := _refusal(path, file):
            return PersonnelReading(None, refusal)
        return self._cached(
            file, (path, names), lambda: read_personnel_file(slug, file.read(), names)
        )

    def _cached(self, file: File, context: Hashable, read: Callable[[], T]) -> T:
        if file.id is None:
            return read()
        key = file.id, context
        result: T | None = self._cache.pop(key, None)
        self._cache[key] = result = result or read()
        if len(self._cache) > self._capacity:
            self._cache.popitem(last=False)
        return result


def read_personnel(
    slug: str, data: bytes, office: Office
) -> tuple[Personnel | None, list[Problem]]:
    """One personnel file, or None if it has an error. Recipients and rules are not checked."""
    personnel, errors, _ = read_personnel_file(slug, data, vocabulary(office))
    return None if errors else personnel, errors


def read_entry(
    entry: object, office: Office, *, window: bool = False
) -> tuple[frozenset[Power], list[Problem]]:
    """The powers of one capability entry given as JSON values; none if it has an error."""
    report = Report("")
    powers = read_entries([entry], (), vocabulary(office), report, window=window)
    problems = report.problems
    return frozenset(() if problems else powers), problems


def _for_rules(part: Personnel) -> Personnel:
    """Gives a file whose budget could not be read one of zero, so it breaks no budget rule too."""
    if part.budget is None and not part.lines.keys().isdisjoint(("budget", "extends")):
        return replace(part, budget=Budget(daily_usd=0))
    return part


def _refusal(path: str, file: File) -> list[Problem]:
    report = Report(path)
    if file.symlink:
        report.error("symlink", (), "The file is a link.", "Replace it with an ordinary file.")
    else:
        fits(file.size, report)
    return report.problems


@lru_cache(maxsize=2)
def _speller(slugs: frozenset[str]) -> Speller:
    return Speller(sorted(slugs))


def _unknown_agents(mentions: Iterable[Mention], slugs: frozenset[str]) -> Iterator[Problem]:
    unknown = [mention for mention in mentions if mention.slug not in slugs]
    if not unknown:
        return
    speller = _speller(slugs)
    meant = {slug: speller.slip(slug) for slug in {mention.slug for mention in unknown}}
    for slug, file, line, column, rule in unknown:
        remove = (
            f"If you meant `{meant[slug]}`, write that; else remove" if meant[slug] else "Remove"
        )
        if rule:
            message = f"The rule {show(rule)} excepts {show(slug)}, who is not an agent."
            fix = f"{remove} the name, unless that hire comes next: it will not be bound."
            yield Problem("warning", "unknown-exception", file, line, column, message, fix)
            continue
        fix = f"{remove} the name, or the whole entry if it is the only one."
        message = f'mail.send names "{slug}", who is not an agent.'
        yield Problem("warning", "unknown-recipient", file, line, column, message, fix)
