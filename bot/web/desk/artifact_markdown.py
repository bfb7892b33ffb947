"""An agent's Markdown as part of a desk page. HTML in it stays text, and it loads only its own
artifact's images."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection
from urllib.parse import quote, unquote, urlencode

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markupsafe import Markup

from bot.office.artifact_names import among

# A table's short rows are filled up, so a small file can ask for millions of cells.
_MOST_TOKENS = 150_000
# Each use of a reference repeats its address and title, so a small file can ask for gigabytes.
_MOST_IN_LINKS = 2_000_000
_ELSEWHERE = re.compile("https?://|mailto:", re.IGNORECASE)
# Keeps a heading's id apart from those of the desk's own page.
_ANCHOR = "md-"


class MarkdownTooLargeError(Exception):
    pass


def rendered(text: str, path: str, files: Collection[str], base: str) -> Markup:
    """`path` is one of `files`, which are served under `base`."""
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.before("table", "limit", _limit)
    tokens, headings = parser.parse(text), Counter[str]()
    inline = (child for token in tokens for child in token.children or ())
    if sum(len(str(value)) for each in inline for value in each.attrs.values()) > _MOST_IN_LINKS:
        raise MarkdownTooLargeError

    def own_file(address: str) -> str | None:
        relative = unquote(re.split("[?#]", address)[0])
        return among(files, posixpath.normpath(posixpath.join(posixpath.dirname(path), relative)))

    def target(address: str) -> str | None:
        if _ELSEWHERE.match(address):
            return address
        place, _, fragment = address.partition("#")
        anchor = f"#{_ANCHOR}{fragment}" if fragment else ""
        if not place:
            return anchor
        return (file := own_file(place)) and f"?{urlencode({'file': file})}{anchor}"

    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            name = re.sub(r"[^\w -]", "", tokens[index + 1].content.lower()).replace(" ", "-")
            token.attrs["id"] = _ANCHOR + name + (f"-{headings[name]}" if headings[name] else "")
            headings[name] += 1
        # The desk's content security policy allows no inline style.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")
        for child in token.children or ():
            if child.type == "link_open":
                href = target(str(child.attrs.pop("href")))
                child.attrs |= {"href": href, "rel": "noreferrer"} if href else {}
            elif child.type == "image" and (file := own_file(str(child.attrs["src"]))):
                child.attrs["src"] = base + quote(file)
            elif child.type == "image":
                _name_only(child)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def _name_only(image: Token) -> None:
    image.type, image.content = "text", f"[Image not in this artifact: {image.content}]"


def _limit(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if len(state.tokens) > _MOST_TOKENS:
        raise MarkdownTooLargeError
    return False
