"""Each CSV file: its columns, and the bounded part of it that the page shows."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bot import spreadsheets
from bot.clock import stamp
from bot.evidence.rows import Cells
from bot.store import ledger_search


@dataclass(frozen=True)
class Sheet:
    name: str
    # With spaces between them.
    columns: str
    # The page shows this many lines: the first by `order`, or else as the file has them.
    most: int = 200
    order: str = ""
    # Rows that agree in these columns share a line, which counts them and lists their targets.
    alike: str = ""


_OF_A_POWER = (
    "from until began ended ended_in ended_by through file line line_in_commit proposed_by "
    "approved_by reviewed_by approved_at pull commit waited_since use last_used last_read "
    "why_unknown"
)
POWERS = Sheet(
    "powers",
    f"agent capability target {_OF_A_POWER}",
    most=1000,
    order="agent capability from",
    alike=f"agent capability {_OF_A_POWER}",
)
APPROVALS = Sheet(
    "approvals",
    "in_force_at merged_at how pull commit proposed_by approved_by reviewed_by effect",
)
UNAPPROVED = Sheet(
    "unapproved", "in_force_at merged_at pull commit proposed_by merged_by why effect"
)
REQUESTS = Sheet(
    "requests",
    "id asked_at agent kind powers hours reason state decided_by decided_at note window_until",
)
SUSPENSIONS = Sheet("suspensions", "agent from until by reason resumed_by", order="from agent")
_USED = "agent capability target"
USES = Sheet("uses", f"day {_USED} first last", most=500, order=_USED, alike=_USED)
RUNS = Sheet(
    "runs", "id agent started_by started_at ended_at outcome cost_usd calls machine commit", 100
)
LEDGER = Sheet("ledger", " ".join(ledger_search.COLUMNS), order="kind", alike="kind")

_MOST_IN_A_CELL = 400


@dataclass(frozen=True)
class WrittenSheet:
    file: str
    count: int
    sha256: str
    # The page's lines, and how many rows they stand for.
    lines: list[dict[str, str]]
    shown: int


def write(folder: Path, sheet: Sheet, rows: Iterable[Cells], *, bom: bool) -> WrittenSheet:
    path, columns, page = folder / f"{sheet.name}.csv", sheet.columns.split(), _PageLines(sheet)

    def values() -> Iterator[Sequence[object]]:
        for row in rows:
            cells = {name: _plain(row[name]) for name in columns}
            page.add(cells)
            yield list(cells.values())

    spreadsheets.write(path, columns, values(), bom=bom)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    page.trim()
    lines = [{name: _short(value) for name, value in line.items()} for line in page.kept.values()]
    shown = sum(line["rows"] for line in page.kept.values())
    return WrittenSheet(path.name, page.count, digest, lines, shown)


class _PageLines:
    """A line that is dropped never comes back: those that are kept only sort earlier."""

    def __init__(self, sheet: Sheet) -> None:
        self._most, self._order, self._alike = sheet.most, sheet.order.split(), sheet.alike.split()
        self.count = 0
        self.kept: dict[object, Cells] = {}

    def add(self, cells: Cells) -> None:
        self.count += 1
        key = tuple(cells[name] for name in self._alike) or self.count
        if (line := self.kept.get(key)) is None:
            self.kept[key] = cells | {"rows": 1}
            if len(self.kept) > 2 * self._most:
                self.trim()
            return
        line["rows"] += 1
        if "target" in cells and "target" not in self._alike:
            line["target"] = _short(f"{line['target']}, {cells['target']}")

    def trim(self) -> None:
        lines = sorted(self.kept.items(), key=lambda item: [item[1][name] for name in self._order])
        self.kept = dict(lines[: self._most])


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return stamp(value)
    return ", ".join(value) if isinstance(value, list | tuple) else value


def _short(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _MOST_IN_A_CELL else f"{text[:_MOST_IN_A_CELL]}…"
