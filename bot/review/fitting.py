"""Cuts a review's comment and its status line to what the forge takes. Pure.

The whole review and its receipt are stored, and a receipt comes when the verdict is long gone, so
the cut is made in their text. That is sound because the templates alone start a line: anyone else's
words stay within one, and any sign among them is set as code. A part is kept or left out whole,
with the headings that it stands under, so no fold or fence is left open.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from bot.review import comment

# Of the room, the most that what comes before the widenings may take from them.
_OPENING_SHARE = 0.25
_LONG = 1000
_GROUP = re.compile(r"\*\*Each of ([0-9,]+) agents\*\*(?=: )")
_TITLE = re.compile(r"\*\*|For .*:$")
_NAMES = re.compile(r"<details><summary>All [0-9,]+ agents")
_MORE_OF_A_RECEIPT = re.compile(r"- \S+ \w+: ([0-9]+) more; see `policybot ledger`")
# No backtick follows a link to a line, so this is never within a span of someone's words.
_LINE_LINK = re.compile(r"\[line&nbsp;([0-9]+)\]\([^\s`]*\)(?=[^`\n]*$)", re.MULTILINE)
_AGENT_LINK = re.compile(r"\[(`?[a-z0-9-]+`?)\]\([^\s`]*\)")
_BEYOND_THE_BMP = re.compile("[\U00010000-\U0010ffff]")


class Need(IntEnum):
    """The first are kept first."""

    VERDICT = 0
    # What makes it invalid. Nothing can be approved until these are mended.
    PROBLEM = 1
    RISKY_WIDENING = 2
    WIDENING = 3
    WIDENED_NAMES = 4
    WIDENING_LEFT_WAITING = 5
    NOT_APPLIED = 6
    WARNING = 7
    NARROWING = 8
    OTHER = 9


@dataclass(frozen=True, eq=False)
class Passage:
    # With the blank line before it, if it has one.
    text: str
    # None for a heading, which is shown only with something that stands under it.
    need: Need | None
    under: tuple["Passage", ...] = ()
    # How many it stands for: a line under "Each of 30 agents" is 30 changes.
    size: int = 1


def fit_comment(review: str, receipt: str, limit: int | None, whole: str) -> str:
    """`whole` is a sentence of Markdown that says where to read all of it."""
    body = comment.whole(review, receipt)
    if limit is None or len(body) <= limit:
        return body
    review = review.removeprefix(comment.MARKER)
    for text in (review, _without_links(review)):
        passages = [*_of_review(text), *_of_receipt(receipt)]
        # No notice is longer than the one that counts everything.
        room = limit - len(_joined(_notice(passages, whole), [])) - 4
        kept = _choose(passages, room)
        left = [each for each in passages if each not in kept]
        if not any(_widens(each) for each in left):
            break
    return _joined(_notice(left, whole), [each for each in passages if each in kept])


def fit_status(headline: str, limit: int | None, stamp: str) -> str:
    """Shortens the headline, and never the stamp, to fit the limit.

    A forge with a limit also refuses characters of four bytes, so those are escaped.
    """
    if limit is None:
        return headline + stamp
    text = _BEYOND_THE_BMP.sub(lambda found: found[0].encode("unicode_escape").decode(), headline)
    if len(text + stamp) <= limit:
        return text + stamp
    end = "..." + comment.ALSO_APPROVES * text.endswith(comment.ALSO_APPROVES) + stamp
    return text[: max(0, limit - len(end))] + end


def _widens(passage: Passage) -> bool:
    return passage.need is not None and (
        Need.RISKY_WIDENING <= passage.need <= Need.WIDENING_LEFT_WAITING
    )


def _choose(passages: list[Passage], room: int) -> set[Passage]:
    kept: set[Passage] = set()
    used = 0
    # One long text must not push out hundreds of lines that are needed as much.
    by_need = sorted(
        (p for p in passages if p.need is not None), key=lambda p: (p.need, len(p.text) > _LONG)
    )
    opening = [(p, room * _OPENING_SHARE) for p in by_need if (p.need or 0) <= Need.PROBLEM]
    in_turn = [(p, room) for p in sorted(by_need, key=lambda p: not _widens(p))]
    for passage, most in (*opening, *in_turn):
        new = [each for each in (*passage.under, passage) if each not in kept]
        # Two for the line's end, and for a blank line that it may take over from one left out.
        cost = sum(len(each.text) + 2 for each in new)
        if used + cost <= most:
            kept.update(new)
            used += cost
    return kept


def _joined(notice: str, kept: list[Passage]) -> str:
    lines = [comment.MARKER, notice + "\n"]
    for before, passage in zip([None, *kept], kept, strict=False):
        continues = before and before.text.lstrip("\n").startswith("- ")
        is_item = passage.text.startswith("- ")
        lines.append("\n" * (is_item and not continues) + passage.text)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _notice(left: list[Passage], whole: str) -> str:
    counts: Counter[Need | None] = Counter()
    for passage in left:
        counts[passage.need] += passage.size
    widenings = (Need.RISKY_WIDENING, Need.WIDENING, Need.WIDENING_LEFT_WAITING)
    return comment.render_cut(
        whole,
        widenings=sum(counts[need] for need in widenings),
        risky=counts[Need.RISKY_WIDENING],
        names=counts[Need.WIDENED_NAMES],
        problems=counts[Need.PROBLEM],
        not_applied=counts[Need.NOT_APPLIED],
        warnings=counts[Need.WARNING],
        narrowings=counts[Need.NARROWING],
        others=counts[Need.OTHER] + counts[Need.VERDICT],
    )


def _without_links(review: str) -> str:
    def plain(line: str) -> str:
        if _GROUP.match(line) or (line.startswith("[") and _AGENT_LINK.match(line)):
            return _AGENT_LINK.sub(r"\1", line)
        return _LINE_LINK.sub(r"line \1", line) if line.startswith("- ") else line

    return "\n".join(map(plain, review.split("\n")))


def _blocks(text: str) -> Iterator[str]:
    """Each line with those that are indented under it, and each fold whole."""
    block, gap, depth = "", "", 0
    for line in text.strip("\n").split("\n"):
        if not line:
            gap += "\n"
            continue
        if depth or line.startswith("  "):
            block += f"\n{gap}{line}"
        else:
            yield from [block] if block else []
            block = gap + line
        depth += line.startswith("<details>") - (line == "</details>")
        gap = ""
    yield from [block] if block else []


def _of_review(text: str) -> Iterator[Passage]:
    section: tuple[Passage, ...] = ()
    title: tuple[Passage, ...] = ()
    size, widened, paragraphs = 1, False, 0
    names = ""
    for block in _blocks(text):
        line = block.lstrip("\n")
        paragraphs += line != block
        if names and not line.startswith("- "):
            yield _names(names, (*section, *title), size, widened)
            names = ""
        if paragraphs < 2 and not line.startswith(("- ", "<", "#### ")):
            yield Passage(block, Need.VERDICT)
        elif line.startswith("#### "):
            section, title, size = (Passage(block, None),), (), 1
            yield section[0]
        elif line.startswith("This reached main"):
            section += (Passage(block, None),)
            yield section[-1]
        elif _TITLE.match(line):
            group = _GROUP.match(line)
            size, widened = int(group[1].replace(",", "")) if group else 1, False
            if group and len(line) > _LONG:
                block, names = f"\n{group[0]}", f"\nThey are{line[group.end() :]}"
            title = (Passage(block, None),)
            yield title[0]
        elif _NAMES.match(line):
            yield _names(block, (*section, *title), size, widened)
        elif line.startswith("- "):
            item = _item(block, section, title, size)
            widened |= _widens(item)
            yield item
        else:
            yield Passage(block, Need.OTHER, section if "more line" in line[:50] else ())
    if names:
        yield _names(names, (*section, *title), size, widened)


def _names(text: str, under: tuple[Passage, ...], size: int, widened: bool) -> Passage:
    if widened:
        return Passage(text, Need.WIDENED_NAMES, under, size)
    return Passage(text, Need.OTHER, under)


def _item(
    block: str, section: tuple[Passage, ...], title: tuple[Passage, ...], size: int
) -> Passage:
    sign, under = block.lstrip("\n")[2], (*section, *title)
    heading = section[0].text if section else ""
    if sign in (comment.RISKY, comment.WIDENS):
        need = Need.RISKY_WIDENING if sign == comment.RISKY else Need.WIDENING
        waits = "leaves this waiting" in heading
        return Passage(block, Need.WIDENING_LEFT_WAITING if waits else need, under, size)
    if sign == comment.NARROWS:
        return Passage(block, Need.NARROWING, under, size)
    if not under:
        return Passage(block, Need.PROBLEM)
    warns = heading.endswith(("Warnings", "Cautions"))
    return Passage(block, Need.WARNING if warns else Need.OTHER, under)


def _of_receipt(text: str) -> Iterator[Passage]:
    under: tuple[Passage, ...] = ()
    for block in _blocks(text):
        line = block.lstrip("\n")
        if not under:
            under = (Passage(f"\n{line}", None),)
            yield under[0]
        elif not line.startswith("- "):
            yield Passage(block, Need.VERDICT, under)
        elif re.match(r"- \S+ (?:failed|withheld):", line):
            more = _MORE_OF_A_RECEIPT.fullmatch(line)
            yield Passage(block, Need.NOT_APPLIED, under, int(more[1]) if more else 1)
        else:
            yield Passage(block, Need.OTHER, under)
