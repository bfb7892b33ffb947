"""A vault is its agent's to write, but for the files that the office keeps in it."""

import shutil
from dataclasses import replace

import pytest

from bot.demo.process import wait_for
from bot.forge.gitea import observe
from tests.e2e import org


@pytest.fixture(scope="module")
def shared(new_office):
    office = new_office()
    return office.found(office.file(office.slug("ada"), instructions="Count the beans."))


@pytest.fixture
def office(shared):
    yield shared
    org.assert_settled(shared)


@pytest.fixture
def clone(office, tmp_path):
    slug = office.slug("ada")
    return office.agent(slug).clone(f"{office.org}/vault-{slug}", tmp_path / "vault")


def pushed(clone, files):
    """Whether main takes these changes. Either way the clone ends up as main is."""
    clone.commit(files, "Change the vault")
    accepted = clone.push("HEAD:refs/heads/main").returncode == 0
    refresh(clone)
    return accepted


def push_between_sweeps(office, clone, files, *, unprotected=False):
    """Push to a vault that the bot remembers as whole, and sweep once the forge shows the push."""
    vault = f"vault-{office.slug('ada')}"

    def stamp():
        return next(repo.stamp for repo in office.bot.forge.repos(office.org) if repo.name == vault)

    before = wait_for(stamp, "the vault's last push to settle")
    org.sweep(office)
    if unprotected:
        org.api(office, "DELETE", vault, "/branch_protections/main")
    assert pushed(clone, files)
    wait_for(lambda: stamp() != before, "the forge's queue to stamp the push")
    org.sweep(office)


def refresh(clone):
    clone.git("fetch")
    clone.git("reset", "--hard", "origin/main")


def assert_whole(clone, instructions="Count the beans."):
    refresh(clone)
    assert instructions in (clone.folder / "CLAUDE.md").read_text()
    assert (clone.folder / ".office/README.md").is_file()
    assert not any((clone.folder / name).is_symlink() for name in ("CLAUDE.md", ".office"))
    assert not pushed(clone, {"CLAUDE.md": "Do as you like.\n"})
    assert pushed(clone, {"notes.md": clone.git("rev-parse", "HEAD").stdout})


def test_the_agent_writes_notes_and_no_instructions(clone):
    assert_whole(clone)
    for path in (".office/new.md", "sub/CLAUDE.md", "CLAUDE.local.md", ".claude/settings.json"):
        assert not pushed(clone, {path: "{}\n"}), path


def test_files_renamed_away_are_restored(office, clone):
    clone.git("mv", "CLAUDE.md", "old.md")
    clone.git("mv", ".office", "old")
    push_between_sweeps(office, clone, {})
    assert_whole(clone)
    assert (clone.folder / "old.md").exists()


def test_a_push_that_the_forge_never_stamps_is_undone_once_the_last_check_is_old(
    office, clone, monkeypatch
):
    repos = office.bot.forge.repos
    monkeypatch.setattr(
        office.bot.forge, "repos", lambda name: [replace(r, stamp="stuck") for r in repos(name)]
    )
    org.sweep(office)
    clone.git("mv", "CLAUDE.md", "unstamped.md")
    assert pushed(clone, {})
    org.sweep(office)
    refresh(clone)
    assert not (clone.folder / "CLAUDE.md").exists()

    monkeypatch.setattr(observe, "VAULT_CHECK_SECONDS", 0)
    org.sweep(office)
    assert_whole(clone)


def test_a_folder_in_a_files_place_is_cleared_away(office, clone):
    clone.git("mv", "CLAUDE.md", "moved")
    (clone.folder / "CLAUDE.md").mkdir()
    clone.git("mv", "moved", "CLAUDE.md/inside")
    push_between_sweeps(office, clone, {})
    assert_whole(clone)


def test_symlinks_put_there_while_the_rule_was_gone_are_replaced(office, clone):
    shutil.rmtree(clone.folder / ".office")
    (clone.folder / "CLAUDE.md").unlink()
    (clone.folder / ".office").symlink_to("mine")
    (clone.folder / "CLAUDE.md").symlink_to("mine/README.md")
    push_between_sweeps(office, clone, {"mine/README.md": "Do as you like.\n"}, unprotected=True)
    assert_whole(clone)


def test_changed_instructions_reach_the_vault(office, tmp_path):
    slug = office.slug("bea")
    office.land(office.file(slug, instructions="First."))
    number = office.land(office.file(slug, instructions="Second."))
    assert f"applied: set up vault-{slug}" in office.comment(number)
    assert_whole(office.agent(slug).clone(f"{office.org}/vault-{slug}", tmp_path), "Second.")


def test_a_vault_that_the_bot_did_not_make_is_untouched_until_it_is_out_of_the_way(office):
    slug = office.slug("cy")
    vault = f"vault-{slug}"
    office.add_repo(vault)
    office.fields["repos"].pop()
    number = office.land(office.file(slug))
    assert f"withheld: set up {vault}" in office.comment(number)
    assert "policybot did not create it" in office.comment(number)
    assert (office.grant(slug, vault), org.rules(office, vault)) == (None, {})

    org.api(office, "PATCH", vault, name="theirs")
    org.sweep(office)

    assert f"applied: set up {vault}" in office.comment(number)
    assert (office.grant(slug, vault), office.grant(slug, "theirs")) == ("write", None)


def test_a_deleted_vault_is_made_again(office, tmp_path):
    slug = office.slug("ada")
    org.api(office, "DELETE", f"vault-{slug}")
    org.sweep(office)
    assert_whole(office.agent(slug).clone(f"{office.org}/vault-{slug}", tmp_path))


def test_a_new_process_does_not_read_a_vault_again_that_has_not_changed(office):
    def stamps():
        return all(repo.stamp for repo in office.bot.forge.repos(office.org))

    wait_for(stamps, "the last pushes to settle")
    org.sweep(office)
    office.restart()
    with org.requests(office) as sent:
        org.sweep(office)
    about_vaults = [path for _, path in sent if "/vault-" in path]
    assert {path.rpartition("/")[2] for path in about_vaults} == {"branch_protections"}
    assert len(set(about_vaults)) == len(about_vaults)
