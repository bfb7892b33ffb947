"""An agent's text on the forge: one line of the office's, and under it the text as a quotation.

Every line of the text is put inside the quotation, so Markdown cannot lead out of it. What could
(HTML, footnotes, formulas) is written as character references, which show as the characters. None
of this depends on finding code spans just where the forge does: a span is left alone only if it
would be harmless as prose too. Fenced code is written anew, where nothing can hide its fences.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.review.comment import MARKER

WROTE = "wrote"
REVIEWED = "reviewed this"
REQUESTS_CHANGES = "requests changes"

_HEADING = re.compile(
    rf"\*\*Agent `([a-z0-9-]+)`\*\* ({WROTE}|{REVIEWED}|{REQUESTS_CHANGES})[:.](?:\n|\Z)"
)
_FENCE = re.compile(r"([ \t]*)(?:(`{3,})([^`]*)|(~{3,})(.*))")
# The forge draws these two, and a drawing can reach outside its box.
_LANGUAGE = re.compile(r"(?!math|mermaid)[\w+#-]{1,20}", re.ASCII | re.IGNORECASE)
_SPAN = re.compile(r"(?<![`\\])(`{1,3})(?!`)(.{1,500}?)(?<!`)\1(?!`)")
# HTML, formulas, footnotes, call-outs, the office's own line, and what `_unescaped` would undo.
_ACTIVE = re.compile(r"[<$]|\\(?=[<$(\[]|$)|\[(?=[\^!])|&(?=#)|[*_](?=[*_]?Agent\b)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_ELSEWHERE = re.compile(r"[\w.-][#!][0-9]|/(?:issues|pulls)/")
_ELSEWHERE_IN_TITLE = re.compile(r"/[\w.-]+[#!][0-9]|/[\w.-]+/(?:issues|pulls)/[0-9]")
_ESCAPED = re.compile(r"<code>((?:&#[0-9]{2,3};|[^<&])*)</code>|&#([0-9]{2,3});")


class Signed(NamedTuple):
    agent: str
    deed: str
    text: str


def sign(agent: str, text: str, deed: str = WROTE, *, confined: bool = False) -> str:
    """`confined`: the forge is to note the text in no other repo that it mentions."""
    heading = f"**Agent `{agent}`** {deed}"
    if not text.strip():
        return f"{heading}."
    lines: list[str] = []
    for language, block in _blocks(re.sub(r"\r\n?", "\n", text).strip("\n")):
        if language is None:
            lines += (_prose(line, confined) for line in block)
        else:
            code = [line.replace(MARKER, MARKER.replace(":", ": ")) for line in block]
            runs = re.findall("`{3,}", "\n".join(code))
            fence = "`" * max([3, *(len(run) + 1 for run in runs)])
            lines += [fence + language, *code, fence]
    return f"{heading}:\n\n" + "\n".join(f"> {line}" if line else ">" for line in lines)


def read(body: str) -> Signed | None:
    """Anyone can type such a line: only the author's account says whether to believe it."""
    body = body.replace("\r\n", "\n")
    found = _HEADING.match(body)
    if found is None:
        return None
    quoted = body[found.end() :].strip("\n")
    lines = quoted.split("\n") if quoted else []
    if not all(line.startswith(">") for line in lines):  # Someone has edited it.
        return Signed(found[1], found[2], quoted)
    text: list[str] = []
    fence = None
    for line in (line[1:].removeprefix(" ") for line in lines):
        opening = _FENCE.fullmatch(line)
        text.append(line if fence or opening else _unescaped(line))
        fence = None if line == fence else fence or (opening and opening[2])
    return Signed(found[1], found[2], "\n".join(text))


def refers_elsewhere(title: str) -> bool:
    """A title is plain text, in which a reference cannot be disarmed."""
    return _ELSEWHERE_IN_TITLE.search(title) is not None


def _blocks(text: str) -> Iterator[tuple[str | None, list[str]]]:
    """Lines of code with their language, and lines of prose with None."""
    lines = iter(text.split("\n"))
    for line in lines:
        opening = _FENCE.fullmatch(line)
        if opening is None:
            yield None, [line]
            continue
        fence, info = opening[2] or opening[4], (opening[3] or opening[5] or "").strip()
        code = []
        for inner in lines:
            if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]):
                break
            code.append(inner.removeprefix(opening[1]))
        yield info if _LANGUAGE.fullmatch(info) else "", code


def _prose(line: str, confined: bool) -> str:
    # The forge looks for references across a hard line break, so there is to be none.
    parts = _SPAN.split(line.rstrip())
    pieces = [_inert(parts[0], confined)]
    for ticks, code, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if _inert(code, confined) == code:
            pieces.append(ticks + code + ticks)
        else:
            pieces.append(f"<code>{_PUNCTUATION.sub(_reference, code)}</code>")
        pieces.append(_inert(rest, confined))
    return "".join(pieces)


def _inert(text: str, confined: bool) -> str:
    def word(found: re.Match[str]) -> str:
        if confined and _ELSEWHERE.search(found[0]):
            # With its slashes, or the forge would take the references for part of an address.
            return re.sub(f"{_ACTIVE.pattern}|[/#!]", _reference, found[0])
        return _ACTIVE.sub(_reference, found[0])

    return re.sub(r"\S+\s*", word, text)


def _reference(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};"


def _unescaped(line: str) -> str:
    def plain(found: re.Match[str]) -> str:
        if found[2]:
            return chr(int(found[2]))
        code = _unescaped(found[1])
        ticks = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
        return ticks + code + ticks

    return _ESCAPED.sub(plain, line)
