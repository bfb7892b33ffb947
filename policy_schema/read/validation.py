"""Runs a model over a file's values and puts pydantic's errors in the author's terms."""

import re
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from policy_schema.model.models import McpServer, Model
from policy_schema.model.problems import BadValueError, Place, Report, listing, printable, show
from policy_schema.model.suggest import Speller
from policy_schema.model.yaml_text import MISSING_SPACE, flow

M = TypeVar("M", bound=Model)

_EXPECTED = {
    "string_type": "text",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a plain number, with a point for decimals and no currency sign",
    "finite_number": "a finite number",
    "greater_than_equal": "at least {ge:g}",
    "greater_than": "above {gt:g}",
    "less_than_equal": "at most {le:g}",
}
_GLUED = re.compile(r"[a-z_.]+:(?!//)\S")


def validate(model: type[M], data: dict[str, Any], report: Report) -> M | None:
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    # A misspelt key is not also missing, and a list of bad items is not also empty.
    explained = {
        (*error["loc"][:-1], meant_key(_owner(model, error["loc"]), str(error["loc"][-1])))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    for error in errors:
        if not (
            error["type"] == "default_factory_not_called"
            or (error["type"] == "missing" and error["loc"] in explained)
            or (error["type"] == "too_short" and error["input"])
        ):
            _explain(model, error, report)
    return None


def meant_key(model: type[Model], key: str) -> str | None:
    return _speller(tuple(_keys(model))).nearest(key.partition(":")[0])


def report_empty(model: type[Model], place: Place, report: Report) -> None:
    fix = _example(model, place) or "Give it a value, or remove it."
    report.error("empty-value", place, f"{_dotted(place)} has no value.", fix, key=True)


@cache
def _speller(choices: tuple[str, ...]) -> Speller:
    return Speller(choices)


@cache
def _keys(model: type[Model]) -> dict[str, FieldInfo]:
    """The fields, as a file spells them."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _dotted(place: Place) -> str:
    keys = printable(".".join(part[:64] for part in place if isinstance(part, str)))
    return f"An item of {keys}" if isinstance(place[-1], int) else keys


def _owner(model: type[Model], place: Place) -> type[Model]:
    """The innermost model around the place."""
    parts = iter(place[:-1])
    for part in parts:
        if field := _keys(model).get(str(part)):
            if get_origin(field.annotation) is dict and next(parts, None) is None:
                # The place is the user's own name for one entry, which may be any word.
                return Model
            for kind in (field.annotation, *get_args(field.annotation)):
                if not get_origin(kind) and isinstance(kind, type) and issubclass(kind, Model):
                    model = kind
    return model


def _field(model: type[Model], place: Place) -> FieldInfo | None:
    return _keys(_owner(model, place)).get(str(place[-1]))


def _example(model: type[Model], place: Place) -> str | None:
    """A fix that shows the key with its example, which is its most cautious value."""
    field = _field(model, place)
    if field is None or not (field.examples or field.default not in (None, "", {})):
        return None
    value = field.examples[0] if field.examples else field.default
    text = str(value).lower() if isinstance(value, bool) else flow(value)
    return f"Write it like `{place[-1]}: {text}`."


def _explain(model: type[Model], error: ErrorDetails, report: Report) -> None:
    kind, place, value = error["type"], error["loc"], error["input"]
    context = error.get("ctx", {})
    name = _dotted(place)
    if isinstance(fault := context.get("error"), BadValueError):
        is_key = place[-1] == "[key]"
        place = place[:-1] if is_key else place
        report.error(fault.code, place, fault.message, fault.fix, key=is_key)
    elif kind == "extra_forbidden":
        _unknown_key(_owner(model, place), place, report)
    elif kind == "missing":
        fix = _example(model, place) or "Add it."
        report.error("missing-key", place, f"{name} is missing.", fix)
    elif value is None or kind == "too_short":
        if place == ("approvers",):
            message = "There are no approvers, so nobody could merge."
            report.error("no-approvers", place, message, "List at least one login.", key=True)
        else:
            report_empty(model, place, report)
    elif kind == "literal_error":
        field = _field(model, place)
        choices = get_args(field.annotation) if field else ()
        # Only a slip of one key: "inactive" looks much like "active".
        meant = _speller(choices).slip(str(value))
        fix = f"Write `{place[-1]}: {meant}`." if meant else _example(model, place) or ""
        message = f"{name} must be {listing(choices, 'or')}, not {show(value)}."
        report.error("bad-value", place, message, fix)
    elif kind in ("model_type", "dict_type") and place[0] == "mcp_servers":
        # The value is never shown: it may be an address with a password.
        fix = "Write it like `mcp_servers: { sentry: { tools: [search_issues] } }`."
        report.error("wrong-type", place, f"{name} must be a mapping.", fix)
    elif kind in ("model_type", "dict_type") and isinstance(value, str) and _GLUED.match(value):
        report.error(MISSING_SPACE[0], place, *MISSING_SPACE[1:])
    else:
        expected = _EXPECTED.get(kind, "a valid value").format(**context)
        fix = _example(model, place) or f"Write {expected} here."
        if kind == "tuple_type":
            fix = "Put the items in brackets, or each on its own line after a dash and a space."
        elif kind == "string_type":
            fix = "Write one value, in double quotes if it holds brackets, braces or a colon."
        code = "wrong-type" if kind.endswith("_type") else "bad-value"
        report.error(code, place, f"{name} must be {expected}, not {show(value)}.", fix)


def _unknown_key(owner: type[Model], place: Place, report: Report) -> None:
    key = str(place[-1])
    if _GLUED.match(key):
        report.error(MISSING_SPACE[0], place, *MISSING_SPACE[1:], key=True)
        return
    if meant := meant_key(owner, key):
        taken = (*place[:-1], meant) in report.keys
        fix = f"Merge it into `{meant}`." if taken else f"Rename it to `{meant}`."
    else:
        keys = listing(_keys(owner))
        fix = f"Remove it, or check its indentation. The keys here are {keys}."
        if owner is McpServer:
            fix += (
                " A server's address, command and secrets go in the operator's "
                "POLICYBOT_MCP_SERVERS_FILE. Change any secret that is in git now."
            )
    report.error("unknown-key", place, f"Unknown key {show(key)}.", fix, key=True)
