"""Each CSV file: its columns, and the bounded part of it that the page shows."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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
    # The page shows this many rows: the first by `order`, or else as the file has them.
    most: int = 200
    order: str = ""
    # If set, the page counts the rows that agree in `order`, and does not list them.
    counted: bool = False


POWERS = Sheet(
    "powers",
    "agent capability target from until began ended ended_in ended_by through file line "
    "line_in_commit proposed_by approved_by reviewed_by approved_at pull commit waited_since "
    "use last_used last_read why_unknown",
    most=1000,
    order="agent capability target from",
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
USES = Sheet(
    "uses", "day agent capability target first last", 500, "agent capability target", counted=True
)
RUNS = Sheet(
    "runs", "id agent started_by started_at ended_at outcome cost_usd calls machine commit", 100
)
LEDGER = Sheet("ledger", " ".join(ledger_search.COLUMNS), order="kind", counted=True)

_MOST_IN_A_CELL = 400


@dataclass
class WrittenSheet:
    file: str
    count: int = 0
    sha256: str = ""
    # For the page, and how many lines it would have without its limit.
    shown: list[dict[str, str]] = field(default_factory=list)
    lines: int = 0


def write(folder: Path, sheet: Sheet, rows: Iterable[Cells], *, bom: bool) -> WrittenSheet:
    columns, order = sheet.columns.split(), sheet.order.split()
    written, counts = WrittenSheet(f"{sheet.name}.csv"), Counter[tuple[str, ...]]()
    kept: list[Cells] = []

    def trim() -> None:
        kept.sort(key=lambda row: [row[name] for name in order])
        del kept[sheet.most :]

    def values() -> Iterator[Sequence[object]]:
        for row in rows:
            cells = {name: _plain(row[name]) for name in columns}
            written.count += 1
            if sheet.counted:
                counts[tuple(row[name] for name in order)] += 1
            else:
                kept.append(cells)
                if len(kept) > 2 * sheet.most:
                    trim()
            yield list(cells.values())

    spreadsheets.write(folder / written.file, columns, values(), bom=bom)
    with (folder / written.file).open("rb") as file:
        written.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    kept += (dict(zip(order, key, strict=True), count=count) for key, count in counts.items())
    trim()
    written.lines = len(counts) if sheet.counted else written.count
    written.shown = [{name: _short(value) for name, value in row.items()} for row in kept]
    return written


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return stamp(value)
    return ", ".join(value) if isinstance(value, list | tuple) else value


def _short(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _MOST_IN_A_CELL else f"{text[:_MOST_IN_A_CELL]}…"
