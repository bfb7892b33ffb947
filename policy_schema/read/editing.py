"""Changes a personnel file in place, so that its comments and layout stay and the diff is small.

The file's value is changed first. The text is then brought to that value one splice at a time.
"""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import yaml

from policy_schema.read.nodes import Number, compose, entry_name, value_of
from policy_schema.read.splices import next_splice

__all__ = ["edit", "entries_of", "entry_name", "values_of"]

_MOST_SPLICES = 500
_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def values_of(data: bytes) -> dict[str, Any]:
    """Every scalar is text."""
    return dict(value_of(compose(data.decode(_codec(data)))).items())


def entries_of(data: bytes) -> list[Any]:
    return list(values_of(data).get("capabilities") or ())


def edit(
    data: bytes,
    add: Sequence[Any],
    remove: Iterable[str],
    status: str | None,
    fields: Mapping[str, Any] | None = None,
) -> bytes:
    """`data` is a valid personnel file. Each of `add` replaces the entry of its name.

    Each of `fields` replaces the key of its name, or with None removes it.
    """
    codec = _codec(data)
    text = data.decode(codec)
    if "\r" in text and "\n" not in text:
        # YAML also takes a carriage return alone for a line's end, and the splices do not.
        done = edit(text.replace("\r", "\n").encode(), add, remove, status, fields)
        return done.decode().replace("\n", "\r").encode(codec)
    newline = "\r\n" if "\r\n" in text else "\n"
    wanted = value_of(compose(text))
    old, gone, new = entries_of(data), list(remove), list(map(_as_text, add))
    entries = []
    for entry in (entry for entry in old if entry_name(entry) not in gone):
        same = next((n for n in new if entry_name(n) == entry_name(entry)), None)
        entries.append(entry if same is None else _in_old_order(entry, new.pop(new.index(same))))
    if entries + new != old:
        wanted["capabilities"] = entries + new
    if status and status != wanted.get("status", "active"):
        wanted["status"] = status
    for key, value in (fields or {}).items():
        have = wanted.get(key)
        if value is None:
            wanted.pop(key, None)
        elif not (isinstance(have, str) and have.strip() == value):
            wanted[key] = _as_text(value)
    for _ in range(_MOST_SPLICES):
        splice = next_splice(text, compose(text), wanted)
        if splice is None:
            return text.encode(codec)
        start, end, insert = splice
        text = text[:start] + insert.replace("\n", newline) + text[end:]
    raise yaml.YAMLError("the file cannot be changed in place")


def _codec(data: bytes) -> str:
    # None of these drops the byte-order mark, so it is written back as it came.
    return _CODECS.get(data[:2], "utf-8")


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, float):
        return Number(f"{Decimal(str(value)).normalize():f}")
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
