"""`import` as a newcomer meets it: with no name to give, and then with the command it suggests."""

import shlex

import yaml

from policy_schema.model.layout import personnel_path
from tests.e2e import forges, org
from tests.e2e.test_starter import check_as_an_editor
from tests.quick_gitea import with_oauth_token


def test_it_lists_likely_bots_with_reasons_and_a_command_that_works(office):
    gitea, tag = office.gitea, office.tag
    assert "No account looks like a bot" in office.cli("import").stdout
    body = {"name": "billing", "private": True, "auto_init": True}
    office.admin.call("POST", f"/orgs/{office.org}/repos", json=body)
    named, called, talbot, script, digit, elsewhere = (
        gitea.create_user(f"{name}-{tag}")
        for name in ("TriageBot", "hal", "talbot", "nightly", "3d-agent", "other-bot")
    )
    typed = forges.account_of_type_bot(gitea, f"marvin-{tag}")
    root = gitea.create_user(f"root-ci-{tag}", admin=True)
    org.edit_account(office, called.login, full_name="Docs Agent")
    for person in (named, called, talbot):
        with_oauth_token(person)  # It signs in through the forge's own form.
    for person in (named, called, talbot, typed, digit, root):
        office.give(person.login, "billing", "read")
    org.add_team(office, "jobs", ["billing"], [script.login])
    draft = office.folder / "my draft"

    done = office.cli("import", "--dir", draft, "--approver", "alice, bob")

    assert (done.returncode, draft.exists()) == (0, False), done.stderr
    listed = dict(line[2:].split(": ", 1) for line in done.stdout.splitlines() if line[:2] == "- ")
    assert listed[named.login] == 'its login has the word "bot".'
    assert listed[called.login] == 'its full name has the word "agent".'
    assert listed[script.login] == "it has an access token and has never signed in."
    assert listed[typed.login].startswith("the forge has it as a bot account")
    assert "is a site admin" in listed[root.login]
    assert not {talbot.login, elsewhere.login} & listed.keys()

    done = office.cli(*shlex.split(done.stdout.rpartition("then: policybot ")[2]))
    assert done.returncode == 0, done.stderr
    fields = yaml.safe_load((draft / "office.yaml").read_text())
    assert set(fields["adopt"].values()) == {p.login for p in (named, called, script, typed, digit)}
    assert fields["approvers"] == ["alice", "bob"]

    done = office.cli(*shlex.split(done.stdout.rpartition("then: policybot ")[2]))
    assert done.returncode == 0, done.stdout + done.stderr
    clone = office.folder / "clone"
    office.alice.clone(office.policy, clone)
    assert (clone / "README.md").read_text().startswith(f"# Who may do what in {office.org}")
    check_as_an_editor(clone / "office.yaml")
    check_as_an_editor(clone / personnel_path(script.login))
    assert set(office.bot.in_force().policy.agents) == fields["adopt"].keys()


def test_a_readme_that_is_there_already_stays(office, tmp_path):
    (tmp_path / "README.md").write_text("Ours\n")

    done = office.cli("import", org.human(office, "robot").login, "--dir", tmp_path)

    assert done.returncode == 0, done.stderr
    assert (tmp_path / "README.md").read_text() == "Ours\n"
    check_as_an_editor(tmp_path / "office.yaml")
