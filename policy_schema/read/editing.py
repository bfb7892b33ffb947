"""Changes a personnel file in place, so that its comments and layout stay and the diff is small.

The file's value is changed first. The text is then brought to that value one splice at a time,
each at the deepest node that differs.
"""

import codecs
import re
from collections.abc import Iterable, Sequence
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

# From, to, and the text that goes between.
Splice = tuple[int, int, str]

_MOST_SPLICES = 500
# Each splice parses the file again, so a list that changes by more is written anew.
_MOST_ITEM_CHANGES = 30
_COMMA = re.compile(r"(?:\s|#.*\n)*,")
_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def entry_name(entry: Any) -> Any:
    return next(iter(entry)) if isinstance(entry, dict) and len(entry) == 1 else entry


def entries_of(data: bytes) -> list[Any]:
    return list(_value(_compose(data.decode(_codec(data)))).get("capabilities") or ())


def edit(data: bytes, add: Sequence[Any], remove: Iterable[str], status: str | None) -> bytes:
    """`data` is a valid personnel file. Each of `add` replaces the entry of its name."""
    codec = _codec(data)
    text = data.decode(codec)
    newline = "\r\n" if "\r\n" in text else "\n"
    wanted = _value(_compose(text))
    old, gone, new = entries_of(data), list(remove), list(map(_as_text, add))
    entries = []
    for entry in (entry for entry in old if entry_name(entry) not in gone):
        same = next((n for n in new if entry_name(n) == entry_name(entry)), None)
        entries.append(entry if same is None else _in_old_order(entry, new.pop(new.index(same))))
    if entries + new != old:
        wanted["capabilities"] = entries + new
    if status and status != wanted.get("status", "active"):
        wanted["status"] = status
    for _ in range(_MOST_SPLICES):
        splice = _splice(text, _compose(text), wanted)
        if splice is None:
            return text.encode(codec)
        start, end, insert = splice
        text = text[:start] + insert.replace("\n", newline) + text[end:]
    raise yaml.YAMLError("the file cannot be changed in place")


def _codec(data: bytes) -> str:
    # None of these drops the byte-order mark, so it is written back as it came.
    return _CODECS.get(data[:2], "utf-8")


def _compose(text: str) -> Node:
    # The Python parser, whose positions count characters. It takes no tab where libyaml takes one.
    node: Node | None = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    if node is None:
        raise yaml.YAMLError("the file is empty")
    return node


def _value(node: Node) -> Any:
    if isinstance(node, MappingNode):
        return {key.value: _value(value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return [_value(item) for item in node.value]
    return None if node.tag.endswith(":null") else node.value


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return value if value is None else str(value)


def _in_old_order(old: Any, new: Any) -> Any:
    """Order means nothing in a parameter list, so items that stay are not moved."""
    if isinstance(old, dict) and isinstance(new, dict):
        # `via` has one value, so leaving it out asks for no change.
        kept = {"via": old["via"]} if "via" in old else {}
        return kept | {key: _in_old_order(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return sorted(new, key=lambda item: old.index(item) if item in old else len(old))
    return new


def _splice(text: str, node: Node, wanted: Any, *, entry: bool = False) -> Splice | None:
    have = _value(node)
    if have == wanted:
        return None
    if (
        isinstance(node, MappingNode)
        and isinstance(wanted, dict)
        and have
        and have.keys() <= wanted.keys()
    ):
        for key, value in node.value:
            if have[key.value] != wanted[key.value]:
                return _under_key(text, node, key, value, wanted[key.value])
        name = next(name for name in wanted if name not in have)
        return _add_key(text, node, name, wanted[name])
    if isinstance(node, SequenceNode) and isinstance(wanted, list) and have:
        return _in_list(text, node, have, wanted)
    return node.start_mark.index, _end(node), _flow(wanted, bare=entry)


def _under_key(text: str, parent: MappingNode, key: Node, node: Node, wanted: Any) -> Splice | None:
    colon = text.index(":", key.end_mark.index) + 1
    if isinstance(wanted, list) and wanted and not node.value and not parent.flow_style:
        stop = _line_end(text, _end(node))
        return colon, stop, text[_end(node) : stop] + _lines(wanted, key.start_mark.column + 2)
    if wanted == [] and not isinstance(node, ScalarNode):
        same_line = (
            text[colon : _line_end(text, colon)]
            if node.start_mark.line > key.start_mark.line
            else ""
        )
        stop = _end(node) if parent.flow_style or not same_line else _line_end(text, _end(node))
        return colon, stop, " []" + same_line
    if _is_block_text(node):
        return colon, len(text[: _end(node)].rstrip()), " " + _flow(wanted)
    if isinstance(node, ScalarNode) or not _is_near(_value(node), wanted):
        return colon, _end(node), " " + _flow(wanted)
    return _splice(text, node, wanted)


def _is_near(have: Any, wanted: Any) -> bool:
    if isinstance(have, list) and isinstance(wanted, list):
        return len(set(map(str, have)) ^ set(map(str, wanted))) <= _MOST_ITEM_CHANGES
    return type(have) is type(wanted)


def _is_block_text(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.style in ("|", ">")


def _add_key(text: str, node: MappingNode, name: str, value: Any) -> Splice:
    # A status reads best under the role.
    key, after = next(
        ((k, v) for k, v in node.value if name == "status" and k.value == "role"), node.value[-1]
    )
    if node.flow_style:
        return _end(after), _end(after), ", " + _flow({name: value}, bare=True)
    column = node.value[0][0].start_mark.column
    body = _lines(value, column + 2) if isinstance(value, list) and value else " " + _flow(value)
    line = f"{' ' * column}{name}:{body}"
    if _is_block_text(after):
        # Its line breaks are part of its value, so none is put in or after it.
        at = _end(after) if text[_end(after) - 1] == "\n" else key.start_mark.index - column
        return at, at, f"{line}\n"
    at = _line_end(text, _end(after))
    return at, at, f"\n{line}"


def _in_list(text: str, node: SequenceNode, have: list[Any], wanted: list[Any]) -> Splice | None:
    items, names = node.value, [entry_name(item) for item in wanted]
    for index, value in enumerate(have):
        if entry_name(value) not in names:
            if len(items) > 1:
                return _remove(text, node, index)
        elif index < len(wanted) and value == wanted[index]:
            continue
        elif index >= len(wanted):
            return _remove(text, node, index)
        return _splice(text, items[index], wanted[index], entry=not node.flow_style)
    last, new = items[-1], wanted[len(have)]
    at = _line_end(text, _end(last))
    if node.flow_style:
        rest = text[_end(last) : at]
        if not _has_own_lines(text, last):
            return _end(last), _end(last), ", " + _flow(new)
        line = f"\n{' ' * last.start_mark.column}{_flow(new)}"
        if _COMMA.match(rest):
            return at, at, f"{line},"
        if not _COMMA.match(text, _end(last)):
            return _end(last), at, f",{rest}{line}"
        return _end(last), _end(last), ", " + _flow(new)
    dash = text.rindex("-", 0, last.start_mark.index)
    return at, at, _lines([new], dash - text.rfind("\n", 0, dash) - 1)


def _remove(text: str, node: SequenceNode, index: int) -> Splice:
    items = node.value
    start, end = items[index].start_mark.index, _end(items[index])
    if not node.flow_style:
        return _whole_lines(text, text.rindex("-", 0, start), end)
    comma, is_last = _COMMA.match(text, end), index + 1 == len(items)
    if _has_own_lines(text, items[index]) and not (comma and "\n" in comma[0]):
        return _whole_lines(text, start, end)
    if is_last and "#" not in text[_end(items[index - 1]) : start]:
        return _end(items[index - 1]), end, ""
    if not is_last and "#" not in text[end : items[index + 1].start_mark.index]:
        return start, items[index + 1].start_mark.index, ""
    return start, comma.end() if comma else end, ""


def _has_own_lines(text: str, item: Node) -> bool:
    before = text[item.start_mark.index - item.start_mark.column : item.start_mark.index]
    after = text[_end(item) : _line_end(text, _end(item))]
    return not before.strip() and not after.partition("#")[0].strip(" \t,")


def _whole_lines(text: str, start: int, end: int) -> Splice:
    above = text.rindex("\n", 0, start)
    return above - (text[above - 1] == "\r"), _line_end(text, end), ""


def _end(node: Node) -> int:
    """A block collection's own end lies past the comments that follow it."""
    if isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
        return _end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])
    return int(node.end_mark.index)


def _line_end(text: str, index: int) -> int:
    return next((at for at in range(index, len(text)) if text[at] in "\r\n"), len(text))


def _lines(items: list[Any], column: int) -> str:
    return "".join(f"\n{' ' * column}- {_flow(item, bare=True)}" for item in items)


def _flow(value: Any, *, bare: bool = False) -> str:
    """One line of YAML. `bare` leaves the braces off a mapping of one key."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items())
        return pairs if bare and len(value) == 1 else f"{{ {pairs} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    plain = yaml.safe_dump([value], default_flow_style=True, width=2**30).strip()[1:-1]
    if plain == value or value is None:
        return plain
    return yaml.safe_dump(value, default_style='"', width=2**30).strip()
