"""Recognises paths that were meant to be a personnel file or office.yaml.

A missing personnel file fires its agent. A file that is merely misnamed must therefore be an error
that names the right path, and must say whose file it is.
"""

import re
from collections.abc import Container
from typing import NamedTuple
from unicodedata import normalize

from policy_schema.model.layout import AGENTS_DIR, OFFICE_FILE, SLUG_RULE, is_slug, personnel_path
from policy_schema.model.problems import Problem
from policy_schema.model.suggest import Speller

_AGENTS = Speller([AGENTS_DIR])
_OFFICE = Speller(["office"])
_PERSONNEL = Speller(["personnel", "personal"])
_DATA_FILE = re.compile(r"(.*?)\.(?:ya?ml|json)(?:\.txt|\.ya?ml)?")


class NearMiss(NamedTuple):
    problem: Problem
    slugs: tuple[str, ...] = ()


def may_hold_policy(folder: str) -> bool:
    """Whether a file in or below this folder could be a personnel file, or a near miss of one."""
    top, *below = _parts(folder)
    return not below or _AGENTS.slip(top) is not None


def near_miss(path: str, symlink: bool, agents: Container[str]) -> NearMiss | None:
    """What a path outside the layout was meant to be. `agents` have a file at the right path."""
    *folders, name = _parts(path)
    if name.startswith((".", "readme")):
        return None
    data_file = _DATA_FILE.fullmatch(name)
    stem = data_file[1] if data_file else None
    is_personnel = stem is not None and _PERSONNEL.slip(stem) is not None

    if not folders:
        if path == AGENTS_DIR or (symlink and name == AGENTS_DIR):
            message = f"{AGENTS_DIR} is a link, submodule or file, so no agent can be read."
            fix = "Make it an ordinary folder."
            return NearMiss(Problem("error", "layout-unreadable", path, 1, 1, message, fix))
        if stem and _OFFICE.slip(stem):
            return NearMiss(_misplaced(path, f"Rename it to `{OFFICE_FILE}`."))
        return None
    if not _AGENTS.slip(folders[0]):
        # An agent's folder that was dragged out of agents/.
        moved = is_personnel and len(folders) == 1 and _slug(folders[0]) not in agents
        return _meant_for(path, folders[0]) if moved else None

    if len(folders) == 1:
        if stem is not None:
            return _meant_for(path, "" if is_personnel else stem.removesuffix(".personnel"))
        if symlink or path == f"{AGENTS_DIR}/{_slug(name)}":
            message = "This is a link, submodule or file, not an agent's folder."
            slug = _slug(name)
            fix = f"Make it an ordinary folder that holds `{personnel_path(slug or '<slug>')}`."
            problem = Problem("error", "symlink", path, 1, 1, message, fix)
            return NearMiss(problem, (slug,) if slug else ())
        return None

    outer = _slug(folders[1])
    if is_personnel:
        miss = _meant_for(path, folders[-1])
        # In agents/a/b/personnel.yaml any name may be the agent's.
        around = (slug for slug in map(_slug, folders[1:]) if slug and slug not in agents)
        return NearMiss(miss.problem, tuple(dict.fromkeys((*miss.slugs, *around))))
    if outer not in agents and len(folders) == 2 and (stem or name.startswith("personnel")):
        return _meant_for(path, folders[1])
    return None


def _parts(path: str) -> list[str]:
    return [part.strip().lower() for part in re.split(r"[/\\]", path)]


def _slug(name: str) -> str:
    letters = normalize("NFKD", name).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall("[a-z0-9]+", letters))
    return slug if is_slug(slug) else ""


def _meant_for(path: str, name: str) -> NearMiss:
    if slug := _slug(name):
        return NearMiss(_misplaced(path, f"Move it to `{personnel_path(slug)}`."), (slug,))
    fix = f"Move it to `{personnel_path('<slug>')}`. A slug is {SLUG_RULE}."
    return NearMiss(_misplaced(path, fix))


def _misplaced(path: str, fix: str) -> Problem:
    return Problem("error", "misplaced-file", path, 1, 1, "A file at this path is not read.", fix)
