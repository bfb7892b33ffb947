"""Names the cause when libyaml refuses a file.

libyaml reports where it gave up, which is often a line past the mistake and in words meant for
parser authors. This looks at the lines around that point for the slips that people make.
"""

import codecs
import re

from yaml import MarkedYAMLError
from yaml.reader import ReaderError

from policy_schema.model.layout import MAX_DEPTH
from policy_schema.model.problems import Report, printable
from policy_schema.model.yaml_text import MISSING_SPACE

# Each cause is a code, a message and a fix.
NO_BREAK_SPACE = (
    "no-break-space",
    "A no-break space stands where YAML needs an ordinary space.",
    "Retype the spaces on this line; they often come from pasted text.",
)
CURLY_QUOTES = (
    "curly-quotes",
    "YAML does not read curly quotes as quotes.",
    'Use straight quotes (") instead.',
)
TOO_DEEP = (
    "too-deep",
    f"The file is nested more than {MAX_DEPTH} levels deep.",
    "Remove the extra nesting.",
)
_CONFLICT = (
    "merge-conflict",
    "The file still has merge-conflict markers.",
    "Keep one side of the conflict and delete the marker lines.",
)
_FENCE = (
    "code-fence",
    "The file still has a Markdown code fence.",
    "Delete the lines of backticks.",
)
_TAB = ("tab", "YAML does not allow a tab here.", "Replace the tab with spaces.")
_DASH = (
    "missing-space",
    "A space is missing after the dash.",
    "Put a space after the dash, as in `- item`.",
)
_COLON_IN_TEXT = (
    "yaml-syntax",
    "A colon inside unquoted text is read as the start of another key.",
    "Put the text in double quotes, or move the second key to a line of its own.",
)
_UNCLOSED = "yaml-syntax", "A {0} opened here is not closed properly.", "Close the {0}."

ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"
OPENING_QUOTES, CLOSING_QUOTES = "\u201c\u2018\u201e", "\u201d\u2019\u201c"

_SLIPS = (
    (r"^ *(```)", _FENCE),
    (rf"(?:^ *-?|:)([{ODD_SPACES}])", NO_BREAK_SPACE),
    (r"^[ -]*(\t)", _TAB),
    (r"(?:^[ -]*|[{,] *)[A-Za-z][\w.-]*(:)(?!//)\S", MISSING_SPACE),
    (r"^ *(-)[A-Za-z]", _DASH),
    (rf"[-:\[,] *([{OPENING_QUOTES}])", CURLY_QUOTES),
    (r"^[ -]*[\w.-]+: +[^\s\"'{\[#][^#]*?(:)(?: |$)", _COLON_IN_TEXT),
)
_OPENERS = {"quoted scalar": "quote", "flow sequence": "bracket", "flow mapping": "brace"}
_LONGEST_LINE = 2000


def explain(error: MarkedYAMLError | ReaderError, data: bytes, report: Report) -> None:
    if isinstance(error, ReaderError):
        _explain_bytes(error, data, report)
        return
    line, column, (code, message, fix) = _cause(error, _lines(data))
    report.error_at(code, line + 1, column + 1, message, fix)


def _lines(data: bytes) -> list[str]:
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", "replace")
    return re.split("\r\n|[\r\n\x85\u2028\u2029]", text)


def _explain_bytes(error: ReaderError, data: bytes, report: Report) -> None:
    before = _lines(data[: error.position])
    where = len(before), len(before[-1]) + 1
    if "control" in error.reason and error.character:
        message = f"The file holds the control character U+{error.character:04X}."
        report.error_at("control-character", *where, message, "Delete that character.")
    else:
        message = "The file is not UTF-8 text; it may be saved as Latin-1 or Windows-1252."
        if not error.character:
            message = "The file is not UTF-8 text; it may be binary, or UTF-16 without a BOM."
        report.error_at("encoding", *where, message, "Save the file as UTF-8.")


def _cause(error: MarkedYAMLError, lines: list[str]) -> tuple[int, int, tuple[str, str, str]]:
    for number, text in enumerate(lines):
        if text.startswith(("<<<<<<<", ">>>>>>>")):
            return number, 0, _CONFLICT
    context = error.context or ""
    end = error.problem_mark
    start = error.context_mark or end
    assert start and end
    # libyaml's scanner reads ahead, so it can reach its own depth limit before ours applies.
    if "depth" in (error.problem or ""):
        return end.line, end.column, TOO_DEEP
    if "alias" in context:
        word = re.split(r"[\s,\]}]", lines[start.line][start.column :], maxsplit=1)[0]
        fix = f'Put it in quotes: `"{printable(word[:253])}"`.'
        return (
            start.line,
            start.column,
            ("unquoted-star", "An unquoted * starts a YAML alias.", fix),
        )

    last = min(end.line, len(lines) - 1)
    earlier = (n for n in range(last - 1, -1, -1) if lines[n].strip()[:1] not in ("", "#"))
    suspects = (last, min(start.line, last), next(earlier, last))
    for pattern, cause in _SLIPS:
        for number in suspects:
            if match := re.search(pattern, lines[number][:_LONGEST_LINE]):
                return number, match.start(1), cause

    if "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        message = "A backslash inside double quotes starts an escape."
        return end.line, end.column, ("yaml-syntax", message, "Use single quotes instead.")
    for construct, opener in _OPENERS.items():
        if construct in context:
            code, message, fix = _UNCLOSED
            return start.line, start.column, (code, message.format(opener), fix.format(opener))
    message = f"This is not valid YAML: {error.problem}."
    fix = "Line this up with the keys or items beside it, and quote text that starts with a symbol."
    return last, end.column, ("yaml-syntax", message, fix)
