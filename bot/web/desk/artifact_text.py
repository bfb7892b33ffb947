"""The start of a text file, as lines or as a table. What is shown is whole and as it was written.

csv's sniffer takes the comma in `Müller;1,50` for the delimiter. So it is shown only the first
line, without what belongs to the values, and a table is made only if one reading fits the rows.
"""

import csv
import re
from dataclasses import dataclass
from io import StringIO

# Under csv's limit for one field.
LONGEST_TEXT = 100_000
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# Quotes, over which the sniffer also backtracks for seconds, and the commas in `1,50` and in
# `Müller, Eva`.
_IN_VALUES = re.compile(r"\"[^\"]*\"?|'|(?<=\d),(?=\d)|, +(?=[^\s\"])")
_UNDIVIDED = "its first line is not divided into columns"

Rows = list[list[str]]


class NoTableError(Exception):
    """Says why the text is better shown as it is."""


@dataclass(frozen=True)
class Excerpt:
    text: str
    cut: bool


def excerpt(data: bytes) -> Excerpt | None:
    """Up to a line's end. None if the bytes are not UTF-8."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    if len(text) <= LONGEST_TEXT:
        return Excerpt(text, cut=False)
    return Excerpt(text[: max(text.rfind(end, 0, LONGEST_TEXT) for end in "\r\n") + 1], cut=True)


def table(start: Excerpt, delimiter: str | None = None) -> Rows:
    """`delimiter` is for a file whose name gives it."""
    rows = _rows(start, delimiter or _sniffed(start))
    if not rows or len(rows[0]) == 1:
        raise NoTableError(_UNDIVIDED)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise NoTableError(
                f"its first row has {len(rows[0])} cells, and row {number} has {len(row)}"
            )
    return rows


def is_heading(row: list[str]) -> bool:
    """A file may have none. An amount in its first row shows that."""
    return not any(re.search(r"\d[.,]\d", cell) for cell in row)


def _sniffed(start: Excerpt) -> str:
    first = re.split("[\r\n]", _IN_VALUES.sub("x", start.text.lstrip("\r\n")), maxsplit=1)[0]
    fitting = [each for each in _DELIMITERS if each in first and _divides(start, each)]
    if len(fitting) > 1:
        either = " or ".join(_DELIMITERS[each] for each in fitting)
        raise NoTableError(f"either {either} could divide its columns")
    try:
        return csv.Sniffer().sniff(first, "".join(fitting or _DELIMITERS)).delimiter
    except csv.Error:
        has_comma = "," in start.text.lstrip().partition("\n")[0]
        why = "its commas could be part of the values" if has_comma else _UNDIVIDED
        raise NoTableError(why) from None


def _divides(start: Excerpt, delimiter: str) -> bool:
    try:
        return all(len(row) > 1 for row in _rows(start, delimiter))
    except NoTableError:
        return False


def _rows(start: Excerpt, delimiter: str) -> Rows:
    """With the usual quoting. The sniffer's would take the apostrophes in French for quotes."""
    rows: Rows = []
    lines = StringIO(start.text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if len(row) > 1 or "".join(row).strip():
                rows.append(row)
    except csv.Error as error:
        # The cut may fall on a line break within quotes. That row is left out.
        if not (start.cut and "unexpected end of data" in str(error)):
            raise NoTableError(f"the quotes in row {len(rows) + 1} do not pair up") from None
    return rows
