"""The next step from a YAML text towards a value, taken at the deepest node that differs."""

import re
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from policy_schema.read.nodes import (
    as_block,
    end_of,
    entry_name,
    is_block_text,
    line_end,
    list_lines,
    one_line,
    value_of,
)

# From, to, and the text that goes between.
Splice = tuple[int, int, str]

# Each splice parses the file again, so a list that changes by more is written anew.
_MOST_ITEM_CHANGES = 30
_COMMENT = re.compile(r"[ \t]+#.*")
_COMMENT_LINE = re.compile(r"\n[ \t]*#[^\r\n]*")
_COMMA = re.compile(r"(?:\s|#.*\n)*,")


def next_splice(text: str, node: Node, wanted: Any, *, entry: bool = False) -> Splice | None:
    have = value_of(node)
    if have == wanted:
        return None
    if isinstance(node, MappingNode) and isinstance(wanted, dict) and have.keys() & wanted.keys():
        for index, (key, value) in enumerate(node.value):
            if key.value not in wanted:
                return _remove_key(text, node, index)
            if have[key.value] != wanted[key.value]:
                return _under_key(text, node, key, value, wanted[key.value])
        name = next(name for name in wanted if name not in have)
        return _add_key(text, node, name, wanted[name])
    if isinstance(node, SequenceNode) and isinstance(wanted, list) and have:
        return _in_list(text, node, have, wanted)
    return node.start_mark.index, end_of(node), one_line(wanted, bare=entry)


def _under_key(text: str, parent: MappingNode, key: Node, node: Node, wanted: Any) -> Splice | None:
    colon = text.index(":", key.end_mark.index) + 1
    if isinstance(wanted, list) and wanted and not node.value and not parent.flow_style:
        stop = line_end(text, end_of(node))
        return (
            colon,
            stop,
            text[end_of(node) : stop] + list_lines(wanted, key.start_mark.column + 2),
        )
    if wanted == [] and not isinstance(node, ScalarNode):
        if parent.flow_style or node.start_mark.line == key.start_mark.line:
            return colon, end_of(node), " []"
        stop = line_end(text, end_of(node))
        own_lines = _COMMENT_LINE.findall(text, colon, stop)
        return colon, stop, " []" + text[colon : line_end(text, colon)] + "".join(own_lines)
    if isinstance(node, ScalarNode) and not parent.flow_style:
        stop = line_end(text, _last(text, node))
        # A block's comment is on its first line.
        at = node.start_mark.index if is_block_text(node) else end_of(node)
        comment = _COMMENT.search(text[at : line_end(text, at)])
        kept = comment[0] if comment else ""
        if block := as_block(text, wanted, key.start_mark.column, stop):
            return colon, stop, f" |-{kept}{block}"
        if is_block_text(node):
            return colon, stop, f" {one_line(wanted)}{kept}"
        if node.start_mark.line > key.start_mark.line:
            return node.start_mark.index, end_of(node), one_line(wanted)
    if isinstance(node, ScalarNode) or not _is_near(value_of(node), wanted):
        return colon, end_of(node), " " + one_line(wanted)
    return next_splice(text, node, wanted)


def _is_near(have: Any, wanted: Any) -> bool:
    if isinstance(have, list) and isinstance(wanted, list):
        return len(set(map(str, have)) ^ set(map(str, wanted))) <= _MOST_ITEM_CHANGES
    return type(have) is type(wanted)


def _add_key(text: str, node: MappingNode, name: str, value: Any) -> Splice:
    under = "role" if name in ("status", "extends") else None
    key, after = next(((k, v) for k, v in node.value if k.value == under), node.value[-1])
    if node.flow_style:
        return end_of(after), end_of(after), ", " + one_line({name: value}, bare=True)
    column = node.value[0][0].start_mark.column
    if name == "instructions":
        value = None  # The next splice writes the text, as a block if it can.
    body = (
        list_lines(value, column + 2)
        if isinstance(value, list) and value
        else " " + one_line(value)
    )
    line = f"{' ' * column}{name}:{body}"
    if is_block_text(after):
        # Its line breaks are part of its value, so none is put in or after it.
        at = end_of(after) if text[end_of(after) - 1] == "\n" else key.start_mark.index - column
        return at, at, f"{line}\n"
    at = line_end(text, end_of(after))
    return at, at, f"\n{line}"


def _remove_key(text: str, node: MappingNode, index: int) -> Splice:
    if node.flow_style:
        pairs = [ScalarNode("", "", key.start_mark, value.end_mark) for key, value in node.value]
        return _remove(text, SequenceNode("", pairs, flow_style=True), index)
    key, value = node.value[index]
    start, end = key.start_mark.index, _last(text, value)
    if key.start_mark.line:
        return _whole_lines(text, start, end)
    return start, text.index("\n", end) + 1, ""


def _last(text: str, node: Node) -> int:
    """Where its last character is. A block of text ends past the line breaks that follow it."""
    return len(text[: end_of(node)].rstrip())


def _in_list(text: str, node: SequenceNode, have: list[Any], wanted: list[Any]) -> Splice | None:
    items, names = node.value, [entry_name(item) for item in wanted]
    for index, value in enumerate(have):
        if entry_name(value) not in names:
            # Not written over, or its comment would come to speak for another power.
            return _remove(text, node, index) if len(items) > 1 else _append(text, node, wanted[0])
        if index >= len(wanted):
            return _remove(text, node, index)
        if value != wanted[index]:
            return next_splice(text, items[index], wanted[index], entry=not node.flow_style)
    return _append(text, node, wanted[len(have)])


def _append(text: str, node: SequenceNode, new: Any) -> Splice:
    last = node.value[-1]
    at = line_end(text, end_of(last))
    if node.flow_style:
        rest = text[end_of(last) : at]
        if not _has_own_lines(text, last):
            return end_of(last), end_of(last), ", " + one_line(new)
        line = f"\n{' ' * last.start_mark.column}{one_line(new)}"
        if _COMMA.match(rest):
            return at, at, f"{line},"
        if not _COMMA.match(text, end_of(last)):
            return end_of(last), at, f",{rest}{line}"
        return end_of(last), end_of(last), ", " + one_line(new)
    dash = text.rindex("-", 0, last.start_mark.index)
    return at, at, list_lines([new], dash - text.rfind("\n", 0, dash) - 1)


def _remove(text: str, node: SequenceNode, index: int) -> Splice:
    items = node.value
    start, end = items[index].start_mark.index, end_of(items[index])
    if not node.flow_style:
        return _whole_lines(text, text.rindex("-", 0, start), end)
    comma, is_last = _COMMA.match(text, end), index + 1 == len(items)
    if _has_own_lines(text, items[index]) and not (comma and "\n" in comma[0]):
        return _whole_lines(text, start, end)
    if is_last and "#" not in text[end_of(items[index - 1]) : start]:
        return end_of(items[index - 1]), end, ""
    if not is_last and "#" not in text[end : items[index + 1].start_mark.index]:
        return start, items[index + 1].start_mark.index, ""
    return start, comma.end() if comma else end, ""


def _has_own_lines(text: str, item: Node) -> bool:
    before = text[item.start_mark.index - item.start_mark.column : item.start_mark.index]
    after = text[end_of(item) : line_end(text, end_of(item))]
    return not before.strip() and not after.partition("#")[0].strip(" \t,")


def _whole_lines(text: str, start: int, end: int) -> Splice:
    above = text.rindex("\n", 0, start)
    return above - (text[above - 1] == "\r"), line_end(text, end), ""
