"""`init`, `import`, `doctor` and /healthz on the gateway, and with a machine account."""

import shlex
import socket

import httpx
import pytest
import yaml

from bot.demo.process import wait_for
from bot.errors import BotError
from bot.forge.gitea.checks import OWNER_SCOPES
from bot.forge.gitea.machine_checks import MACHINE_SCOPES
from bot.setup import modes
from bot.setup.doctor import examine
from policy_schema.model.layout import personnel_path
from tests.e2e import forges, org
from tests.e2e.test_init import init, make_repo, read
from tests.e2e.test_operator import checks, saying


@pytest.fixture(scope="module")
def shared(new_office):
    """Founded on the starter as the docs say, with a server whose machine token is in a file."""
    office = new_office().share_account().use_personal_token()
    done = office.cli("init", "--approver", "alice")
    assert done.returncode == 0, done.stdout + done.stderr
    office.token = office.folder / "agents-token"
    office.token.write_text(office.env["POLICYBOT_AGENTS_TOKEN"])
    in_file = {"POLICYBOT_AGENTS_TOKEN": "", "POLICYBOT_AGENTS_TOKEN_FILE": str(office.token)}
    assert not office.sweep().failed
    with office.serving(**in_file) as office.server:
        yield office


def repos(office):
    return [repo["name"] for repo in office.admin.call("GET", f"/orgs/{office.org}/repos")]


def refusal(done):
    assert done.returncode == 2, done.stdout
    return done.stderr


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_a_token_that_is_not_enough_is_refused_with_both_ways_out(shared):
    alone = refusal(shared.cli("plan", POLICYBOT_AGENTS_TOKEN=""))
    assert "Use a site admin's token; or" in alone and "set POLICYBOT_AGENTS_TOKEN" in alone
    no_owner = refusal(shared.cli("plan", POLICYBOT_FORGE_TOKEN=shared.carol.token))
    assert "Add carol to the team Owners" in no_owner and "site admin's token" in no_owner
    weak = shared.gitea.act_as(shared.slug("bot"), ["write:repository", "write:user"])
    assert "write:organization" in refusal(shared.cli("plan", POLICYBOT_FORGE_TOKEN=weak.token))


def test_init_writes_the_gateway_when_asked_and_refuses_files_that_lack_it(office, tmp_path):
    folder = write(tmp_path, office.office_yaml())
    said = refusal(office.cli("init", "--gateway", "--from", folder))
    assert "--gateway needs `forge_access: gateway`" in said
    assert repos(office) == []

    assert office.cli("init", "--gateway", "--approver", "alice").returncode == 0
    assert office.bot.in_force().office.by_gateway
    assert office.cli("init", "--gateway").returncode == 0


def test_an_office_on_direct_is_advised_and_is_not_moved_by_init(office):
    init(office)
    assert "by pull request" in refusal(office.cli("init", "--gateway"))
    assert not office.bot.in_force().office.by_gateway
    found = {check.name: check for check in examine(office.bot, trials=False, patience=0)}
    assert found["access"].status == "ok" and "is advised" in found["access"].text
    assert "an account of its own" in found["identity"].text
    assert not {"gateway", "machine"} & found.keys()

    bot = office.connect(POLICYBOT_AGENTS_TOKEN=org.human(office, "machine").token)
    assert modes.access(bot, bot.in_force().office).status == "problem"


def test_with_a_machine_account_init_founds_nothing_that_cannot_work(office):
    office.share_account()
    with pytest.raises(BotError, match="POLICYBOT_AGENTS_TOKEN needs `forge_access: gateway`"):
        init(office, office.office_yaml(forge_access="direct"))
    with pytest.raises(BotError, match="which is an approver"):
        init(office, office.office_yaml(approvers=["alice", office.machine.login]))
    assert repos(office) == []

    make_repo(office, office.office_yaml(forge_access="direct"))
    with pytest.raises(BotError, match=f"{office.policy} is on `direct`"):
        init(office)
    office.admin.commit(office.policy, office.office_yaml())
    assert "Taking over" in init(office)


def test_doctor_passes_the_starter_says_what_it_cannot_do_and_leaves_nothing_behind(shared):
    before, found = repos(shared), checks(shared)

    assert saying(found, "problem") == ""
    assert "cannot see that a person's account is locked" in saying(found, "ok identity")
    assert "`forge_access: gateway`" in saying(found, "ok access")
    assert f"{shared.machine.login} can be granted a repo" in saying(found, "ok server")
    assert "diff.renames" in saying(found, "warning server")
    assert saying(found, "ok machine") and saying(found, "ok gateway")
    assert repos(shared) == before
    assert "agent-analyst" not in read(shared, "README.md")


def test_doctor_names_each_fault_of_the_machine_account(shared):
    gitea, login = shared.gitea, shared.machine.login
    member, private = org.human(shared, "member"), org.human(shared, "private")
    org.add_team(shared, "devs", [], [member.login])
    org.edit_account(shared, private.login, visibility="private")
    owner = org.human(shared, "owner")
    (owners,) = shared.admin.call("GET", f"/orgs/{shared.org}/teams/search?q=Owners")["data"]
    shared.admin.call("PUT", f"/teams/{owners['id']}/members/{owner.login}")
    faults = {
        "rejected the token; check POLICYBOT_AGENTS_TOKEN": "f00d" * 10,
        "lacks write:issue": gitea.act_as(login, ["write:repository", "read:user"]).token,
        "read:user": gitea.act_as(login, ["write:repository", "write:issue"]).token,
        "limited to public repos": gitea.act_as(login, [*MACHINE_SCOPES, "public-only"]).token,
        "is the bot's own account": shared.env["POLICYBOT_FORGE_TOKEN"],
        "is a site admin": shared.admin.token,
        f"is an owner of {shared.org}": owner.token,
        "is an approver": shared.alice.token,
        "is in the team devs": member.token,
        "is private": private.token,
    }
    for fault, token in faults.items():
        bot = shared.connect(POLICYBOT_AGENTS_TOKEN=token)
        (check,) = bot.identity.check_account(shared.org, bot.in_force().office)
        assert fault in check.text and check.status != "ok" and check.fix

    found = checks(shared, POLICYBOT_AGENTS_TOKEN=org.human(shared, "another").token)
    assert "`policybot trust` binds it" in saying(found, "problem")


@pytest.mark.parametrize("scope", OWNER_SCOPES)
def test_doctor_names_a_scope_that_the_owners_token_lacks(shared, scope):
    scopes = [each.replace("write", "read") if each == scope else each for each in OWNER_SCOPES]
    token = shared.gitea.act_as(shared.slug("bot"), scopes).token
    (check,) = shared.connect(POLICYBOT_FORGE_TOKEN=token).forge.check_token()
    assert check.text.endswith(f"lacks {scope}")


def test_doctor_tells_a_gateway_that_is_missing_from_a_name_that_it_cannot_look_up(
    shared, monkeypatch
):
    def status(url):
        office = shared.bot.in_force().office.model_copy(update={"office_url": url})
        (check,) = modes.gateway_answers(office)
        return check.status, check.text

    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    assert status(f"{shared.server.url}/elsewhere")[0] == "problem"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "does not answer" in status(f"http://127.0.0.1:{closed.getsockname()[1]}")[1]
    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setenv("no_proxy", "*")
    assert status(shared.server.url)[0] == "warning"


def test_healthz_reports_a_dead_weak_or_replaced_machine_token(shared):
    def reports(words):
        reply = httpx.get(f"{shared.server.url}/healthz", trust_env=False, timeout=60)
        assert reply.status_code == 200 and shared.tag not in reply.text
        return words in reply.text

    for token, words in (
        ("f00d" * 10, "rejects the machine account's token"),
        (shared.gitea.act_as(shared.machine.login, ["read:user"]).token, "too weak"),
        (shared.carol.token, "now another account's"),
        (shared.env["POLICYBOT_AGENTS_TOKEN"], '"ok"'),
    ):
        shared.token.write_text(token)
        wait_for(lambda words=words: reports(words), words)


def test_a_machine_token_that_is_no_token_is_unfit_and_shuts_no_reader_out(shared):
    identity = shared.connect(POLICYBOT_AGENTS_TOKEN="two words").identity
    assert identity.token_fault() == "missing"
    assert not identity.holds_token(shared.bot.forge.user("carol"))


def test_import_without_a_site_admin_adopts_nobody_and_says_who_keeps_access(office):
    office.share_account().use_personal_token().add_repo("billing")
    named, private = org.human(office, "triage-bot"), org.human(office, "deploy")
    typed = forges.account_of_type_bot(office.gitea, office.slug("marvin"))
    root = office.gitea.create_user(office.slug("root-ci"), admin=True)
    for person in (named, private, typed, root):
        office.give(person.login, "billing", "write" if person is named else "read")
    org.edit_account(office, private.login, visibility="private")
    org.add_team(office, "jobs", ["billing"], [typed.login], "read")
    draft = office.folder / "draft"

    said = office.cli("import", "--dir", draft, "--approver", "alice").stdout
    listed = dict(line[2:].split(": ", 1) for line in said.splitlines() if line[:2] == "- ")
    assert listed.keys() == {person.login for person in (named, private, typed, root)}
    assert "bot account" in listed[typed.login] and "is a site admin" in listed[root.login]

    said = office.cli(*shlex.split(said.rpartition("then: policybot ")[2])).stdout
    fields = yaml.safe_load((draft / "office.yaml").read_text())
    assert fields["forge_access"] == "gateway" and "adopt" not in fields
    assert "forge.read" in (draft / personnel_path(private.login)).read_text()
    assert f"{named.login} keeps all its access until a person removes it" in said
    assert "the teams (jobs)" in said and " loses " not in said

    done = office.cli(*shlex.split(said.rpartition("then: policybot ")[2]))
    assert done.returncode == 0, done.stdout + done.stderr
    assert not office.sweep().failed
    assert office.can_push(named, "billing") and office.can_push(office.machine, "billing", "x")


def test_import_for_the_gateway_says_that_tokens_and_keys_would_go(office, tmp_path):
    robot = org.human(office, "robot")
    office.add_repo("billing")
    office.give(robot.login, "billing", "read")

    said = office.cli("import", "--gateway", "--dir", tmp_path).stdout
    assert said.endswith(" --gateway\n")
    said = office.cli("import", robot.login, "--gateway", "--dir", tmp_path).stdout

    assert f"every access token and SSH key of {robot.login} is deleted" in said
    fields = yaml.safe_load((tmp_path / "office.yaml").read_text())
    assert (fields["forge_access"], fields["adopt"]) == ("gateway", {robot.login: robot.login})
