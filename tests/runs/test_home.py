"""Preparing a home, against a real forge. No client runs."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

from bot.demo.person import Clone
from bot.errors import BotError
from bot.runs import home
from tests.runs.proxy import serve_proxy


class Home:
    def __init__(self, office):
        self.office, self.folder = office, office.folder / "home"
        self.names = {name: office.add_repo(name) for name in ("vault", "billing")}
        self.vault = Clone(office.carol, self.folder / "vault")
        self.billing = Clone(office.carol, self.folder / "vault/work/billing")
        assert self.prepare("billing") == []

    def prepare(self, *granted):
        """Returns the warnings."""
        office, warnings = self.office, []
        repos = {name: office.bot.forge.repo(full) for name, full in self.names.items()}
        source = home.Source(office.gitea.url, "http://forge.test", office.carol.token)
        home.prepare(
            self.folder, source, repos["vault"], {n: repos[n] for n in granted}, warnings.append
        )
        return warnings

    def commit_on_forge(self, name, files):
        self.office.admin.commit(self.names[name], files)


@pytest.fixture
def made(office):
    return Home(office)


def text(clone, name):
    return (clone.folder / name).read_text()


def test_clones_come_up_to_date_around_uncommitted_work(made):
    for name, clone in (("vault", made.vault), ("billing", made.billing)):
        (clone.folder / "README.md").write_text("edited")
        (clone.folder / "draft.md").write_text("staged")
        clone.git("add", "draft.md")
        made.commit_on_forge(name, {"news.md": "news"})

    assert made.prepare("billing") == []

    for clone in (made.vault, made.billing):
        assert clone.git("status", "--short").stdout == " M README.md\nA  draft.md\n"
        assert (text(clone, "README.md"), text(clone, "news.md")) == ("edited", "news")
        assert clone.git("remote", "get-url", "origin").stdout.startswith("http://forge.test/")


@pytest.mark.parametrize("name", ["README.md", "untracked.md", "ignored.md"])
def test_an_update_that_would_overwrite_uncommitted_work_is_left_undone(made, name):
    (made.billing.folder / ".git/info/exclude").write_text("ignored.md\n")
    (made.billing.folder / name).write_text("mine")
    made.commit_on_forge("billing", {name: "theirs"})

    (warning,) = made.prepare("billing")

    assert "would overwrite uncommitted work" in warning
    assert text(made.billing, name) == "mine"
    assert made.billing.git("show", f"origin/main:{name}").stdout == "theirs"


@pytest.mark.parametrize(("old", "new"), [("fix", "fix/typo"), ("fix/typo", "fix")])
def test_a_deleted_branch_does_not_block_one_that_takes_its_place(made, old, new):
    admin, vault = made.office.admin, made.names["vault"]
    admin.commit(vault, {"old.md": "old"}, new_branch=old)
    assert made.prepare("billing") == []
    admin.call("DELETE", f"/repos/{vault}/branches/{old}")
    admin.commit(vault, {"new.md": "new"}, new_branch=new)

    assert made.prepare("billing") == []

    assert made.vault.git("show", f"origin/{new}:new.md").stdout == "new"


def test_a_diverged_vault_is_merged_unless_the_two_sides_conflict(made):
    made.vault.commit({"mine.md": "mine"})
    made.commit_on_forge("vault", {"theirs.md": "theirs"})
    assert made.prepare() != []  # billing is shelved
    assert (text(made.vault, "mine.md"), text(made.vault, "theirs.md")) == ("mine", "theirs")
    assert made.vault.git("status", "--short").stdout == ""

    tip = made.vault.commit({"both.md": "mine"})
    made.commit_on_forge("vault", {"both.md": "theirs"})
    (warning,) = made.prepare()
    assert "has commits that the forge does not" in warning
    assert made.vault.git("rev-parse", "HEAD").stdout.strip() == tip


def test_a_clone_on_a_topic_branch_stays_there_and_its_main_moves(made):
    made.billing.git("switch", "-c", "topic")
    made.commit_on_forge("billing", {"news.md": "news"})

    assert made.prepare("billing") == []

    assert made.billing.git("branch", "--show-current").stdout == "topic\n"
    assert made.billing.git("show", "main:news.md").stdout == "news"


def test_a_revoked_repo_is_shelved_with_its_work_and_comes_back_with_the_grant(made):
    (made.billing.folder / "draft.md").write_text("draft")
    own = made.vault.folder / "work" / "scratch"
    own.mkdir()

    (warning,) = made.prepare()
    assert "billing is no longer granted" in warning
    assert list(own.parent.iterdir()) == [own]
    assert (made.folder / "shelved/billing/draft.md").exists()

    assert made.prepare("billing") == []
    assert text(made.billing, "draft.md") == "draft"


def test_hooks_and_filters_in_a_clone_are_not_run(made, tmp_path):
    command, hooks = f"touch {tmp_path}/ran", made.billing.folder / ".git/hooks"
    for name in ("post-checkout", "post-merge", "reference-transaction"):
        (hooks / name).write_text(f"#!/bin/sh\n{command}\n")
        (hooks / name).chmod(0o755)
    for key in ("core.fsmonitor", "filter.mine.smudge"):
        made.billing.git("config", key, command)
    made.commit_on_forge("billing", {".gitattributes": "* filter=mine\n", "news.md": "news"})

    assert made.prepare("billing") == []

    assert text(made.billing, "news.md") == "news"
    assert not (tmp_path / "ran").exists()


def linked_clone(clone, outside):
    clone.folder.symlink_to(shutil.move(clone.folder, outside))


def linked_file(clone, outside):
    (clone.folder / ".git/config").symlink_to(shutil.move(clone.folder / ".git/config", outside))


def other_work_tree(clone, outside):
    clone.git("config", "core.worktree", str(outside))


def borrowed_objects(clone, outside):
    (clone.folder / ".git/objects/info/alternates").write_text(str(outside))


def named_pipe(clone, outside):
    os.mkfifo(clone.folder / ".git/packed-refs")


def redirected(clone, outside):
    url = clone.person.forge_url
    clone.git("config", f"url.{url}/elsewhere.insteadOf", url)


@pytest.mark.parametrize(
    "damage", [linked_clone, linked_file, other_work_tree, borrowed_objects, named_pipe, redirected]
)
def test_an_odd_clone_is_left_alone(made, tmp_path, damage):
    damage(made.billing, tmp_path)
    made.commit_on_forge("billing", {"news.md": "news"})

    (warning,) = made.prepare("billing")

    assert "is left alone" in warning
    assert [*tmp_path.rglob("news.md"), *made.folder.rglob("news.md")] == []


def test_an_odd_vault_stops_the_run(made, tmp_path):
    other_work_tree(made.vault, tmp_path)

    with pytest.raises(BotError, match="points outside itself"):
        made.prepare()


def test_clones_are_fetched_through_the_environments_proxy_and_not_the_agents(made, monkeypatch):
    forge = urlsplit(made.office.gitea.url)
    places = {forge.netloc: (forge.hostname, forge.port)}
    made.commit_on_forge("billing", {"news.md": "news"})
    with serve_proxy(places) as ours, serve_proxy(places) as agents:
        made.billing.git("config", "http.proxy", agents.url)
        for name, value in {"http_proxy": ours.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)

        assert made.prepare("billing") == []

    assert (ours.asked, agents.asked) == ({forge.netloc}, set())
    assert text(made.billing, "news.md") == "news"
