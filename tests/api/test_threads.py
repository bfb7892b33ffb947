"""Calls that hold their threads, as they do on a slow forge, and what gets past them."""

import json
import threading
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from unittest.mock import patch

import pytest

from bot.demo.process import wait_for
from bot.office import artifacts, tokens
from bot.office.gate import Gate
from bot.office.threads import Threads
from bot.web.api import MAX_STREAMS
from tests.api.served import bearer, served
from tests.desk.plain import Guest

CALLS = Threads().calls


@pytest.fixture(scope="module")
def shared(new_office):
    office = new_office()
    files = office.file(office.slug("ada"), "office.read", "approval.request", "artifact.publish")
    with served(office.found(files, leads=["alice"]), POLICYBOT_CALLS_PER_MINUTE="9999") as running:
        yield running


@pytest.fixture
def api(shared):
    yield shared
    if shared.bot.in_force().suspended:
        path = f"/agents/{shared.office.slug('ada')}/resume"
        assert shared.post(path, shared.user_token("agent:suspend")).is_success


@contextmanager
def held(step, which):
    """Holds the gate's `step` wherever `which` says, and yields the arguments of those held."""
    real, release, seen = getattr(Gate, step), threading.Event(), []

    def holding(gate, *args):
        if which(*args):
            seen.append(args)
            release.wait()
        return real(gate, *args)

    with patch.object(Gate, step, holding):
        try:
            yield seen
        finally:
            release.set()


def reading(call, operation, arguments):
    return operation.method == "GET" and operation.name != "policy_compiled"


def send(stack, api, token, path, body=None):
    """Sends a request, and leaves its reply for later."""
    connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", api.port, timeout=120)))
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    method = "POST" if body else "GET"
    connection.request(method, path, body and json.dumps(body), headers | bearer(token))
    return connection


def tool_call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def ask(api):
    request = {"kind": "capability.window", "reason": "month end", "capability": "mail.read"}
    return api.post("/approvals", api.agent_token("ada"), **request).json()["id"]


def make_every_stop(api, way):
    """Yields once it has made what there is to stop."""
    token = api.user_token("agent:suspend", "approval.decide", "token:admin")
    ada, window, request = api.office.slug("ada"), ask(api), ask(api)
    assert api.post(f"/approvals/{window}/decision", token, decision="approve").is_success
    doomed, desk = api.user_token("audit:read"), Guest(api, api.office.alice)
    with api.bot.store.begin() as session:
        doomed_id = tokens.find(session, doomed).id
    (last,) = api.events(limit=1)
    yield token
    if way == "api":
        api.post(f"/approvals/{request}/decision", token, decision="deny")
        api.post(f"/approvals/{window}/close", token)
        api.http.delete(f"/api/v1/tokens/{doomed_id}", headers=bearer(token))
        api.post(f"/agents/{ada}/suspend", token)
    elif way == "mcp":
        api.call_tool(token, "approval_decide", {"id": request, "decision": "deny"})
        api.call_tool(token, "window_close", {"id": window})
        api.call_tool(token, "token_revoke", {"id": doomed_id})
        api.call_tool(token, "agent_suspend", {"agent": ada})
    else:
        desk.post(f"/requests/{request}", decision="deny")
        desk.post(f"/requests/{window}/close")
        desk.post(f"/agents/{ada}/suspend")
        assert desk.post("/sign-out").status_code == 401
    made = {e["kind"] for e in api.events(after=last["id"]) if e["actor"] == "alice"}
    assert made >= {"approval.denied", "capability.window.closed", "agent.suspended"}
    assert way == "desk" or "token.revoked" in made
    yield


@pytest.mark.parametrize("way", ["api", "mcp", "desk"])
def test_stops_go_through_while_other_calls_hold_every_thread(api, way):
    stops = make_every_stop(api, way)
    next(stops)
    # The lead's own calls are among them.
    logins = ["alice", *(f"busy-{number}" for number in range(CALLS.size // CALLS.share))]
    with ExitStack() as stack, held("perform", reading) as running:
        for login in logins:
            token = api.user_token("audit:read", login=login)
            for _ in range(CALLS.share):
                send(stack, api, token, "/api/v1/ledger")
        wait_for(lambda: len(running) == CALLS.size, "every thread to be held")
        next(stops)
        assert len(running) == CALLS.size


def test_a_stop_is_authenticated_while_other_look_ups_hold_every_thread(api):
    stops, size = make_every_stop(api, "api"), Threads().lookups.size
    next(stops)
    with ExitStack() as stack, held("identify", lambda header: "made-up" in header) as running:
        for number in range(size + 40):
            send(stack, api, f"made-up-{number}", "/api/v1/ledger")
        wait_for(lambda: len(running) == size, "every thread to be held")
        next(stops)


def test_an_agents_300_calls_hold_up_nobody_and_those_still_queued_end_with_it(api):
    tokens_of_ada = api.agent_token("ada"), api.agent_token("ada")
    operator, ada = api.user_token("agent:suspend", "audit:read"), api.office.slug("ada")
    calls = [("/api/v1/colleagues", None), ("/mcp", tool_call("colleagues_list"))]
    with ExitStack() as stack:
        with (
            patch.object(Gate, "count_for", autospec=True, side_effect=Gate.count_for) as counted,
            held("perform", lambda call, *_: call.caller.is_agent) as running,
        ):
            sent = [send(stack, api, t, *call) for t in tokens_of_ada for call in calls * 75]
            wait_for(lambda: counted.call_count == 300, "all of the calls to be let in")
            assert api.get("/ledger", operator).status_code == 200
            assert not api.post(f"/agents/{ada}/suspend", operator).json()["failed"]
            assert len(running) == CALLS.share
        replies = [connection.getresponse().read() for connection in sent]
    assert sum(b"colleagues" in reply for reply in replies) == CALLS.share
    assert sum(b"unauthorized" in reply for reply in replies) == 300 - CALLS.share


def test_a_publication_that_waited_for_the_vault_ends_with_its_agent(api):
    office, ada = api.office, api.office.slug("ada")
    body = {"title": "Late", "files": [{"path": "late.md", "content": "Too late.\n"}]}
    with ExitStack() as stack:
        with (
            api.bot.store.lock(f"vault-{ada}"),
            patch.object(artifacts, "vault_of", wraps=artifacts.vault_of) as started,
        ):
            waiting = send(stack, api, api.agent_token("ada"), "/api/v1/artifacts", body)
            wait_for(lambda: started.called, "the call to be under way")
            api.post(f"/agents/{ada}/suspend", api.user_token("agent:suspend"))
        assert waiting.getresponse().status == 403
    assert office.admin.api.get(f"/repos/{office.org}/vault-{ada}/contents/artifacts").is_error


def test_a_spent_allowance_holds_up_no_stop_but_still_limits_those_who_may_not_stop(api):
    path = f"/agents/{api.office.slug('ada')}/suspend"
    with served(api.office, POLICYBOT_CALLS_PER_MINUTE="10") as strict:
        agent, operator = (
            strict.agent_token("ada"),
            strict.user_token("agent:suspend", "audit:read"),
        )
        assert [strict.post(path, agent).status_code for _ in range(4)] == [403] * 3 + [429]
        assert [strict.get("/ledger", operator).status_code for _ in range(11)][-1] == 429
        assert not strict.post(path, operator).json()["failed"]


def test_of_100_streams_opened_at_once_only_the_limit_get_through(api):
    token = api.user_token("event:subscribe", login="eager")
    with ExitStack() as stack:
        sent = [send(stack, api, token, "/api/v1/events") for _ in range(100)]
        replies = [stack.enter_context(connection.getresponse()) for connection in sent]
        statuses = Counter(reply.status for reply in replies)
    assert statuses == {200: MAX_STREAMS, 429: 100 - MAX_STREAMS}
