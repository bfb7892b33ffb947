"""Reads one personnel file."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pydantic import ValidationError

from policy_schema.catalog import ANYONE
from policy_schema.catalog.vocabulary import ExpandedRole, Vocabulary
from policy_schema.model.layout import OFFICE_FILE, personnel_path, reserved_for
from policy_schema.model.models import PersonnelFile, Role
from policy_schema.model.policy import Personnel, Power, line_key
from policy_schema.model.problems import Problem, Report, listing, show
from policy_schema.read.document import load
from policy_schema.read.entries import Given, read_entries
from policy_schema.read.validation import report_empty, validate


class Mention(NamedTuple):
    """An agent named in a file. Whether it exists depends on the other files."""

    slug: str
    file: str
    line: int
    column: int
    # The rule that excepts it. Otherwise it is a recipient.
    rule: str = ""


class PersonnelReading(NamedTuple):
    # With errors, the part that could be read.
    personnel: Personnel | None
    errors: list[Problem]
    mentions: tuple[Mention, ...] = ()


def mentions_in(powers: Mapping[Power, Given], report: Report) -> tuple[Mention, ...]:
    """The recipients that are written in this file, rather than reached through a bundle."""
    return tuple(
        Mention(power.target, report.file, *report.position(place))
        for power, (place, _) in powers.items()
        if power.capability == "mail.send" and power.target != ANYONE and "to" in place
    )


def groups_in(powers: Mapping[Power, Given]) -> dict[str, str]:
    return {line_key(power): group for power, (_, group) in powers.items() if group}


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
    for key in ("budget", "extends"):
        if data.get(key, True) is None:
            report_empty(PersonnelFile, (key,), report)
    file = validate(PersonnelFile, data, report) or _readable_part(slug, data)
    powers = read_entries(file.capabilities, ("capabilities",), names, report)

    lines = {key: report.keys[key,].line + 1 for key in data}
    last, line = None, 1
    for power, given in powers.items():
        if given is not last:
            last, line = given, report.position(given.place)[0]
        lines[line_key(power)] = line
    role = _role(file.extends, names, report)
    inherited, groups = role.settings, groups_in(powers)
    if role.groups:
        groups |= {key: group for key, group in role.groups.items() if key not in lines}
    personnel = Personnel(
        slug=slug,
        name=file.name,
        role=file.role,
        status=file.status,
        instructions="\n\n".join(filter(None, (inherited.instructions, file.instructions))),
        run=file.run if "run" in data else inherited.run,
        budget=file.budget or inherited.budget,
        powers=role.powers.union(powers),
        lines=lines,
        extends=file.extends,
        groups=groups,
    )
    return PersonnelReading(personnel, report.problems, mentions_in(powers, report))


def _role(name: str | None, names: Vocabulary, report: Report) -> ExpandedRole:
    if name and name in names.roles:
        return names.roles[name]
    if name and "roles" not in names.unread:
        if meant := names.role_speller.nearest(name):
            fix = f"Write `extends: {meant}`."
        elif names.roles:
            fix = f"Use {listing(names.roles, 'or', most=20)}, or remove `extends`."
        else:
            fix = f"Remove `extends`, or have a human add the role to roles in {OFFICE_FILE}."
        message = f"{show(name)} is not one of the roles in {OFFICE_FILE}."
        report.error("unknown-role", ("extends",), message, fix)
    return _no_role()


@cache
def _no_role() -> ExpandedRole:
    return ExpandedRole(Role.model_construct(), frozenset(), {})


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
