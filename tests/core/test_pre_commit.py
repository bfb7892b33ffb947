"""The hooks of .pre-commit-hooks.yaml, run by the real pre-commit from a real `git commit`.

Only their language is overridden, so that they use this policybot and nothing is downloaded.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.core.samples import ADA, listing
from tests.core.test_diff_uncommitted import EVE, START, commit, git, plain_git, write  # noqa: F401

MANIFEST = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"


@pytest.fixture
def hooked(tmp_path, monkeypatch):
    """Makes a repo with no commit yet, whose hooks take these arguments."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("SKIP", raising=False)
    source, clone = tmp_path / "policybot", tmp_path / "clone"
    for folder in (source, clone):
        git(tmp_path, "init", "--initial-branch", "main", folder)
    commit(source, {MANIFEST.name: MANIFEST.read_text()})

    def make(validate=(), diff=()):
        hooks = [
            {"id": f"policybot-{name}", "language": "system", "args": list(args)}
            for name, args in (("validate", validate), ("diff", diff))
        ]
        repo = {"repo": str(source), "rev": git(source, "rev-parse", "HEAD").strip()}
        write(clone, {".pre-commit-config.yaml": yaml.dump({"repos": [repo | {"hooks": hooks}]})})
        subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=clone, check=True)
        return clone

    return make


def test_each_commit_shows_its_own_change_and_a_mistake_stops_it(hooked):
    clone = hooked()
    write(clone, START | {EVE: listing("mail.read")})
    git(clone, "add", ".")
    first = git(clone, "commit", "-m", "First")
    assert "root-commit" in first and "is hired" in first
    assert len(first.splitlines()) < 30

    write(clone, {ADA: listing("office.read")})
    git(clone, "add", ADA)
    write(clone, {EVE: listing("mail.raed")})
    staged = git(clone, "commit", "-m", "Only what is staged")
    assert "\nada\n  + " in staged and "\neve\n" not in staged
    assert "Write `mail.read`." in git(clone, "commit", "-a", "-m", "A slip", status=1)

    (clone / EVE).unlink()
    assert "\neve\n  - " in git(clone, "commit", "-a", "-m", "Nothing but a deletion")
    assert git(clone, "rev-list", "--count", "HEAD") == "3\n"


def test_fail_on_stops_a_risky_commit_of_a_policy_in_a_folder(hooked, monkeypatch):
    clone = hooked(["ops"], ["--dir", "ops", "--fail-on", "high"])
    write(clone / "ops", START)
    git(clone, "add", ".")
    monkeypatch.setenv("SKIP", "policybot-diff")
    git(clone, "commit", "-m", "A first policy is always high risk")
    monkeypatch.delenv("SKIP")

    write(clone / "ops", {ADA: listing("hr.propose")})
    assert "fails --fail-on high" in git(clone / "ops", "commit", "-a", "-m", "Risky", status=1)
    write(clone / "ops", {ADA: listing("office.read")})
    assert "Low risk" in git(clone / "ops", "commit", "-a", "-m", "Harmless")
