"""What is wrong with a file, where, and how to put it right.

Checks work on plain values and name a place by its path, such as ("run", "mode"). A Report turns
that into a line and column, so the same check serves a YAML file and a JSON argument.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from policy_schema.model.layout import MAX_PROBLEMS

Severity = Literal["error", "warning"]
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    severity: Severity
    code: str
    file: str
    line: int
    column: int
    message: str
    fix: str


@dataclass(frozen=True)
class RuleBroken(Problem):
    """The files are well formed, so their agents still count as read."""

    rule: str


class Mark(Protocol):
    """A position as libyaml gives it, counted from 0."""

    @property
    def line(self) -> int: ...
    @property
    def column(self) -> int: ...


class BadValueError(ValueError):
    """One value breaks a rule. `repair` is the value that was evidently meant, if any."""

    def __init__(self, code: str, message: str, fix: str, repair: str | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.fix, self.repair = code, message, fix, repair


class Report:
    """Collects the errors of one file."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.keys: dict[Place, Mark] = {}
        self.values: dict[Place, Mark] = {}
        self._problems: list[Problem] = []

    def position(self, place: Place, *, key: bool = False) -> tuple[int, int]:
        """Where the value (or its key) starts; failing that, the nearest thing around it."""
        while True:
            mark = (key and self.keys.get(place)) or self.values.get(place)
            if mark:
                return mark.line + 1, mark.column + 1
            if not place:
                return 1, 1
            place, key = place[:-1], True

    def error(self, code: str, place: Place, message: str, fix: str, *, key: bool = False) -> None:
        self.error_at(code, *self.position(place, key=key), message, fix)

    def error_at(self, code: str, line: int, column: int, message: str, fix: str) -> None:
        if len(self._problems) > MAX_PROBLEMS:
            return
        if len(self._problems) == MAX_PROBLEMS:
            code, message = "too-many-problems", f"This file has more than {MAX_PROBLEMS} errors."
            fix = "Mend the ones shown and validate again."
        self._problems.append(Problem("error", code, self.file, line, column, message, fix))

    @property
    def problems(self) -> list[Problem]:
        return in_order(self._problems) if self._problems else []


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    # A missing office.yaml means the wrong folder, which explains every other problem.
    return sorted(problems, key=lambda p: (p.code != "missing-office", p.file, p.line, p.column))


def printable(text: str) -> str:
    """The text with control and invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(value: object) -> str:
    """A user's value as it may stand in a message: quoted, short and on one line."""
    if value is None:
        return "nothing"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    text = str(value)
    return f'"{printable(text if len(text) <= 60 else text[:57] + "...")}"'


def with_full_stop(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def listing(words: Iterable[str], joint: str = "and", most: int | None = None) -> str:
    """Words as prose: "a", "a and b", "a, b and c"."""
    items = list(words)
    if most is not None and len(items) > most + 1:
        items[most:] = [f"{len(items) - most} more"]
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)
