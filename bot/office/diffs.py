"""Reads git's unified diff as it arrives, and holds no more than a page of it."""

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from bot.forge.collaboration import Side
from bot.office.paging import pieces

# Longer than any line that names a path.
_LONGEST_LINE = 20_000
_HUNK = re.compile(r"@@ -([0-9]+)(?:,([0-9]+))? \+([0-9]+)(?:,([0-9]+))? @@")
_MOST_NAMED = 1000


def page_of(chunks: Iterable[bytes], page: int, room: int) -> tuple[str | None, bool]:
    """The page, or None past the last, and whether another follows."""
    pages = pieces(_text(chunks), room)
    for number, text in enumerate(pages, 1):
        if number == page:
            return text, next(pages, None) is not None
    return None, False


@dataclass
class ShownLines:
    # The first of the files that have lines.
    files: list[str] = field(default_factory=list)
    # For the files that were asked about: the lines of each hunk.
    hunks: dict[tuple[str, Side], list[range]] = field(default_factory=dict)


def shown_lines(chunks: Iterable[bytes], wanted: Collection[str]) -> ShownLines:
    """It stops reading once it has passed every wanted file."""
    shown, missing = ShownLines(), set(wanted)
    in_header, file = False, ""
    for line in _lines(_text(chunks)):
        if line.startswith("diff --git "):
            if not missing:
                break
            in_header, file = True, ""
        elif in_header and line.startswith(("--- ", "+++ ")):
            file = _path(line[4:]) or file
        elif hunk := _HUNK.match(line):
            if in_header and len(shown.files) < _MOST_NAMED:
                shown.files.append(file)
            in_header = False
            if file in wanted:
                missing.discard(file)
                old, old_count, new, new_count = map(int, hunk.groups("1"))
                shown.hunks.setdefault((file, "old"), []).append(range(old, old + old_count))
                shown.hunks.setdefault((file, "new"), []).append(range(new, new + new_count))
    return shown


def _text(chunks: Iterable[bytes]) -> Iterator[str]:
    return codecs.iterdecode(chunks, "utf-8", "replace")


def _lines(texts: Iterable[str]) -> Iterator[str]:
    """Of a very long line, only its start."""
    begun = ""
    for text in texts:
        *ended, rest = text.split("\n")
        for line in ended:
            yield begun + line
            begun = ""
        begun = (begun + rest)[:_LONGEST_LINE]
    yield begun


def _path(name: str) -> str | None:
    """Git puts a tab after a name with a space, and quotes an unusual one as C would."""
    name = name.removesuffix("\t")
    if name.startswith('"'):
        raw = name[1:-1].encode().decode("unicode_escape", "replace").encode("latin-1", "replace")
        name = raw.decode(errors="replace")
    return None if name == "/dev/null" else name[2:]
