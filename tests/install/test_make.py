"""The Makefile's and CI's own promises."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def make(folder, *args):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    env = {"PATH": os.environ["PATH"]}
    return subprocess.run(["make", *args], cwd=folder, env=env, capture_output=True, text=True)


def test_a_python_that_will_not_do_gets_a_clear_line(tmp_path):
    done = make(tmp_path, "demo", "PYTHON=false")

    assert done.returncode != 0
    assert done.stderr.startswith("policybot needs Python 3.11 or newer")
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(("target", "tools"), [("demo", False), ("check", True), ("test", True)])
def test_development_tools_are_installed_for_the_tests_only(tmp_path, target, tools):
    commands = make(tmp_path, "--dry-run", target).stdout

    assert "-c constraints.txt" in commands
    assert ("[dev]" in commands) is tools


@pytest.mark.parametrize(
    "test",
    ["def test_it(): pytest.skip('no reason')", "pytest.importorskip('no_such_module')"],
)
@pytest.mark.parametrize("ci", ["true", ""])
def test_a_skipped_test_fails_in_ci_only(tmp_path, test, ci):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_skips.py").write_text(f"import pytest\n{test}\n")
    (tmp_path / "test_passes.py").write_text("def test_it(): assert True\n")

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--disable-plugin-autoload"],
        cwd=tmp_path,
        env={"CI": ci},
        capture_output=True,
    )

    assert (done.returncode != 0) is bool(ci)
    assert (b"CI skips no test" in done.stdout) is bool(ci)


def test_help_names_every_target(tmp_path):
    named = re.findall(r"^make (\w+)", make(tmp_path, "help").stdout, re.MULTILINE)

    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert sorted([*named, "help"]) == sorted(targets)


KINDS_OF_TEST = """\
import pytest
from bot.demo.install import gitea_binary

@pytest.fixture(scope="session")
def gitea(): pass

@pytest.fixture
def on_gitea(gitea): pass

def test_plain(): pass

def test_through_a_fixture(on_gitea): pass

@pytest.mark.server
def test_marked(): pass

@pytest.mark.smoke
def test_hire(on_gitea): pass

def test_that_lacks_its_mark(): gitea_binary()
"""


def test_check_lints_and_runs_the_hire_and_the_tests_that_need_no_server(tmp_path):
    *before, last = make(tmp_path, "--dry-run", "check").stdout.splitlines()
    words = shlex.split(last)
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_kinds.py").write_text(KINDS_OF_TEST)

    command = [sys.executable, "-m", "pytest", "-v", "-m", words[words.index("-m") + 1]]
    done = subprocess.run(
        [*command, "test_kinds.py"], cwd=tmp_path, env={}, capture_output=True, text=True
    )

    assert before[-1] == make(tmp_path, "--dry-run", "lint").stdout.splitlines()[-1]
    assert dict(re.findall(r"::(test_\w+) ([A-Z]+)", done.stdout)) == {
        "test_plain": "PASSED",
        "test_hire": "PASSED",
        "test_that_lacks_its_mark": "FAILED",
    }
    assert "without pytest.mark.server" in done.stdout
