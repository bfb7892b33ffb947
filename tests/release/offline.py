"""Describes the part of the public interface that needs no forge.

It imports only public names, so the same file describes the release and every later commit.
"""

import dataclasses
import dis
import inspect
import pkgutil
import typing
from collections.abc import Mapping
from unittest.mock import patch

import typer
from pydantic import BaseModel

from policy_schema import Context, File, Power, Reader, compile

_PLAIN = (type(None), bool, int, float, str)


def python_name(name):
    """`name` is "module:attribute"."""
    try:
        value = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return "gone"
    if typing.get_origin(value):
        is_literal = typing.get_origin(value) is typing.Literal
        return {"values": list(typing.get_args(value))} if is_literal else {}
    if inspect.isclass(value):
        return _class(value)
    if callable(value):
        return _signature(value)
    return {"value": list(value) if isinstance(value, Mapping | tuple) else value}


def _class(cls):
    if issubclass(cls, BaseModel):
        # Until it is built, its signature does not show its fields.
        cls.model_rebuild()
    ours = [c for c in cls.__mro__ if c.__module__.partition(".")[0] in ("bot", "policy_schema")]
    names = {name for c in ours for name in (*vars(c), *inspect.get_annotations(c))}
    for c in ours:
        if inspect.isfunction(init := vars(c).get("__init__")):
            names |= {i.argval for i in dis.get_instructions(init) if i.opname == "STORE_ATTR"}
    members = {
        name: _signature(member) if callable(member := getattr(cls, name, None)) else {}
        for name in sorted(names - {"model_config"})
        if not name.startswith("_")
    }
    return {**_signature(cls), "members": members, "is an error": issubclass(cls, Exception)}


def _signature(function):
    every = inspect.signature(function).parameters.values()
    named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        "$order": [p.name for p in named if p.kind != p.KEYWORD_ONLY],
        "$required": [p.name for p in named if p.default is p.empty],
        "parameters": [p.name if p in named else p.kind.description for p in every],
        "defaults": {p.name: p.default for p in named if isinstance(p.default, _PLAIN)},
    }


def commands():
    with patch.object(typer.Typer, "__call__", autospec=True) as started:
        pkgutil.resolve_name("bot.cli:main")()
    return dict(_commands("policybot", typer.main.get_command(started.call_args.args[0])))


def _commands(path, command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    named = {f"argument {number}": p for number, p in enumerate(arguments, 1)}
    required = [name for name, p in named.items() if p.required]
    for option in (p for p in command.params if p not in arguments):
        named |= dict.fromkeys([*option.opts, *option.secondary_opts], option)
        required += option.opts[:1] * option.required
    yield path, {"$required": required, **{name: _parameter(p) for name, p in named.items()}}
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


def _parameter(parameter):
    facts = {
        "takes a value": not getattr(parameter, "is_flag", False),
        "$least": parameter.min,
        "$most": parameter.max,
    }
    if parameter.multiple or parameter.nargs == -1:
        facts["repeats"] = True
    if parameter.default is not None:
        facts["default"] = str(parameter.default)
    return facts


def _read(texts):
    """The text "-> x" is a link, [text, n] is n times that text, and {} makes a path many."""
    files = {}
    for path, text in texts.items():
        if isinstance(text, list):
            text = text[0] * text[1]
        data = text.encode(errors="surrogateescape")
        paths = [path.format(n) for n in range(20_000)] if "{}" in path else [path]
        files |= dict.fromkeys(paths, File(None, len(data), lambda d=data: d, text[:3] == "-> "))
    return Reader().read(files)


def problems(texts):
    found = {(problem.severity, problem.code) for problem in _read(texts).problems}
    return [f"{severity} {code}" for severity, code in sorted(found)]


def compiled(texts, context):
    reading = _read(texts)
    assert reading.policy, reading.errors
    given = dataclasses.replace(
        Context(colleagues=list(reading.agents), **context),
        windows=frozenset(Power(*power) for power in context.get("windows", ())),
    )
    return {
        slug: compile(personnel, reading.office, given).as_json()
        for slug, personnel in reading.agents.items()
    }
