"""`policybot diff` on a working tree and an index, as the real git leaves them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from bot.cli.diff import diff
from bot.errors import BotError
from tests.core.samples import ADA, OFFICE_YAML, listing

EVE = "agents/eve/personnel.yaml"
START = {"office.yaml": OFFICE_YAML, ADA: listing("mail.read")}


@pytest.fixture(autouse=True)
def plain_git(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Alice")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "alice@example.invalid")


def git(folder, *arguments, status=0):
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def commit(folder, files):
    write(folder, files)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Edit")


@pytest.fixture
def top(tmp_path):
    git(tmp_path, "init", "--initial-branch", "main", "clone")
    return tmp_path / "clone"


@pytest.fixture(params=["", "ops/policy"])
def policy(top, request):
    commit(top, {"notes.txt": "Beside the policy.\n"})
    commit(top / request.param, START)
    return top / request.param


def run(folder, *options, base="HEAD"):
    app = typer.Typer()
    app.command()(diff)
    return CliRunner().invoke(app, [base, "--dir", str(folder), *options], catch_exceptions=False)


def gains(found):
    return {
        (change["agent"], change["capability"])
        for change in found["changes"]
        if change["direction"] == "widens" and "." in change["capability"]
    }


def seen(folder, *options):
    return json.loads(run(folder, "--json", *options).stdout)


def test_the_tree_and_the_index_each_read_as_their_commit_will_and_nothing_is_written(top, policy):
    write(policy, {ADA: listing("mail.read", "office.read")})
    git(policy, "add", ".")
    write(policy, {ADA: listing("hr.propose"), EVE: listing("vault.write")})
    git(policy, "add", "--intent-to-add", EVE)
    write(policy, {"agents/new/personnel.yaml": listing("mail.read")})

    def stored():
        return {file: file.read_bytes() for file in (top / ".git").rglob("*") if file.is_file()}

    before = stored()
    staged, tree = seen(policy, "--staged"), seen(policy)
    assert stored() == before
    assert (gains(staged), staged["problems"]) == ({("ada", "office.read")}, [])
    assert gains(tree) == {("ada", "hr.propose"), ("eve", "vault.write"), ("new", "mail.read")}
    git(policy, "commit", "-m", "Staged")
    assert json.loads(run(policy, "HEAD", "--json", base="HEAD~1").stdout) == staged
    commit(policy, {})
    assert json.loads(run(policy, "HEAD", "--json", base="HEAD~2").stdout) == tree


def test_an_ignored_file_is_left_out_and_named_unless_it_is_tracked(top, policy):
    write(top, {".gitignore": "eve/\nada/\n*.json\n"})
    write(policy, {ADA: listing("office.read"), EVE: listing("hr.propose"), "office.json": "{}"})
    write(policy, {":(odd": ""})
    done = run(policy, "--json")
    assert (done.exit_code, gains(json.loads(done.stdout))) == (0, {("ada", "office.read")})
    assert f"git ignores {EVE}, so" in done.stderr
    git(policy, "add", "--force", EVE)
    assert ("eve", "hr.propose") in gains(seen(policy))


def test_a_deleted_file_fires_its_agent_and_one_outside_a_sparse_checkout_does_not(top):
    commit(top, START | {EVE: listing("mail.read")})
    git(top, "sparse-checkout", "set", "--sparse-index", "agents/ada")
    assert not (top / EVE).exists()
    assert seen(top)["changes"] == seen(top, "--staged")["changes"] == []
    (top / ADA).unlink()
    assert {(c["agent"], c["direction"]) for c in seen(top)["changes"]} == {("ada", "narrows")}
    assert seen(top, "--staged")["changes"] == []


def test_line_endings_and_a_split_index_change_nothing(top):
    commit(top, START | {ADA: "instructions: |\n  One.\n  Two.\n" + listing("mail.read")})
    git(top, "config", "core.autocrlf", "true")
    shutil.rmtree(top / "agents")
    git(top, "checkout", ".")
    git(top, "update-index", "--split-index")
    assert b"\r\n" in (top / ADA).read_bytes()
    for found in (seen(top), seen(top, "--staged")):
        assert (found["risk"], found["changes"], found["problems"]) == ("none", [], [])


def test_a_link_is_an_error_and_is_not_followed(top):
    commit(top, START)
    (top / "agents/eve").symlink_to("ada")
    (top / "agents/kim").mkdir()
    (top / "agents/kim/personnel.yaml").symlink_to("../ada/personnel.yaml")
    tree = seen(top)
    git(top, "add", ".")
    assert [problem["code"] for problem in tree["problems"]] == ["symlink", "symlink"]
    assert seen(top, "--staged") == tree


def test_a_conflict_is_named(policy):
    git(policy, "switch", "--create", "other")
    commit(policy, {ADA: listing("office.read")})
    git(policy, "switch", "main")
    commit(policy, {ADA: listing("vault.write")})
    git(policy, "merge", "other", status=1)
    with pytest.raises(BotError, match=f"conflict in {ADA}. Resolve"):
        run(policy, "--staged")
    assert [problem["file"] for problem in seen(policy)["problems"]] == [ADA]
    write(policy, {ADA: listing("vault.write", "office.read")})
    assert gains(seen(policy)) == {("ada", "office.read")}


def test_before_the_first_commit_head_holds_nothing(top):
    write(top, START)
    assert (seen(top)["risk"], run(top).exit_code) == ("high", 0)
    assert "There is no office.yaml" in run(top, "--staged").stdout
    git(top, "add", ".")
    assert seen(top, "--staged") == seen(top)
    with pytest.raises(BotError, match="Before the first commit, give HEAD"):
        run(top, base="main")


def test_in_a_hook_it_reads_the_index_of_that_very_commit(top, tmp_path):
    commit(top / "ops", START | {EVE: listing("mail.read")})
    hook, policybot = top / ".git/hooks/pre-commit", Path(sys.executable).with_name("policybot")
    hook.write_text(f"#!/bin/sh\n'{policybot}' diff HEAD --staged --dir ops --json\nexit 1\n")
    hook.chmod(0o755)
    git(top, "worktree", "add", tmp_path / "linked")
    for clone in (top, tmp_path / "linked"):
        write(clone / "ops", {ADA: listing("office.read"), EVE: listing("vault.write")})
        git(clone, "add", f"ops/{ADA}")
    ada, eve = ("ada", "office.read"), ("eve", "vault.write")

    def hook_sees(folder, *options):
        return gains(json.loads(git(folder, "commit", "-m", "Edit", *options, status=1)))

    assert hook_sees(top / "ops") == {ada}
    assert hook_sees(top / "ops", EVE) == {eve}
    assert hook_sees(tmp_path / "linked", "--all") == {ada, eve}


def test_another_repositorys_index_is_not_taken_and_a_missing_one_is_named(
    top, tmp_path, monkeypatch
):
    commit(top, START)
    git(tmp_path, "init", "outer")
    commit(tmp_path / "outer", {"README.md": "Other."})
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "outer/.git/index"))
    assert (seen(top, "--staged")["risk"], run(top, "--staged").exit_code) == ("none", 0)
    monkeypatch.setenv("GIT_INDEX_FILE", "nowhere")
    with pytest.raises(BotError, match="GIT_INDEX_FILE names"):
        run(top, "--staged")


@pytest.mark.parametrize(
    ("entry", "failing"),
    [
        ("mail.read", []),
        ("office.read", ["low"]),
        ("shell", ["low", "medium"]),
        ("hr.propose", ["low", "medium", "high"]),
    ],
)
def test_fail_on_exits_1_at_that_risk_or_above_and_says_why(top, entry, failing):
    commit(top, START)
    write(top, {ADA: listing(entry)})
    for risk in ("low", "medium", "high"):
        done = run(top, "--json", "--fail-on", risk)
        found = json.loads(done.stdout)
        line = f"the risk is {found['risk']}, which fails --fail-on {risk}: {found['reason']}"
        assert (done.exit_code, line in done.stderr) == (risk in failing, risk in failing)


def test_what_cannot_be_reviewed_is_named(top, tmp_path, monkeypatch):
    commit(top, START)
    assert run(top, "--fail-on", "severe").exit_code == 2
    with pytest.raises(BotError, match="Give only one"):
        run(top, "HEAD", "--staged")
    git(tmp_path, "clone", "--bare", top, "bare")
    assert run(tmp_path / "bare", "HEAD").exit_code == 0
    with pytest.raises(BotError, match="bare repository"):
        run(tmp_path / "bare")
    blob = git(top, "rev-parse", f"HEAD:{ADA}").strip()
    (tmp_path / "bare/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(BotError, match="lacks an object"):
        run(tmp_path / "bare", "HEAD")
    (top / ".git/index").write_text("spoilt")
    with pytest.raises(BotError, match="git cannot read the index"):
        run(top, "--staged")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BotError, match="Cannot run git"):
        run(top)
    assert run(top, "HEAD").exit_code == 0
