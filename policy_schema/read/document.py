"""Bytes to plain values, straight from libyaml's events.

Every scalar stays text except null, so `No` and `007` survive and the models decide what is a
number. Positions go into the Report by path. YAML's ways of saying one thing and meaning another
(anchors, tags, repeated keys, further documents) are errors.
"""

import re
from typing import Any

import yaml
from yaml.reader import ReaderError

from policy_schema.model.layout import MAX_DEPTH, MAX_FILE_BYTES
from policy_schema.model.problems import Place, Report, show
from policy_schema.model.yaml_text import MISSING_SPACE, NULLS, clean
from policy_schema.read import syntax

_ODD_SPACE = re.compile(f"(?:^-?|:)[{syntax.ODD_SPACES}]")
_CURLY = re.compile(f"[{syntax.OPENING_QUOTES}]([^\u201c\u201d\u2018]*)[{syntax.CLOSING_QUOTES}]")
_WRITE_OUT = "Remove it and write the value out in full; quote text that starts with &, * or !."


class _UnreadableError(Exception):
    """Nothing after this point can be trusted. Arguments: a mark, code, message and fix."""


def load(data: bytes, report: Report) -> dict[str, Any] | None:
    """The file's top-level mapping, or None when there is none to check."""
    if not fits(len(data), report):
        return None
    try:
        root = _document(yaml.CBaseLoader(data).get_event, report)
    except (yaml.MarkedYAMLError, ReaderError) as error:
        syntax.explain(error, data, report)
        return None
    except _UnreadableError as error:
        _note(report, *error.args)
        return None
    if isinstance(root, dict):
        return root
    if root is None:
        report.error("empty-file", (), "The file is empty.", "Write its keys, or delete the file.")
    elif isinstance(root, str) and re.match(r"\w+:\S", root):
        report.error(MISSING_SPACE[0], (), *MISSING_SPACE[1:])
    else:
        kind = "a list" if isinstance(root, list) else "plain text"
        message = f"The file holds {kind}, not keys and values."
        report.error("wrong-type", (), message, "Write one `key: value` on each line.")
    return None


def fits(size: int, report: Report) -> bool:
    if size > MAX_FILE_BYTES:
        message = f"The file is larger than the limit of {MAX_FILE_BYTES // 1024} KiB."
        report.error("file-too-large", (), message, "Shorten it; keep long texts in a repo.")
    return size <= MAX_FILE_BYTES


def _note(report: Report, mark: Any, code: str, message: str, fix: str) -> None:
    report.error_at(code, mark.line + 1, mark.column + 1, message, fix)


def _document(next_event: Any, report: Report) -> object:
    next_event()
    if type(next_event()) is yaml.StreamEndEvent:
        return None
    root = _value(next_event(), next_event, (), report)
    next_event()
    event = next_event()
    if type(event) is yaml.DocumentStartEvent:
        message = "A second YAML document starts here."
        fix = "Delete this `---` line and keep everything in one document."
        _note(report, event.start_mark, "second-document", message, fix)
    return root


def _value(event: Any, next_event: Any, place: Place, report: Report) -> object:
    report.values[place] = event.start_mark
    kind = type(event)
    if event.anchor or event.tag:
        _refuse_decoration(event, report)
    if kind is yaml.ScalarEvent:
        text = event.value
        if text in NULLS and not event.style:
            return None
        return text.strip() if text.isascii() else _unicode(event, report)
    if len(place) >= MAX_DEPTH:
        raise _UnreadableError(event.start_mark, *syntax.TOO_DEEP)
    if kind is yaml.SequenceStartEvent:
        items: list[object] = []
        while type(event := next_event()) is not yaml.SequenceEndEvent:
            items.append(_value(event, next_event, (*place, len(items)), report))
        return items
    mapping: dict[str, object] = {}
    while type(event := next_event()) is not yaml.MappingEndEvent:
        mark = event.start_mark
        if event.anchor or event.tag:
            _refuse_decoration(event, report)
        if type(event) is not yaml.ScalarEvent:
            message = "A list or mapping stands where a key should be."
            fix = "Write a plain key, and quote text that starts with a brace or bracket."
            raise _UnreadableError(mark, "yaml-syntax", message, fix)
        key = event.value.strip() if event.value.isascii() else _unicode(event, report)
        if key in mapping:
            message = f"The key {show(key)} is given twice."
            _note(report, mark, "duplicate-key", message, "Merge the two into one.")
            _value(next_event(), next_event, (*place, -1), report)
        else:
            inner = (*place, key)
            report.keys[inner] = mark
            mapping[key] = _value(next_event(), next_event, inner, report)
    return mapping


def _refuse_decoration(event: Any, report: Report) -> None:
    if type(event) is yaml.AliasEvent:
        message = f"The YAML alias {show(f'*{event.anchor}')} is not allowed."
        raise _UnreadableError(event.start_mark, "yaml-alias", message, _WRITE_OUT)
    if event.anchor:
        message = f"The YAML anchor {show('&' + event.anchor)} is not allowed."
        _note(report, event.start_mark, "yaml-anchor", message, _WRITE_OUT)
    if event.tag:
        message = f"The YAML tag {show(event.tag)} is not allowed."
        _note(report, event.start_mark, "yaml-tag", message, _WRITE_OUT)


def _unicode(event: Any, report: Report) -> str:
    text: str = event.value
    if not event.style:
        # To YAML these are letters, so the line's nesting is not what its author sees.
        if _ODD_SPACE.search(text):
            raise _UnreadableError(event.start_mark, *syntax.NO_BREAK_SPACE)
        if quoted := _CURLY.fullmatch(text):
            _note(report, event.start_mark, *syntax.CURLY_QUOTES)
            text = quoted[1]
    return clean(text)
