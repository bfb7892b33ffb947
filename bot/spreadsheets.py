"""CSV in which text stays text when a spreadsheet opens it, written a row at a time.

An apostrophe goes before whatever would be read as a formula. Nothing else in a value changes.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

# Excel reads a file as UTF-8 only after this mark. Most programs take it for part of a heading.
BOM = "\ufeff"

# Where lists are written with semicolons, Excel sees no quotes in a line of commas. So a cell can
# also start after a semicolon, a tab or a line break. East Asian versions take full-width signs.
_PIECE = re.compile(r"[^;\t\r\n]+")
_FORMULA = re.compile(r'[\s"\x00\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]')
_START = re.compile(rf" *[\t\r]|{_FORMULA.pattern}")


def lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Each row with its CRLF. A number stays a number, and None is an empty cell."""
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([headings], rows):
        writer.writerow(map(_cell, row))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def write(
    path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]], *, bom: bool = False
) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(BOM * bom)
        file.writelines(lines(headings, rows))


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = _PIECE.sub(lambda piece: "'" * bool(_FORMULA.match(piece[0])) + piece[0], str(value))
    return "'" * bool(_START.match(text)) + text
