"""The real client in an office on `gateway`, with agents' own accounts and with a shared one."""

import json
import re

import pytest

from bot.clock import now
from bot.store import uses
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.runs.rig import Rig, at_work, bash, through_git, tool, write

GIT = "git -C work/billing"


@pytest.fixture(scope="module", params=["own accounts", "shared account"])
def team(rig, new_office, request):
    office = new_office()
    if request.param == "shared account":
        office.share_account()
    made = Rig(office, rig.model, rig.web)
    held = {
        "dev": [
            "vault.write",
            {"forge.write": {"repos": ["billing"], "branches": ["docs/*"]}},
            reads("handbook"),
        ],
        "reviewer": [{"forge.review": {"repos": ["billing"]}}],
        "triage": [{"forge.issues": {"repos": ["billing"]}}],
    }
    files = {p: t for n, c in held.items() for p, t in office.file(office.slug(n), *c).items()}
    certificate = rig.office.fields["host"]["ca_bundle"]
    with at_work(made, certificate, files=files, forge_access="gateway"):
        yield made


def commit(text):
    return [bash(f"{GIT} add -A"), bash(f"{GIT} commit -m '{text}'")]


def test_an_engineer_and_a_reviewer_work_on_one_pull_request(team):
    office = team.office
    dev, reviewer = map(office.slug, ("dev", "reviewer"))
    branch, total = f"{dev}/total", team.vault(dev) / "work/billing/total.py"
    began = now()
    ran = team.run(
        dev,
        [
            bash(f"{GIT} switch -c {branch}"),
            write(total, "TOTAL = 41\n"),
            *commit("Add the total"),
            bash(f"{GIT} push"),
            tool("forge_open_pr", repo="billing", head=branch, title="Add the total"),
            write(team.vault(dev) / "notes.md"),
            bash("git add -A"),
            bash("git commit -m 'Take a note'"),
            bash("git push"),
        ],
    )
    told = str(ran.script.requests[0]["system"])
    assert f"Your branch prefix is `{dev}/`" in told
    assert f"`work/billing`: push `{dev}/**`, `docs/*`" in told
    assert team.on_forge(f"vault-{dev}", "notes.md") == "written\n"
    with office.bot.store.begin() as session:
        used = {power for power, at in uses.of_agent(session, dev).items() if at > began}
    # It was given a clone of the handbook, and left that alone.
    assert (team.vault(dev) / "work/handbook/.git").is_dir()
    assert used == {("forge.write", "billing"), ("forge.read", "billing"), ("vault.write", "")}
    (pull,) = org.api(office, "GET", "billing", "/pulls")
    number = pull["number"]

    reading = tool("forge_list_prs", repo="billing", number=number)
    asking = tool(
        "forge_review_pr",
        repo="billing",
        number=number,
        verdict="request_changes",
        body="The sum is off.",
        comments=[{"file": "total.py", "line": 1, "text": "It should be 42."}],
    )
    assert "+TOTAL = 41" in team.run(reviewer, [reading, asking]).script.answer_to(reading)

    ran = team.run(
        dev,
        [
            reading,
            through_git("echo 'TOTAL = 42' > work/billing/total.py"),
            *commit("Mend the total"),
            bash(f"{GIT} push"),
            tool("forge_open_pr", repo="billing", head=branch, title="Total", comment="Now 42."),
        ],
    )
    seen = json.loads(ran.script.answer_to(reading))["comments"]
    assert {(each["kind"], each["agent"], each["text"]) for each in seen} == {
        ("request_for_changes", reviewer, "The sum is off."),
        ("line_comment", reviewer, "It should be 42."),
    }
    assert team.on_forge("billing", "total.py", branch) == "TOTAL = 42\n"
    (answer,) = office.admin.comments(f"{office.org}/billing", number)
    assert dev in answer["body"] and "Now 42." in answer["body"]
    assert [e.data["repo"] for e in team.events(dev, "git.pushed")].count("billing") == 2


def test_a_triage_agent_labels_and_closes_an_issue_with_no_write(team):
    office, triage = team.office, team.office.slug("triage")
    org.api(office, "POST", "billing", "/labels", name="duplicate", color="#cccccc")
    issues = f"/repos/{office.org}/billing/issues"
    number = office.carol.call("POST", issues, json={"title": "It adds up wrong"})["number"]
    update = tool(
        "forge_update_issue",
        repo="billing",
        number=number,
        add_labels=["duplicate"],
        state="closed",
    )
    pushing = bash(f"{GIT} push origin HEAD:refs/heads/{triage}/x")
    ran = team.run(triage, [tool("forge_list_issues", repo="billing"), update, pushing])

    assert ran.saw("It adds up wrong")
    issue = office.admin.call("GET", f"{issues}/{number}")
    assert (issue["state"], [each["name"] for each in issue["labels"]]) == ("closed", ["duplicate"])
    assert "needs forge.write there" in ran.script.answer_to(pushing)


def test_a_command_finds_no_forge_token_and_no_forge(team):
    office, dev = team.office, team.office.slug("dev")
    forge, here = office.fields["forge_url"], office.fields["office_url"]
    port = forge.rpartition(":")[2]
    status = "curl -s -m 20 -o /dev/null -w 'status=%{http_code}'"
    ways = [forge, f"http://office.test:{port}", office.gitea.url]
    at_forge = [through_git(f"{status} --noproxy '' {url}/api/v1/version") for url in ways]
    at_tools = through_git(
        f'curl -s -H "Authorization: Bearer $OFFICE_GIT_TOKEN" {here}/api/v1/pulls'
    )
    searching = through_git("env; cat .git/config work/*/.git/config")
    at_office, clients = through_git(f"{status} {here}/healthz"), []
    ran = team.run(
        dev,
        [
            searching,
            *at_forge,
            at_office,
            at_tools,
            lambda: clients.append(team.client_environment(dev)),
        ],
        as_a_user=True,
    )

    (client,), found = clients, ran.script.answer_to(searching)
    assert {name for name in client if "TOKEN" in name} == {"OFFICE_TOKEN", "OFFICE_GIT_TOKEN"}
    assert set(re.findall(r"pbt_[\w-]+", found)) == {client["OFFICE_GIT_TOKEN"]}
    assert not re.search(r"\b[0-9a-f]{40}\b", found)
    assert not any(value in found for name, value in office.env.items() if "TOKEN" in name)
    assert "status=200" in ran.script.answer_to(at_office)
    assert all("status=403" in ran.script.answer_to(call) for call in at_forge)
    assert "good for git alone" in ran.script.answer_to(at_tools)
    made, ended = (len(team.events(dev, f"token.{kind}")) for kind in ("created", "revoked"))
    assert made == ended


def test_a_clone_made_on_direct_and_its_submodules_work_after_the_move(rig, new_office):
    team = Rig(office := new_office(), rig.model, rig.web)
    dev = office.slug("dev")
    files = office.file(dev, "vault.write", writes("billing"), reads("handbook"))
    with at_work(team, rig.office.fields["host"]["ca_bundle"], files=files):
        source = office.carol.clone(f"{office.org}/billing", office.folder / "source")
        tip = org.api(office, "GET", "handbook", "/branches/main")["commit"]["id"]
        addresses = {
            "whole": f"{office.fields['forge_url']}/{office.org}/handbook",
            "relative": "../handbook.git",
            "ssh": f"git@forge.test:{office.org}/handbook.git",
        }
        for name, url in addresses.items():
            (source.folder / name).mkdir()
            source.git("update-index", "--add", "--cacheinfo", f"160000,{tip},{name}")
            for key, value in {"path": name, "url": url}.items():
                source.git("config", "-f", ".gitmodules", f"submodule.{name}.{key}", value)
        source.commit({}, "Add submodules")
        source.git("push")
        work = team.vault(dev) / "work/billing"
        team.run(dev, [bash(f"{GIT} switch -c {dev}/old"), write(work / "old.md"), *commit("Old")])

        office.land(office.office_yaml(forge_access="gateway"))
        team.run(dev, [bash(f"{GIT} submodule update --init"), bash(f"{GIT} push")])

        assert all((work / name / "README.md").is_file() for name in addresses)
        assert team.on_forge("billing", "old.md", f"{dev}/old") == "written\n"
        assert len(team.events(dev, "git.pushed")) == 1
