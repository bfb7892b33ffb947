import json

import httpx
import pytest

from bot.demo.office import GITEA_SETTINGS
from bot.demo.server import wait_for
from tests.e2e.forges import office_on_own_gitea
from tests.e2e.office import reads, writes


def as_json(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def checks(office, *args, **env):
    done = office.cli("doctor", "--json", *args, **env)
    found = json.loads(done.stdout)["checks"]
    assert all(check["fix"] for check in found if check["status"] != "ok")
    assert done.returncode == any(check["status"] == "problem" for check in found)
    return [f"{c['status']} {c['name']}: {c['text']} {c['fix']}" for c in found]


def saying(lines, start):
    return " ".join(line for line in lines if line.startswith(start))


def test_a_suspension_needs_no_server_and_outlasts_sweeps_and_merges(office):
    ada = office.slug("ada")
    office.add_repo("billing")
    office.found(office.file(ada, reads("billing")))
    agent = office.agent(ada)

    assert office.cli("suspend", ada, "--reason", "looping").returncode == 0
    assert agent.api.get(f"/repos/{office.org}/billing").status_code == 401
    assert office.admin.call("GET", f"/users/agent-{ada}")["prohibit_login"]
    assert office.sweep().done == []
    number = office.land(office.file(ada, writes("billing")))
    assert "suspended by an operator" in office.comment(number)
    assert "applied: grant" not in office.comment(number)
    assert (office.grant(ada, "billing"), office.grant(ada, f"vault-{ada}")) == (None, None)

    assert office.cli("resume", ada).returncode == 0
    assert office.can_push(office.agent(ada), "billing", "topic")
    events = as_json(office.cli("ledger", "--kind", "agent", "--json"))["events"]
    assert [event["kind"] for event in events] == ["agent.suspended", "agent.resumed"]
    assert "looping" in office.cli("ledger", "--agent", ada).stdout

    assert office.cli("resume", ada).returncode == 2
    assert f"did you mean {ada}" in office.cli("suspend", ada + "x").stderr
    offline = office.cli("suspend", ada, POLICYBOT_FORGE_URL="http://127.0.0.1:1")
    assert (offline.returncode, "on record" in offline.stdout) == (1, True)
    office.catch_up()
    assert office.grant(ada, "billing") is None


def test_who_can_traces_each_power_to_its_line_and_its_approval(office):
    ada, eve = office.slug("ada"), office.slug("eve")
    office.add_repo("Billing")
    office.found(office.file(eve, "mail.read"), apply=False)
    first = office.bot.in_force().commit
    number = office.land(office.file(ada, "mail.read", writes("billing")))

    (held,) = as_json(office.cli("who-can", "billing", "--json"))["holders"]
    assert held["agent"] == ada
    assert (held["capability"], held["target"]) == ("forge.write", "Billing")
    assert (held["pull"], held["proposed_by"], held["approved_by"]) == (number, "bob", "alice")
    text = office.file(ada, "mail.read", writes("billing"))[held["file"]]
    assert "billing" in text.splitlines()[held["line"] - 1]

    def holders(*args):
        return [h["agent"] for h in as_json(office.cli("who-can", *args, "--json"))["holders"]]

    assert holders("forge.read") == [ada]
    assert holders("mail.read") == [ada, eve]
    assert (
        holders("mail.read", "--at", first[:8]) == holders("mail.read", "--at", "main~1") == [eve]
    )
    assert f"#{number}" in office.cli("who-can", "forge.write").stdout
    assert "did you mean Billing" in office.cli("who-can", "biling").stderr
    assert "no commit" in office.cli("who-can", "billing", "--at", "nonsense").stderr


def test_an_import_reports_the_losses_that_the_first_apply_then_causes(office):
    office.add_repo("billing")
    office.add_repo("vault-docs")
    robot = office.gitea.create_user(f"Triage_{office.tag}")
    office.give(robot.login, "billing", "admin")
    office.give(robot.login, "vault-docs", "read")
    draft = office.folder / "draft"

    done = office.cli("import", robot.login, "--dir", draft, "--approver", "alice")
    assert f"{robot.login} loses admin rights on billing" in done.stdout
    assert "can no longer push to, merge into or approve for billing/main" in done.stdout
    assert "on vault-docs" not in done.stdout
    assert office.cli("import", robot.login, "--dir", draft).returncode == 2
    assert "site admin" in office.cli("import", office.admin.login).stderr

    assert office.cli("init", "--from", draft).returncode == 0
    assert f"Would lower {robot.login} to write on billing." in office.cli("plan").stdout
    assert office.can_push(robot, "billing")
    assert office.cli("apply").returncode == 0
    assert not office.can_push(robot, "billing")
    assert office.can_push(robot, "billing", "topic")
    assert as_json(office.cli("plan", "--json"))["actions"] == []


def test_an_observing_server_reviews_and_reports_and_changes_no_access(office):
    ada = office.slug("ada")
    office.add_repo("billing")
    office.found()
    with office.serving("--observe") as server:
        number = office.bob.open_pull(office.policy, office.file(ada, writes("billing")))
        wait_for(lambda: office.state(number) == "success", "the review")
        office.merge(number)
        wait_for(lambda: "only observing" in office.comment(number), "the receipt")
        metrics = httpx.get(f"{server.url}/metrics").text
        health = httpx.get(f"{server.url}/healthz").json()
        logged = [json.loads(line) for line in server.log.read_text().splitlines()]

    assert office.admin.api.get(f"/users/agent-{ada}").status_code == 404
    assert office.admin.call("GET", f"/repos/{office.org}/billing/branch_protections") == []
    assert f"grant agent-{ada} write on billing" in [entry.get("action") for entry in logged]
    assert health == {"status": "ok"}
    assert 'policybot_reviews_total{state="success"}' in metrics
    assert all(line.startswith(("#", "policybot_")) for line in metrics.splitlines())
    assert office.tag not in metrics
    assert office.env["POLICYBOT_FORGE_TOKEN"] not in str(logged)

    office.catch_up()
    assert f"applied: grant agent-{ada} write on billing" in office.comment(number)


def test_doctor_finds_each_fault_of_a_stock_forge_and_leaves_nothing_behind(office):
    ada = office.slug("ada")
    office.use_personal_token().found(office.file(ada))
    team = {"name": "devs", "permission": "read", "units": ["repo.code"]}
    team_id = office.admin.call("POST", f"/orgs/{office.org}/teams", json=team)["id"]
    office.admin.call("PUT", f"/teams/{team_id}/members/agent-{ada}")
    with office.serving(POLICYBOT_WEBHOOK_SECRET="another"):
        found = checks(office)
    assert "wrong signature" in saying(found, "problem webhook")
    assert f"agent-{ada} is in the team devs" in saying(found, "problem teams")
    assert "diff.renames" in saying(found, "warning server")
    assert "ALLOW_FORK_WITHOUT_MAXIMUM_LIMIT" in saying(found, "warning server")
    assert "Gitea 1.25.5" in saying(found, "ok forge")
    for kind in ("users", "repos"):
        assert office.admin.call("GET", f"/{kind}/search?q=policybot-doctor")["data"] == []

    office.admin.call("DELETE", f"/repos/{office.policy}/branch_protections/main")
    weak = office.gitea.act_as("policybot", ["write:repository", "write:user", "read:organization"])
    found = checks(office, "--no-trials", POLICYBOT_FORGE_TOKEN=weak.token)
    assert "write:admin" in saying(found, "problem token")
    assert "protect policy/main" in saying(found, "problem policy")
    assert "policybot serve" in saying(found, "problem webhook")


@pytest.mark.parametrize("allowed", ["loopback", "external"])
@pytest.mark.server
def test_doctor_passes_a_well_set_forge_and_names_the_list_that_blocks_webhooks(tmp_path, allowed):
    settings = f"{GITEA_SETTINGS}\n[webhook]\nALLOWED_HOST_LIST = {allowed}\n"
    with (
        office_on_own_gitea(tmp_path, settings) as office,
        office.use_personal_token().found().serving(),
    ):
        found = [line for line in checks(office) if not line.startswith("ok")]
    assert len(found) == (allowed == "external"), found
    assert all("add 127.0.0.1 to ALLOWED_HOST_LIST" in line for line in found)


def test_doctor_with_a_new_token_reports_a_server_that_holds_the_deleted_one(office):
    office.use_personal_token().found()
    forge = office.bot.forge
    old = forge.create_token("policybot", office.tag, ["all"])
    with office.serving(POLICYBOT_FORGE_TOKEN=old) as server:
        assert saying(checks(office, "--no-trials"), "ok health")
        (token,) = [token for token in forge.tokens("policybot") if token.name == office.tag]
        forge.delete_token("policybot", token.id)
        wait_for(lambda: httpx.get(f"{server.url}/healthz").status_code == 503, "it to notice")
        found = checks(office, "--no-trials")

    assert saying(found, "ok token") and saying(found, "ok webhook")
    assert "POLICYBOT_FORGE_TOKEN" in saying(found, "problem health")


def test_an_operators_slips_are_answered_with_what_was_meant(office):
    ada = office.slug("ada")
    office.found(office.file(ada))

    assert f"did you mean {ada}?" in office.cli("suspend", f"agent-{ada}").stderr
    assert "Did you mean grant?" in office.cli("ledger", "--kind", "grants").stdout
    assert "POLICYBOT_REPO" in office.cli("plan", POLICYBOT_REPO=f"{office.org}/polcy").stderr


def test_the_ledger_names_the_field_of_office_yaml_that_changed(office):
    office.found()
    office.add_repo("billing")
    number = office.land(office.office_yaml())

    (event,) = as_json(office.cli("ledger", "--kind", "office.changed", "--json"))["events"]
    assert (event["text"], event["data"]["field"]) == (f"repos gains billing (#{number})", "repos")


def test_a_long_sweep_shows_its_progress_on_stderr(office):
    office.found()
    for number in range(100):
        office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": f"r{number}"})

    done = office.cli("plan", "--json")

    assert done.stderr == "Reading repos: 100 of 101\n"
    assert as_json(done)["actions"] == []
