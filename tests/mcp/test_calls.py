"""What passes between an agent and another server, what does not, and what is on record."""

import base64
import json
import re
import socket
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import uvicorn
from mcp import Client, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bot.demo.mcp_client import over_mcp
from bot.demo.server import wait_for
from bot.office import tokens
from bot.store import uses
from policy_schema import Power
from tests.mcp import scripted, third_party
from tests.mcp.lab import noted, wait_until_noted
from tests.mcp.third_party import wait_until_offered

SECRET = 'hunter"two/&ü'
BEARER = "sk-live-Abcdefgh"


@pytest.fixture(params=["stdio", "http"])
def either(request, lab, notes):
    with scripted.over_http(NOTES=notes) as (url, _):
        lab.configure(lab={"url": url} if request.param == "http" else scripted.entry(NOTES=notes))
        yield


def test_servers_that_others_wrote_work_and_only_in_the_granted_tools(lab, ada, tmp_path):
    commit = "git init -q && git -c user.name=A -c user.email=a@a.invalid commit --allow-empty"
    subprocess.run(
        f"{commit} -m Greetings", shell=True, cwd=tmp_path, check=True, capture_output=True
    )
    lab.configure(time=third_party.time_server(), git=third_party.git_server(tmp_path))
    wait_until_offered(ada, "time__convert_time", "git__git_log")

    assert {name for name in ada.names() if "__" in name} == {"time__convert_time", "git__git_log"}
    asked = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    result = over_mcp(lab.server.url, ada.token, lambda c: c.call_tool("time__convert_time", asked))
    assert "T21:00:00+09:00" in result.content[0].text and '"UTC"' in result.content[0].text
    assert "Greetings" in str(ada.call("git__git_log", repo_path=str(tmp_path)))
    outside = ada.call("git__git_log", repo_path="/tmp")["result"]
    assert outside["isError"] and str(tmp_path) in outside["content"][0]["text"]


def test_a_secret_header_is_sent_and_a_new_secret_or_session_needs_no_restart(lab, ada):
    def convert():
        asked = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        return ada.call("time__convert_time", **asked)["result"]["content"][0]["text"]

    with third_party.time_server_over_http(BEARER) as entry:
        lab.configure(time=entry | {"headers": {"Authorization": "Bearer the-old-secret"}})
        assert "answered HTTP 401, so its secret may be wrong" in convert()
        lab.configure(time=entry)
        assert "T21:00" in convert()
    port = int(entry["url"].split(":")[2].removesuffix("/mcp"))
    with third_party.time_server_over_http(BEARER, port):
        assert "T21:00" in convert()
    assert ada.outcomes() == ["unavailable", "ok", "ok"] and len(ada.events("mcp.sent")) == 2


def test_a_tool_its_results_and_its_errors_pass_through_unchanged(lab, ada, either):
    failed = {"content": [{"type": "text", "text": "No such issue"}], "isError": True}
    error = {"code": -32001, "message": "Too early", "data": {"retry": [1, None]}}

    assert ada.call("lab__rich")["result"] == scripted.RICH_RESULT
    assert ada.tools()["lab__rich"] == scripted.RICH_TOOL | {"name": "lab__rich"}
    assert ada.call("lab__act", do="reply", result=failed)["result"] == failed
    assert ada.call("lab__act", do="reply", error=error)["error"] == error
    assert ada.outcomes() == ["ok", "error", "error"]
    newest = over_mcp(lab.server.url, ada.token, lambda client: client.call_tool("lab__rich", {}))
    dumped = newest.model_dump(by_alias=True, exclude_unset=True)
    assert dumped["content"] == scripted.RICH_RESULT["content"]
    assert dumped["structuredContent"] == scripted.RICH_RESULT["structuredContent"]


def test_a_server_of_the_first_protocol_version_works(lab, ada):
    lab.configure(lab=scripted.entry(VERSION="2024-11-05"))
    assert isinstance(ada.act(), int)


def test_only_tools_that_are_listed_and_granted_exist_whatever_the_server_adds(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    refused, unknown = ada.call("lab__neighbour")["result"], ada.call("lab__unlisted")["error"]

    assert refused["isError"] and "mcp.use on lab/neighbour" in refused["content"][0]["text"]
    assert unknown["message"] == 'There is no tool "lab__unlisted".'
    denial = {"tool": "lab__neighbour", "capability": "mcp.use", "target": "lab/neighbour"}
    assert ada.events("run.denied")[-1].items() >= denial.items()
    assert noted(notes) == [] and ada.events("mcp") == []
    ada.act("gain_a_tool")
    wait_until_offered(ada, "lab__late")
    assert {name for name in ada.names() if "__" in name} == {"lab__act", "lab__late"}


def test_a_persons_token_gets_no_tool_of_another_server(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    in_force = lab.office.bot.in_force()
    with lab.office.bot.store.begin() as session:
        _, ada.token = tokens.for_user(session, in_force, "alice", ["policy:read"], "tester")
    assert not [name for name in ada.names() if "__" in name]
    assert ada.act()["error"] == "forbidden" and noted(notes) == []


def test_a_call_is_on_record_without_its_arguments_or_result(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    ada.call("lab__act", do="reply", **scripted.text("confidential words"))

    facts = {"server": "lab", "tool": "act", "token": ada.token_id}
    assert ada.events("mcp") == [facts, facts | {"outcome": "ok"}]
    assert "confidential" not in everything_kept(lab)
    with lab.office.bot.store.begin() as session:
        assert Power("mcp.use", "lab/act") in uses.of_agent(session, ada.slug)
    metrics = lab.http.get("/metrics").text
    assert 'policybot_mcp_calls_total{outcome="ok",server="lab"}' in metrics
    assert ada.slug not in metrics


@pytest.mark.parametrize(
    "method, params",
    [
        ("sampling/createMessage", {"messages": [], "maxTokens": 1}),
        ("elicitation/create", {"message": "Password?", "requestedSchema": {"type": "object"}}),
        ("roots/list", {}),
    ],
)
def test_a_servers_own_request_is_declined(ada, either, method, params):
    reply = ada.act("ask", method=method, params=params)
    assert "declines" in reply["error"]["message"] and "result" not in reply


@contextmanager
def newest_server():
    """The SDK's own, and with no handshake: it speaks nothing but the newest protocol."""
    schema = {"type": "object"}
    tool = types.Tool(name="act", input_schema=schema, output_schema={"type": "array"})

    async def list_tools(context, params):
        return types.ListToolsResult(tools=[tool])

    async def call_tool(context, params):
        if params.arguments["do"] == "ask":
            return types.InputRequiredResult(input_requests={"roots": types.ListRootsRequest()})
        if params.request_state is None:
            return types.InputRequiredResult(request_state="half-way")
        content = [types.TextContent(text="[1]")]
        return types.CallToolResult(content=content, structured_content=[1])

    manager = StreamableHTTPSessionManager(
        Server("newest", on_list_tools=list_tools, on_call_tool=call_tool)
    )

    async def app(scope, receive, send):
        if scope["type"] == "lifespan":
            async with manager.run():
                for stage in ("startup", "shutdown"):
                    await receive()
                    await send({"type": f"lifespan.{stage}.complete"})
            return
        if b"mcp-protocol-version" not in dict(scope["headers"]):
            scope["headers"].append((b"mcp-protocol-version", b"2026-07-28"))
        await manager.handle_request(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}
        finally:
            server.should_exit = True
            thread.join()


def test_a_server_of_the_newest_protocol_works_for_old_clients_too_and_gets_no_input(lab, ada):
    def as_newest(use):
        return over_mcp(lab.server.url, ada.token, use)

    with newest_server() as entry:
        lab.configure(lab=entry)
        assert ada.act("list") == [1] and "outputSchema" not in ada.tools()["lab__act"]
        result = as_newest(lambda client: client.call_tool("lab__act", {"do": "list"}))
        assert result.structured_content == [1] and "newest" not in str(result.meta)
        assert as_newest(Client.list_tools).tools[-1].output_schema == {"type": "array"}
        assert "which the office declines" in ada.act("ask")["message"]


def test_a_request_to_open_a_page_is_declined(lab, ada):
    lab.configure(lab=scripted.entry())
    error = {"code": -32042, "message": "Sign in", "data": {"elicitations": []}}
    assert "which the office declines" in ada.act("reply", error=error)["message"]


def everything_kept(lab):
    with closing(sqlite3.connect(lab.office.bot.store.file)) as database:
        return "".join(database.iterdump()) + lab.server.log.read_text()


def all_that_it_tells(ada):
    told = [ada.call("lab__act", do="tell", form=f) for f in ("text", "error", "invalid", "blob")]
    blob = told[-1]["result"]["content"][0]["resource"]["blob"]
    return f"{told} {base64.b64decode(blob, validate=True)} {ada.tools()}"


def test_a_stdio_server_gets_only_its_own_environment_and_cannot_tell_its_secrets(lab, ada):
    env = {"API_KEY": SECRET, "TZ": "UTC", "FILLED": "${FROM_OUTSIDE}", "LEVEL": "${UNSET:-info}"}
    args = ["--token", "an-argument", "mysql://reader:in-the-url@db/sales"]
    lab.configure(lab=scripted.entry(*args, **env))

    known = ada.act("tell")
    assert known["env"].pop("PATH")
    assert known == {
        "env": {"API_KEY": "[secret]", "TZ": "UTC", "FILLED": "[secret]", "LEVEL": "info"},
        "args": ["--token", "[secret]", "mysql://[secret]@db/sales"],
    }
    seen = all_that_it_tells(ada) + everything_kept(lab)
    assert [s for s in ("hunter", "from-outside", "an-argument", "in-the-url") if s in seen] == []


def test_a_server_at_an_address_cannot_tell_its_secrets(lab, ada):
    with scripted.over_http() as (url, requests):
        headers = {"Authorization": f"Bearer {BEARER}", "X-Team": "ops"}
        lab.configure(lab={"url": f"{url}?api_key=in-the-query", "headers": headers})
        known = ada.act("tell")
        seen = all_that_it_tells(ada) + str(garbled := ada.act("garble")) + everything_kept(lab)

    assert requests[0]["Authorization"] == f"Bearer {BEARER}" and ada.token not in str(requests)
    assert (known["headers"]["Authorization"], known["headers"]["X-Team"]) == ("[secret]", "ops")
    assert "not valid MCP" in garbled["message"]
    assert re.findall(".{0,80}(?:sk-live|in-the-query)", seen) == []


def test_a_server_cannot_tell_the_secrets_of_another_server_or_of_the_bot(lab, ada):
    lab.configure(lab=scripted.entry(), other=scripted.entry(TOKEN="of-the-other"))
    read = ["of-the-other", lab.office.env["POLICYBOT_WEBHOOK_SECRET"]]
    assert ada.act("reply", **scripted.text(read)) == ["[secret]", "[secret]"]


def test_a_password_that_is_part_of_a_tools_name_does_not_hide_the_tool(lab, ada):
    lab.configure(lab=scripted.entry(TOOLS='[["postgres_query", "Asks postgres."]]', PW="postgres"))
    assert isinstance(ada.act(), int)
    assert ada.tools()["lab__postgres_query"]["description"] == "Asks [secret]."


def test_a_redirect_takes_no_header_to_another_origin(lab, ada):
    with (
        scripted.over_http() as (elsewhere, reached),
        scripted.over_http(STATUS=307, LOCATION=elsewhere) as (url, asked),
    ):
        lab.configure(lab={"url": url, "headers": {"X-Api-Key": BEARER}})
        assert "redirects to another address" in ada.act()["message"]
    assert asked and not reached


@pytest.mark.parametrize("name", ["bea", "cy"], ids=["suspended", "narrowed"])
def test_a_call_is_cut_when_its_power_goes(lab, notes, name):
    lab.configure(lab=scripted.entry(NOTES=notes))
    agent = lab.agent(name)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.act, "wait")
        wait_until_noted(notes)
        if name == "bea":
            lab.file.write_bytes(b"\xff{")  # A broken file must not hold up a suspension.
            assert lab.office.cli("suspend", agent.slug).returncode == 0
        else:
            lab.office.land(lab.office.file(agent.slug, {"mcp.use": ["lab/rich"]}))
        assert "its answer is withheld" in waiting.result()["message"]
    assert agent.outcomes() == ["withheld"]
    assert "awaited" not in json.dumps(agent.call("lab__act")) and noted(notes) == ["act"]


def test_calls_that_waited_for_a_place_are_not_made_once_the_token_is_revoked(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    go = notes.with_name("go")
    with ThreadPoolExecutor(10) as pool:
        calls = [pool.submit(ada.call, "lab__act", do="wait", until=str(go)) for _ in range(10)]
        wait_until_noted(notes, 8)
        assert isinstance(lab.agent("cy").call("lab__rich")["result"]["structuredContent"], dict)
        with lab.office.bot.store.begin() as session:
            tokens.revoke(session, ada.token_id, "tester")
        go.touch()
        assert all("revoked" in str(call.result()) for call in calls)
    assert noted(notes).count("act") == 8 and ada.outcomes() == ["withheld"] * 8


def test_doctor_names_each_server_that_is_missing_dead_or_short_of_a_tool(lab):
    def findings():
        done = lab.office.cli("doctor", "--json", "--no-trials")
        checks = json.loads(done.stdout)["checks"]
        return {check["text"]: check["status"] for check in checks if check["name"] == "mcp"}

    lab.configure(
        lab=scripted.entry(),
        other=scripted.entry(),
        git=scripted.entry(DIE="a-password-1234567890"),
        spare={"command": "no-such-program"},
    )
    assert findings() == {
        "the server git ended with status 1; it said: cannot sign in with [secret]": "problem",
        "the server lab lacks late and postgres_query, which office.yaml lists": "problem",
        "the server other answers, and office.yaml lists 1 of its 4 tools": "ok",
        "the server spare could not be started: its `command` or `cwd` is missing or may not be "
        "used; it said: [Errno 2] No such file or directory: 'no-such-program'": "warning",
        "the server time is not configured in POLICYBOT_MCP_SERVERS_FILE": "problem",
    }


def test_a_server_that_leaves_the_file_is_gone_and_a_broken_file_changes_nothing(lab, ada):
    lab.configure(lab=scripted.entry())
    pid = ada.act()
    lab.file.write_text('{"mcpServers": {"lab": {"env": {"KEY": "half-written')
    assert ada.act() == pid
    wait_for(lambda: "it is not JSON" in lab.server.log.read_text(), "the fault in the log")
    assert "half-written" not in lab.server.log.read_text()

    lab.configure()
    assert "is not configured. The call was not made." in ada.act()["message"]
    assert "lab__act" not in ada.names()
