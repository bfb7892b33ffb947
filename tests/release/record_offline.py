"""Run by `record` with the release first on the path. Prints what needs no forge, as JSON."""

import ast
import importlib
import json
import sys
from pathlib import Path

import offline
import samples

import bot

RELEASE = Path(bot.__file__).parents[1]


def _statements(module):
    return ast.parse(Path(importlib.import_module(module).__file__).read_bytes()).body


def _homes(module, name):
    """The module, and each one from which the name was imported on its way there."""
    yield f"{module}:{name}"
    for node in _statements(module):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            yield from _homes(node.module, name)


def public_names():
    yield "bot.cli:main"
    for node in _statements("bot.office.operation"):
        name = node.targets[0].id if isinstance(node, ast.Assign) else getattr(node, "name", "_")
        if not name.startswith("_"):
            yield f"bot.office.operation:{name}"
    for package in ("bot", "policy_schema"):
        for path in (RELEASE / package).rglob("*.py"):
            if "\n__all__ = " in path.read_text("utf-8"):
                parts = path.relative_to(RELEASE).with_suffix("").parts
                module = ".".join(parts).removesuffix(".__init__")
                for name in importlib.import_module(module).__all__:
                    yield from _homes(module, name)


if __name__ == "__main__":
    assert Path(sys.argv[1]) == RELEASE, f"this is not the release, but {RELEASE}"
    mistakes = {}
    for code, files in samples.MISTAKES.items():
        (found,) = [each for each in offline.problems(files) if each.endswith(f" {code}")] or [0]
        assert found, (code, offline.problems(files))
        mistakes[found] = files
    described = {
        "names": {name: offline.python_name(name) for name in sorted(set(public_names()))},
        "commands": offline.commands(),
        "problems": mistakes,
        "compiled": {
            title: {"files": files, "context": context, "agents": offline.compiled(files, context)}
            for title, (files, context) in samples.POLICIES.items()
        },
    }
    print(json.dumps(described))
