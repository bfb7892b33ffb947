"""What an artifact's folder and files may be called.

Any script will do. A name is refused if it could leave the folder, pass for another name, be read
as instructions, or keep someone from cloning the vault.
"""

import re
import unicodedata
from collections.abc import Iterable

from bot.office.operation import invalid
from policy_schema.model.problems import printable, show

# Invisible, but part of the spelling in Persian and in Indic scripts, and of many emoji.
_JOINERS = "\u200c\u200d"
_INSTRUCTIONS = ("claude.md", "claude.local.md", "agents.md")
_LONGEST_PART = 200


def composed(path: str) -> str:
    """One spelling for `é`, which macOS writes as `e` and an accent."""
    return unicodedata.normalize("NFC", path)


def among(files: Iterable[str], given: str) -> str | None:
    """The name as it is stored. An earlier release stored names as they were spelled."""
    alike = [name for name in files if composed(name) == composed(given)]
    return given if given in alike else next(iter(alike), None)


def checked_path(given: str, others: Iterable[str]) -> str:
    path = composed(given)
    for part in path.split("/"):
        if fault := _fault(part):
            raise invalid(
                f"{show(path)} is not a path inside the artifact: {fault}. "
                "Use a relative path like data/q3.csv."
            )
        if _folded(part) in _INSTRUCTIONS:
            raise invalid(f"{show(path)} would be read as instructions. Give it another name.")
    new = f"{_folded(path)}/"
    if any(new.startswith(old := f"{_folded(other)}/") or old.startswith(new) for other in others):
        raise invalid(f"{show(path)} is given twice, or as both a file and a folder.")
    return path


def slug(title: str) -> str:
    """Latin letters lose their accents. In other scripts, such marks are part of the word."""
    letters = ""
    for char in unicodedata.normalize("NFKD", title).casefold():
        kind = unicodedata.category(char)[0]
        if kind in "LN" or (kind == "M" and not letters[-1:].isascii()):
            letters += char
        elif char.isascii() or kind == "Z":
            letters += " "
    name = composed("-".join(letters.split()))[:60]
    return name.encode()[:180].decode(errors="ignore").rstrip("-") or "artifact"


def legible(text: str) -> str:
    """With what is invisible, or would reorder the text, spelled out."""
    if text.isprintable():
        return text
    return "".join(printable(c) if _is_hidden(c) and c not in "\t\r\n" else c for c in text)


def _fault(part: str) -> str | None:
    name = _folded(part)
    if hidden := next(filter(_is_hidden, part), None):
        return f"U+{ord(hidden):04X} is a control or invisible character"
    if not name:
        return "it starts or ends with a slash, or has two in a row"
    # This rules out `..`, `.git` and `.claude` at once.
    if name.startswith("."):
        return "no name in it may start with a dot"
    if re.fullmatch(r"git~\d", name):
        return f"Windows takes {part} for .git"
    if found := re.search(r'[\\<>:"|?*]', name):
        return f"Windows cannot check out a name with {found[0]} in it"
    if found := re.search("%(2e|2f|5c)", name):
        return f"an address would turn {found[0]} into a dot or a slash"
    if name != name.strip() or name.endswith("."):
        return "no name in it may start or end with a space, or end with a dot"
    if len(part.encode()) > _LONGEST_PART:
        return f"a name in it is longer than {_LONGEST_PART} bytes"
    return None


def _is_hidden(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp") and char not in _JOINERS


def _folded(name: str) -> str:
    """As the most forgiving file system compares names."""
    return re.sub(f"[{_JOINERS}]", "", name).casefold()
