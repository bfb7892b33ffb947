"""Ordinary work with git, inside the sandbox."""

from tests.e2e.office import reads, writes
from tests.runs.rig import bash, through_git, write


def test_it_adds_commits_and_pushes_in_its_vault_and_in_a_clone(rig):
    agent = rig.hire("worker", "vault.write", writes("billing"))
    vault, git = rig.vault(agent), "git -C work/billing"
    office = rig.office

    rig.run(
        agent,
        [
            write(vault / "notes" / "today.md"),
            bash("git add -A"),
            bash("git commit -m 'Take a note'"),
            lambda: office.admin.commit(f"{office.org}/vault-{agent}", {"theirs.md": "Theirs\n"}),
            bash("git pull"),
            bash("git push"),
            bash(f"{git} switch -c {agent}/topic"),
            write(vault / "work/billing/new.md"),
            bash(f"{git} add -A"),
            bash(f"{git} commit -m 'Add a file'"),
            bash(f"{git} push"),
        ],
    )

    tree = office.admin.call("GET", f"/repos/{office.org}/vault-{agent}/git/trees/main")["tree"]
    assert {entry["path"] for entry in tree} == {".office", "CLAUDE.md", "notes", "theirs.md"}
    assert rig.on_forge("billing", "new.md", f"{agent}/topic") == "written\n"


def test_a_reader_without_vault_write_has_a_fresh_clone_that_it_cannot_change(rig):
    agent, office = rig.hire("reader", reads("handbook")), rig.office
    clone = rig.vault(agent) / "work/handbook"
    rig.run(agent, [])
    office.admin.commit(
        f"{office.org}/handbook", {f"{agent}.md": "New\n"}, message="The newest page"
    )

    ran = rig.run(
        agent,
        [
            bash("git -C work/handbook log -1"),
            write(clone / "mine"),
            through_git("touch mine work/handbook/mine"),
            bash(f"git -C work/handbook push origin HEAD:refs/heads/{agent}"),
        ],
    )

    assert ran.saw("The newest page")
    assert list(rig.vault(agent).rglob("mine")) == []
    assert rig.on_forge("handbook", "README.md", agent) is None
