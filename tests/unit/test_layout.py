"""Each class has a name of its own, the release's modules keep theirs, and imports stay few."""

import ast
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

from policy_schema.aliases import MOVED

ROOT = Path(__file__).parents[2]


def test_no_two_classes_share_a_name():
    files = [
        file for package in ("bot", "policy_schema") for file in (ROOT / package).rglob("*.py")
    ]
    nodes = (node for file in files for node in ast.parse(file.read_bytes()).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("old", MOVED)
def test_a_moved_module_holds_the_very_objects_of_its_new_ones(old):
    for new in map(import_module, MOVED[old]):
        names = [name for name in vars(new) if not name.startswith("_")]
        assert names and all(getattr(import_module(old), n) is getattr(new, n) for n in names)


@pytest.mark.parametrize(
    "program",
    [
        "import policy_schema.models; policy_schema.models.Office",
        "import policy_schema; policy_schema.policy.Power",
        "from policy_schema.effect import *; assess",
        "from bot.forge.writer import Forge",
        "from bot.forge import *; Forge(Transport('http://127.0.0.1:1', 'token'))",
    ],
)
def test_an_old_import_works_as_a_programs_first_line(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_command_line_starts_without_the_servers_libraries():
    """They would take most of the time of `validate`."""
    program = "import sys, bot.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT).split()
    assert "typer" in loaded
    assert {"sqlalchemy", "httpx", "pygit2", "fastapi", "jinja2"}.isdisjoint(loaded)
