import pytest
import yaml

from bot.setup import init as setup
from bot.trust.checking import InvalidPolicyError
from policy_schema import File


def init(office, files=None):
    """`init` in this process, from these files or the starter. Returns what it said."""
    said = []

    def source():
        if files is None:
            return setup.starter(office.bot, ["alice"])
        return {path: File(None, len(text), text.encode) for path, text in files.items()}

    assert not setup.initialise(office.bot, source, "tester", said.append).failed
    return "\n".join(said)


def get(office, path):
    return office.admin.call("GET", f"/repos/{office.policy}/{path}")


def tip(office):
    return get(office, "branches/main")["commit"]["id"]


def read(office, path):
    return office.admin.api.get(f"/repos/{office.policy}/raw/{path}").text


def make_repo(office, files):
    office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": "policy", "private": True})
    return files and office.admin.commit(office.policy, files)


def test_the_starter_protects_itself_and_repeating_init_repairs_it(office):
    done = office.cli("init", "--approver", "alice")

    assert done.returncode == 0, done.stderr
    assert office.admin.call("GET", f"/repos/{office.policy}")["private"]
    assert yaml.safe_load(read(office, "office.yaml"))["approvers"] == ["alice"]
    assert office.bot.in_force().commit == (first := tip(office))

    (hook,) = get(office, "hooks")
    office.admin.call("PATCH", f"/repos/{office.policy}/hooks/{hook['id']}", json={"active": False})
    office.admin.call("DELETE", f"/repos/{office.policy}/branch_protections/main")
    office.admin.call("DELETE", f"/repos/{office.policy}/collaborators/alice")
    assert "set up already" in init(office, office.office_yaml())

    assert tip(office) == first
    (hook,) = get(office, "hooks")
    assert hook["active"]
    assert hook["config"]["url"] == f"{office.env['POLICYBOT_URL']}/webhook"
    for person in (office.alice, office.admin):
        assert not office.can_push(person, "policy")
    office.give("carol", "policy", "write")
    number = office.carol.open_pull(office.policy, {"README.md": "Hello\n"})
    assert "status checks" in office.alice.merge(office.policy, number).text
    assert not office.admin.merge(office.policy, number, force_merge=True).is_success
    office.catch_up()
    assert office.state(number) == "success"
    assert "not allowed to merge" in office.carol.merge(office.policy, number).text
    assert office.alice.merge(office.policy, number).is_success


def test_from_a_folder_nothing_is_created_until_it_is_valid_and_hidden_files_stay_home(
    office, tmp_path
):
    ada = office.slug("ada")

    def init_from(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return office.cli("init", "--from", tmp_path)

    others = {"README.md": "Ours\n", ".env": "TOKEN=1\n", "notes/.keys/a": "1\n"}
    done = init_from(office.office_yaml() | office.file(ada, "vault.wrte") | others)
    assert done.returncode == 1
    assert "vault.write" in done.stderr
    assert office.admin.call("GET", f"/orgs/{office.org}/repos") == []

    done = init_from(office.file(ada, "vault.write"))
    assert done.returncode == 0, done.stderr
    assert "Leaving out hidden files: .env, notes/.keys." in done.stdout
    assert {each["name"] for each in get(office, "contents")} == {
        "README.md",
        "agents",
        "office.yaml",
    }
    assert list(office.bot.in_force().policy.agents) == [ada]


def test_a_repo_with_a_policy_is_taken_over_as_it_is_and_trusted_only_once(office, tmp_path):
    commit = make_repo(office, office.office_yaml() | office.file(office.slug("ada")))

    assert "Taking over" in init(office)
    assert tip(office) == office.bot.in_force().commit == commit
    assert not office.can_push(office.alice, "policy")

    done = office.cli("init", POLICYBOT_DATA_DIR=str(tmp_path))
    assert done.returncode == 2
    assert "policybot trust" in done.stderr


def test_a_repo_without_office_yaml_gains_only_what_it_lacks_and_only_if_that_is_valid(office):
    before = make_repo(office, office.file("hr", "vault.wrte"))
    with pytest.raises(InvalidPolicyError):
        init(office)
    assert tip(office) == before

    office.admin.commit(office.policy, office.file("hr", name="Ours"))
    init(office)
    assert office.bot.in_force().policy.agents["hr"].name == "Ours"
    assert office.bot.in_force().commit == tip(office)


def test_an_empty_repo_is_filled(office):
    make_repo(office, {})
    init(office, office.office_yaml())
    assert read(office, "office.yaml") == office.office_yaml()["office.yaml"]


def test_a_new_address_replaces_the_bots_webhook_and_no_other(office):
    assert office.cli("init", "--approver", "alice, bob").returncode == 0
    theirs, moved = f"{office.env['POLICYBOT_URL']}/ci", f"{office.env['POLICYBOT_URL']}/bot"
    office.bot.forge.create_hook(office.policy, theirs, "their secret")

    assert office.cli("init", POLICYBOT_URL=moved).returncode == 0

    assert {hook["config"]["url"] for hook in get(office, "hooks")} == {theirs, f"{moved}/webhook"}
    assert office.bot.in_force().office.approvers == ("alice", "bob")
