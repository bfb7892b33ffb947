"""Cuts results into pages. Room is counted in bytes of JSON, which is what a client has to hold."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field

from bot.office.operation import RefusalError, Result, invalid

LAST_PAGE = 1000
Page = Annotated[int, Field(ge=1, le=LAST_PAGE, description="The `next_page` of the last result.")]


def size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def pieces(texts: Iterable[str], room: int) -> Iterator[str]:
    """The texts joined and cut anew, after a line if one ends in the piece's second half.

    The cuts do not depend on how the texts were divided.
    """
    held = ""
    for text in texts:
        held, start = held + text, 0
        while len(held) - start > room:
            piece = _first_piece(held[start : start + room], room)
            start += len(piece)
            yield piece
        held = held[start:]
    while held:
        piece = held if size(held) <= room else _first_piece(held, room)
        held = held[len(piece) :]
        yield piece


def _first_piece(text: str, room: int) -> str:
    while (needed := size(text)) > room and len(text) > 1:
        text = text[: max(1, len(text) * room // needed)]
    return text[: text.rfind("\n", len(text) // 2) + 1] or text


def fitting(items: Iterable[Result], room: int) -> list[Result]:
    """As many of the first items as there is room for."""
    kept = []
    for item in items:
        if (room := room - size(item) - 2) < 0:
            break
        kept.append(item)
    return kept


def thread_page(body: str, comments: Iterable[Result], page: int, room: int) -> tuple[Result, int]:
    """That page's `body` and `comments`, and the number of pages.

    A text that is too long for one page goes on in the next. New comments move no earlier one.
    """
    bodies = list(pieces([body], room)) or [""]
    pages: list[list[Result]] = [[] for _ in bodies]
    left = room - size(bodies[-1])
    for comment in comments:
        parts = list(pieces([comment["text"]], max(room - size(comment | _NO_TEXT), room // 2)))
        for number, text in enumerate(parts or [""], 1):
            item = comment | {"text": text}
            if len(parts) > 1:
                item["part"] = f"{number} of {len(parts)}"
            if size(item) > left:
                pages.append([])
                left = room
            pages[-1].append(item)
            left -= size(item) + 2
    shown = {
        "body": bodies[page - 1] if page <= len(bodies) else "",
        "comments": pages[page - 1] if page <= len(pages) else [],
    }
    return shown, len(pages)


_NO_TEXT = {"text": "", "part": "1000 of 1000"}


def turning(following: int | None) -> Result:
    """What a page says of the next."""
    if following is None:
        return {"next_page": None}
    if following > LAST_PAGE:
        return {"next_page": None, "more": "There is more than this tool shows."}
    return {"next_page": following, "more": f"Call again with page={following} for more."}


def past_the_end(page: int) -> RefusalError:
    return invalid(f"There is no page {page}. Start at page 1, and follow `next_page`.")
