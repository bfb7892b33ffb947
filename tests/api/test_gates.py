"""Every route and tool in the contracts, against each kind of caller."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from bot.office.tokens import USER_CAPABILITIES
from policy_schema import CATALOG
from tests.api.served import bearer, contract, served
from tests.e2e.office import reads, writes

TOOLS = contract("mcp-capability-map")
SAMPLES = contract("http-capability-routes")
ENTRIES = {name: name for name, capability in CATALOG.items() if capability.tools}
ENTRIES |= {"forge.read": reads("wiki"), "forge.write": writes("docs")}
ENTRIES |= {name: {name: {"repos": ["docs"]}} for name in ("forge.review", "forge.issues")}
TOOLLESS = ["vault.write", "shell", {"net.egress": ["api.example.org"]}]


def unlocking(sample):
    return TOOLS[sample["tool"]] if "tool" in sample else [sample["capability"]]


def without(needed, capabilities):
    return tuple(name for name in capabilities if name not in needed)


# One agent for each set of capabilities that a test needs.
HOLDINGS = {(name,) for name in ENTRIES} | {without(needed, ENTRIES) for needed in TOOLS.values()}
AGENTS = {held: f"a{number}" for number, held in enumerate(sorted(HOLDINGS))}

WAYS = [("http", s) for s in SAMPLES] + [("mcp", s) for s in SAMPLES if "tool" in s]
GATED = [(way, sample) for way, sample in WAYS if sample["capability"]]


def label(value):
    return value if isinstance(value, str) else value.get("tool", value["path"])


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office()
    files = office.file(office.slug("ada"))
    for held, name in AGENTS.items():
        others = TOOLLESS if len(held) > 1 else []
        files |= office.file(office.slug(name), *(ENTRIES[each] for each in held), *others)
    office.found(files, apply=False, leads=["alice"], repos=["docs", "wiki"])
    with served(office) as running:
        running.user_token("audit:read")  # for the sample that revokes token 1
        yield running


def token_with(api, *held):
    return api.agent_token(AGENTS[held]) if held[0] in ENTRIES else api.user_token(*held)


def localised(api, sample):
    ada = api.office.slug("ada")
    return json.loads(json.dumps(sample).replace('"ada"', f'"{ada}"').replace("/ada/", f"/{ada}/"))


def request(api, method, url, body, token):
    headers = bearer(token) | {"Accept": "application/json, text/event-stream"}
    with api.http.stream(method, url, json=body, headers=headers) as reply:
        endless = "event-stream" in reply.headers["Content-Type"]
        return reply.status_code, {} if endless else json.loads(reply.read())


def refusal(api, way, sample, token):
    """The refusal's JSON, or None if the call was carried out."""
    sample = localised(api, sample)
    if way == "mcp":
        result = api.call_tool(token, sample["tool"], sample["arguments"])
        return result.structured_content if result.is_error else None
    status, body = request(api, sample["method"], sample["url"], sample["body"], token)
    assert (status == 403) == (body.get("error") == "forbidden")
    return None if status == 200 else body


@contextmanager
def effects(api):
    """Fills a list with the rows that changed and whatever was asked of the forge."""
    seen, before = [], api.database()
    http, mirror = api.bot.forge.http, api.bot.mirror
    with (
        patch.object(http, "send", wraps=http.send) as sent,
        patch.object(mirror, "push_file", wraps=mirror.push_file) as pushed,
    ):
        yield seen
    rows = (row for row in before ^ api.database() if "sqlite_sequence" not in row)
    seen += [*rows, *(f"forge {call}" for call in sent.mock_calls + pushed.mock_calls)]


@pytest.mark.parametrize(("way", "sample"), WAYS, ids=label)
def test_no_token_and_a_revoked_one_get_401(api, way, sample):
    sample = localised(api, sample)
    revoked = api.revoke(token_with(api, sample["capability"] or "policy:read"))
    call = sample["method"], sample["url"], sample["body"]
    if way == "mcp":
        params = {"name": sample["tool"], "arguments": sample["arguments"]}
        call = "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with effects(api) as seen:
        for token in (None, revoked):
            status, body = request(api, *call, token)
            assert (status, body["error"]) == (401, "unauthorized")
    assert seen == []


@pytest.mark.parametrize("kind", ["agent", "user"])
@pytest.mark.parametrize(("way", "sample"), GATED, ids=label)
def test_every_other_capability_is_refused_by_name_and_changes_nothing(api, way, sample, kind):
    needed = unlocking(sample)
    held = without(needed, ENTRIES if kind == "agent" else USER_CAPABILITIES)
    token = token_with(api, *held)
    with effects(api) as seen:
        refused = refusal(api, way, sample, token)
    assert (refused["error"], refused["capability"]) == ("forbidden", sample["capability"])
    assert all(name in refused["message"] for name in needed)
    if kind == "user":
        assert seen == []
        return
    (row,), (event,) = seen, api.events(limit=1)
    assert "run.denied" in row
    assert event["agent"] == api.office.slug(AGENTS[held])
    tool = sample.get("tool", "events_stream")
    assert event["data"] == {"tool": tool, "capability": sample["capability"]}


@pytest.mark.parametrize(("way", "sample"), GATED, ids=label)
def test_the_needed_capability_alone_passes_the_gate(api, way, sample):
    for capability in unlocking(sample):
        refused = refusal(api, way, sample, token_with(api, capability))
        # The samples name threads, requests and vaults that this office need not have.
        assert refused is None or refused["error"] in ("not-found", "conflict"), refused


def test_the_watch_for_effects_sees_a_call_that_passes(api):
    token = token_with(api, "hr.propose")
    with effects(api) as seen:
        hire = {"agent": "watched", "name": "W", "role": "analyst", "reason": "To be seen."}
        assert api.post("/hr/hires", token, **hire).status_code == 200
    assert {entry.split()[0] for entry in seen} == {"forge", "INSERT"}


@pytest.mark.parametrize("capability", [*ENTRIES, *USER_CAPABILITIES])
def test_the_tool_list_shows_only_what_the_caller_may_use(api, capability):
    listed = {tool.name for tool in api.list_tools(token_with(api, capability))}
    assert listed == {name for name, needed in TOOLS.items() if capability in needed}


def test_the_live_tools_are_those_of_the_contracts(api):
    holders = token_with(api, *ENTRIES), token_with(api, *USER_CAPABILITIES)
    live = sorted(tool.name for token in holders for tool in api.list_tools(token))
    assert live == contract("mcp-tool-names") == list(TOOLS)
