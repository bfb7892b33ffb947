"""Reads one personnel file."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import ValidationError

from policy_schema.catalog import ANYONE
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.layout import OFFICE_FILE, personnel_path, reserved_for
from policy_schema.model.models import PersonnelFile
from policy_schema.model.policy import Personnel, Power, line_key
from policy_schema.model.problems import Place, Problem, Report
from policy_schema.read.document import load
from policy_schema.read.entries import read_entries
from policy_schema.read.validation import report_empty, validate


class Mention(NamedTuple):
    """A recipient named in a file. Whether it exists depends on the other files."""

    slug: str
    file: str
    line: int
    column: int


class PersonnelReading(NamedTuple):
    # With errors, the part that could be read.
    personnel: Personnel | None
    errors: list[Problem]
    mentions: tuple[Mention, ...] = ()


def mentions_in(powers: Mapping[Power, Place], report: Report) -> tuple[Mention, ...]:
    """The recipients that are written in this file, rather than reached through a bundle."""
    return tuple(
        Mention(power.target, report.file, *report.position(place))
        for power, place in powers.items()
        if power.capability == "mail.send" and power.target != ANYONE and "to" in place
    )


def read_personnel_file(slug: str, content: bytes, names: Vocabulary) -> PersonnelReading:
    report = Report(personnel_path(slug))
    if repo := _listed_vaults(names).get(slug):
        message = f"This agent's vault would be {repo}, which {OFFICE_FILE} lists in repos."
        fix = (
            "Give a new agent another slug. If this one is hired already, remove its vault from "
            "repos: a vault cannot be granted."
        )
        report.error_at("reserved-repo", 1, 1, message, fix)
    data = load(content, report)
    if data is None:
        return PersonnelReading(None, report.problems)
    if data.get("budget", True) is None:
        report_empty(PersonnelFile, ("budget",), report)
    file = validate(PersonnelFile, data, report) or _readable_part(slug, data)
    powers = read_entries(file.capabilities, ("capabilities",), names, report)

    lines = {key: report.keys[key,].line + 1 for key in data}
    for power, place in powers.items():
        lines[line_key(power)] = report.position(place)[0]
    personnel = Personnel(
        slug=slug,
        name=file.name,
        role=file.role,
        status=file.status,
        instructions=file.instructions,
        run=file.run,
        budget=file.budget,
        powers=frozenset(powers),
        lines=lines,
    )
    return PersonnelReading(personnel, report.problems, mentions_in(powers, report))


@lru_cache(maxsize=16)
def _listed_vaults(names: Vocabulary) -> Mapping[str, str]:
    """The office's repos that are named like a vault, by the agent whose vault each would be."""
    uses = ((reserved_for(repo), repo) for repo in names.repos.values())
    return {use.agent: repo for use, repo in uses if use and use.agent}


def _readable_part(slug: str, data: dict[str, Any]) -> PersonnelFile:
    stand_ins = {"name": slug, "role": "unknown"}
    part = stand_ins | {key: data[key] for key in PersonnelFile.model_fields if key in data}
    try:
        return PersonnelFile.model_validate(part)
    except ValidationError as failure:
        bad = {error["loc"][0] for error in failure.errors(include_url=False)}
    return PersonnelFile.model_validate(stand_ins | {k: v for k, v in part.items() if k not in bad})
