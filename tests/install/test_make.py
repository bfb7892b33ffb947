"""The Makefile's and CI's own promises."""

import os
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


@pytest.mark.parametrize(("target", "tools"), [("demo", False), ("test", True)])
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
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env={"CI": ci}, capture_output=True
    )

    assert (done.returncode != 0) is bool(ci)
    assert (b"CI skips no test" in done.stdout) is bool(ci)
