"""Where a YAML node lies in its text, and how a value is written there."""

import re
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode


class Number(str):
    """Every scalar is compared as text. This one is written without quotes."""

    __slots__ = ()


def entry_name(entry: Any) -> Any:
    return next(iter(entry)) if isinstance(entry, dict) and len(entry) == 1 else entry


def compose(text: str) -> Node:
    # The Python parser, whose positions count characters. It takes no tab where libyaml takes one.
    node: Node | None = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
    if node is None:
        raise yaml.YAMLError("the file is empty")
    return node


def value_of(node: Node) -> Any:
    if isinstance(node, MappingNode):
        return {key.value: value_of(value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return [value_of(item) for item in node.value]
    return None if node.tag.endswith(":null") else node.value


def is_block_text(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.style in ("|", ">")


def end_of(node: Node) -> int:
    """A block collection's own end lies past the comments that follow it."""
    if isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
        return end_of(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])
    return int(node.end_mark.index)


def line_end(text: str, index: int) -> int:
    return next((at for at in range(index, len(text)) if text[at] in "\r\n"), len(text))


def list_lines(items: list[Any], column: int) -> str:
    return "".join(f"\n{' ' * column}- {one_line(item, bare=True)}" for item in items)


def one_line(value: Any, *, bare: bool = False) -> str:
    """One line of YAML. `bare` leaves the braces off a mapping of one key."""
    if isinstance(value, Number):
        return value
    if isinstance(value, dict):
        pairs = ", ".join(f"{one_line(key)}: {one_line(item)}" for key, item in value.items())
        return pairs if bare and len(value) == 1 else f"{{ {pairs} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(one_line, value))}]"
    plain = yaml.safe_dump([value], default_flow_style=True, width=2**30).strip()[1:-1]
    if plain == value or value is None:
        return plain
    return yaml.safe_dump(value, default_style='"', width=2**30).strip()


def as_block(text: str, value: Any, column: int, stop: int) -> str | None:
    """The lines of a `|-` block that ends at `stop`, if one would read better and the same."""
    if (
        not isinstance(value, str)
        or not value
        or value != value.strip()
        or one_line(value) == value
    ):
        return None
    lines = value.split("\n")
    # Whatever is indented below, as a comment may be, would become part of the block.
    swallows = re.compile(rf"(?:[ \t]*\r?\n)+ {{{column + 1}}}").match(text, stop)
    if swallows or not all(map(str.isprintable, lines)):
        return None
    return "".join(f"\n{' ' * (column + 2)}{line}" if line else "\n" for line in lines)
