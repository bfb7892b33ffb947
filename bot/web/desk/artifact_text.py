"""The start of a text file, as lines or as a table. What is shown is whole and as it was written.

csv's sniffer only proposes a delimiter. It takes the comma in `Müller;1,50` for one, so a table is
made only if no other reading fits the rows.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO

# Under csv's limit for one field.
LONGEST_TEXT = 100_000
# On quotes the sniffer's patterns backtrack, for seconds over a line of 300 characters.
_QUOTED = re.compile('"[^"]*"?|\'')
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# One that is neither inside a number, as in `1,50`, nor punctuation, as in `Müller, Eva`.
_BARE_COMMA = re.compile(r"(?<!\d),(?! +[^\s\"])|(?<=\d),(?!\d| +[^\s\"])")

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
    if delimiter:
        return _even(_rows(start, delimiter))
    faults = []
    for guess in _guesses(start.text):
        try:
            rows = _even(_rows(start, guess))
        except NoTableError as fault:
            faults.append(fault)
            continue
        for other in _DELIMITERS:
            if other != guess and _could_divide(start, other, len(rows)):
                both = sorted((_DELIMITERS[guess], _DELIMITERS[other]))
                raise NoTableError(f"either {' or '.join(both)} could divide its columns")
        if guess == "," and not _BARE_COMMA.search(start.text):
            raise NoTableError("its commas could be part of the values")
        return rows
    raise faults[0] if faults else NoTableError("its first line is not divided into columns")


def _guesses(text: str) -> Iterator[str]:
    """From the heading, where numbers cannot mislead the sniffer."""
    heading = re.split("[\r\n]", _QUOTED.sub("x", text.lstrip("\r\n")), maxsplit=1)[0]
    left = "".join(_DELIMITERS)
    while left:
        try:
            guess = csv.Sniffer().sniff(heading, left).delimiter
        except csv.Error:
            return
        yield guess
        left = left.replace(guess, "")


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


def _even(rows: Rows) -> Rows:
    if not rows or len(rows[0]) == 1:
        raise NoTableError("its first line is not divided into columns")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise NoTableError(
                f"its first row has {len(rows[0])} cells, and row {number} has {len(row)}"
            )
    return rows


def _could_divide(start: Excerpt, delimiter: str, count: int) -> bool:
    try:
        rows = _rows(start, delimiter)
    except NoTableError:
        return False
    return len(rows) >= count and all(len(row) > 1 for row in rows)
