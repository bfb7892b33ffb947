import codecs
import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

from bot.web.api import MAX_BODY
from tests.api.served import bearer, served


@contextmanager
def announcing(api, path, token, length):
    """A POST whose body has not been sent: an answer shows that the server did not wait for it."""
    with closing(HTTPConnection("127.0.0.1", api.port, timeout=60)) as connection:
        headers = {"Content-Length": str(length), "Content-Type": "application/json"}
        connection.request("POST", path, headers=headers | bearer(token))
        yield connection


@pytest.mark.parametrize(
    ("path", "capability", "length", "status"),
    [
        ("/api/v1/validate", None, 100, 401),
        ("/api/v1/validate", "audit:read", 100, 403),
        ("/api/v1/validate", "audit:read", MAX_BODY + 1, 403),
        ("/api/v1/validate", "policy:read", MAX_BODY + 1, 413),
        ("/mcp", None, 100, 401),
        ("/mcp", "policy:read", MAX_BODY + 1, 413),
    ],
)
def test_a_refusal_does_not_wait_for_the_body(api, path, capability, length, status):
    with announcing(api, path, capability and api.user_token(capability), length) as connection:
        assert connection.getresponse().status == status


def test_a_token_revoked_before_its_body_arrives_does_nothing(api):
    token = api.user_token("token:admin")
    body = json.dumps({"user": "late", "capabilities": ["token:admin"]}).encode()
    with announcing(api, "/api/v1/tokens", token, len(body)) as connection:
        assert api.get("/tokens", token).is_success
        api.revoke(token)
        connection.send(body)
        assert connection.getresponse().status == 401


def test_a_body_of_unannounced_length_is_cut_off_at_the_limit(api):
    headers = bearer(api.user_token("policy:read"))
    chunks = iter([b" " * MAX_BODY, b"{}"])
    reply = api.http.post("/api/v1/validate", content=chunks, headers=headers)
    assert (reply.status_code, reply.json()["error"]) == (413, "too-large")
    assert "8,388,608 bytes" in reply.json()["message"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/reconcile?dry_run=true", b"", "JSON body"),
        ("/reconcile", b"dry_run=true", "not JSON"),
        ("/reconcile", b"[]", "JSON object"),
        ("/reconcile", b'{"dryrun": true}', "takes dry_run"),
        ("/reconcile", b"[" * 5000, "not JSON"),
        ("/agents/ada/suspend", b'{"agent": "eve"}', "given twice"),
        ("/agents/ada/suspend", rb'{"reason": "\u0000"}', "NUL"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_arguments_are_refused_with_their_cause(api, path, body, cause):
    headers = bearer(api.user_token("reconcile:run", "agent:suspend"))
    reply = api.http.post(f"/api/v1{path}", content=body, headers=headers)
    assert reply.status_code == 422
    assert cause in reply.json()["message"]


def test_a_body_saved_with_a_byte_order_mark_is_read(api):
    headers, body = bearer(api.user_token("policy:read")), codecs.BOM_UTF8 + b'{"files": {}}'
    assert api.http.post("/api/v1/validate", content=body, headers=headers).json()["valid"]


@pytest.fixture
def strict(api):
    with served(api.office, POLICYBOT_CALLS_PER_MINUTE="10") as running:
        yield running


def test_one_allowance_covers_a_holders_tokens_routes_and_tools_and_nobody_elses(strict):
    first, second = strict.user_token("audit:read"), strict.user_token("audit:read")
    other = strict.user_token("audit:read", login="bob")
    assert [strict.get("/ledger", first).status_code for _ in range(10)] == [200] * 10
    reply = strict.get("/ledger", second)
    assert reply.status_code == 429
    assert 1 <= int(reply.headers["Retry-After"]) == reply.json()["retry_after"] <= 60
    result = strict.call_tool(second, "ledger_search", {})
    assert result.structured_content["error"] == "rate-limited"
    assert strict.get("/ledger", other).status_code == 200


def test_refused_calls_cannot_flood_the_ledger(strict):
    token = strict.agent_token("ada")
    (last,) = strict.events(limit=1)
    assert [strict.post("/mail", token).status_code for _ in range(6)] == [403] * 3 + [429] * 3
    assert [event["kind"] for event in strict.events(after=last["id"])] == ["run.denied"] * 3
