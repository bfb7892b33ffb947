"""What humans and services do through the API."""

import json

import pytest
from mcp import MCPError

from bot.clock import now
from bot.demo.mcp_client import over_mcp
from tests.api.served import served


@pytest.fixture
def reader(api):
    return api.user_token("policy:read")


def test_compiled_output_is_the_same_by_route_tool_and_resource(api, reader):
    ada = api.office.slug("ada")
    compiled = api.get(f"/agents/{ada}/compiled", reader).json()
    assert compiled["forge_grants"] == {"docs": "write"}
    assert api.call_tool(reader, "policy_compiled", {"agent": ada}).structured_content == compiled

    async def read_all(client):
        uris = [str(resource.uri) for resource in (await client.list_resources()).resources]
        return {u: json.loads((await client.read_resource(u)).contents[0].text) for u in uris}

    resources = over_mcp(api.url, reader, read_all)
    assert resources[f"office://agents/{ada}/settings"] == compiled["settings"]
    assert resources["office://catalog"] == api.get("/catalog", reader).json()


def test_a_mistyped_agent_gets_the_nearest_name(api, reader):
    reply = api.get(f"/agents/{api.office.slug('adda')}/compiled", reader)
    assert reply.status_code == 404
    assert f"did you mean {api.office.slug('ada')}?" in reply.json()["message"]


@pytest.mark.parametrize("uri", ["office://catalog", "office://agents/{}/settings"])
def test_resources_are_neither_listed_nor_read_without_policy_read(api, uri):
    async def attempt(client):
        assert (await client.list_resources()).resources == []
        with pytest.raises(MCPError, match="policy:read"):
            await client.read_resource(uri.format(api.office.slug("ada")))

    over_mcp(api.url, api.agent_token("ada"), attempt)
    assert api.events(limit=1)[0]["kind"] == "run.denied"


def test_a_draft_gets_its_effect_or_its_problems_and_changes_nothing(api, reader):
    before = api.database()
    good = api.post("/validate", reader, files=api.office.file("new", "mail.read")).json()
    assert good["valid"]
    assert ("new", "mail.read") in [(c["agent"], c["capability"]) for c in good["changes"]]
    bad = api.post("/validate", reader, files=api.office.file("new", "mail.raed")).json()
    assert not bad["valid"]
    assert "mail.read" in bad["problems"][0]["fix"]
    assert api.database() == before


@pytest.mark.parametrize("path", ["./office.yaml", "/office.yaml", r"agents\a\personnel.yaml"])
def test_a_draft_under_a_path_that_git_would_not_use_does_not_pass_unread(api, reader, path):
    reply = api.post("/validate", reader, files={path: "nonsense"})
    assert reply.status_code == 422
    assert "from the repo's root" in reply.json()["message"]


def test_who_can_names_the_holder_and_the_line(api, reader):
    ada = api.office.slug("ada")
    (held,) = api.get("/who-can", reader, what="docs").json()["holders"]
    assert (held["agent"], held["capability"]) == (ada, "forge.write")
    text = api.office.admin.api.get(f"/repos/{api.office.policy}/raw/{held['file']}").text
    assert "docs" in text.splitlines()[held["line"] - 1]
    assert api.get("/who-can", reader, what="dosc").status_code == 404


def test_who_can_takes_a_time_and_refuses_one_before_the_record(api, reader):
    (held,) = api.get("/who-can", reader, what="docs", at=now().isoformat()).json()["holders"]
    assert held["capability"].startswith("forge.")
    early = api.get("/who-can", reader, what="docs", at="2001-01-01").json()
    assert early["error"] == "invalid" and "before the record" in early["message"]


def test_reconcile_shows_drift_on_a_dry_run_and_undoes_it_on_a_real_one(api):
    office, ada, token = api.office, api.office.slug("ada"), api.user_token("reconcile:run")
    office.give(f"agent-{ada}", "docs", "admin")
    planned = api.post("/reconcile", token, dry_run=True).json()
    assert planned["actions"] and office.grant(ada, "docs") == "admin"
    assert not api.post("/reconcile", token).json()["failed"]
    assert office.grant(ada, "docs") == "write"


def test_an_observing_server_neither_sweeps_nor_resumes(api):
    token = api.user_token("reconcile:run", "agent:suspend")
    with served(api.office, observe=True) as observer:
        assert observer.post("/reconcile", token).json()["dry_run"]
        reply = observer.post(f"/agents/{api.office.slug('ada')}/resume", token)
        assert "only observes" in reply.json()["message"]


def test_suspending_locks_the_agent_out_and_resuming_revives_no_token(api):
    office, ada = api.office, api.office.slug("ada")
    operator, token = api.user_token("agent:suspend", "audit:read"), api.agent_token("ada")
    assert not api.post(f"/agents/{ada}/suspend", operator, reason="Looping.").json()["failed"]
    assert office.grant(ada, "docs") is None
    assert api.get("/colleagues", token).status_code == 401
    (event,) = api.get("/ledger", operator, agent=ada, kind="agent.suspended").json()["events"]
    assert event["actor"] == "alice" and "Looping." in event["text"]
    assert not api.post(f"/agents/{ada}/resume", operator).json()["failed"]
    assert office.grant(ada, "docs") == "write"
    assert api.get("/colleagues", token).status_code == 401


def test_a_refusal_that_asks_a_question_ends_with_it(api):
    reply = api.get("/who-can", api.user_token("policy:read"), what="doc")
    assert reply.json()["message"].endswith("did you mean docs?")
