"""What the MCP specification asks of a server, beyond its tools."""

import pytest
from mcp import Client, MCPError

from bot.demo.mcp_client import over_mcp
from tests.api.served import bearer, served


def send(api, token, method, headers=(), **params):
    headers = {"Accept": "application/json, text/event-stream", **bearer(token), **dict(headers)}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return api.http.post("/mcp", json=message, headers=headers)


@pytest.mark.parametrize(
    "origin", ["http://elsewhere.invalid", "null", "", "{own}0", "{own}.elsewhere.invalid", "é"]
)
def test_a_foreign_origin_gets_403_and_its_call_does_nothing(api, origin):
    token, own = api.user_token("token:admin"), api.office.env["POLICYBOT_URL"]
    mint = {"name": "token_create", "arguments": {"user": "x", "capabilities": ["token:admin"]}}
    before = api.database()
    for sent in (token, None):
        reply = send(api, sent, "tools/call", {"Origin": origin.format(own=own).encode()}, **mint)
        assert (reply.status_code, reply.json()["error"]) == (403, "foreign-origin")
    assert api.database() == before


def test_an_origin_is_not_believed_because_the_host_agrees(api):
    headers = {"Origin": "http://rebound.invalid", "Host": "rebound.invalid"}
    assert send(api, api.user_token("audit:read"), "ping", headers).status_code == 403


def test_the_bots_own_origins_get_in(api):
    with served(api.office, POLICYBOT_DESK_URL="https://Desk.invalid:443/office") as running:
        token = running.user_token("audit:read")
        for origin in (api.office.env["POLICYBOT_URL"], "https://desk.invalid"):
            assert send(running, token, "ping", {"Origin": origin}).json()["result"] == {}


def test_an_unknown_tool_is_an_error_of_the_protocol(api):
    token = api.user_token("audit:read")
    error = send(api, token, "tools/call", name="ledger_serch").json()["error"]
    assert error["code"] == -32602 and "ledger_serch" in error["message"]

    async def code(client):
        with pytest.raises(MCPError) as raised:
            await client.call_tool("ledger_serch", {})
        return raised.value.code

    assert over_mcp(api.url, token, code) == -32602


def test_the_resource_template_is_listed_to_those_who_can_read_through_it(api):
    def templates(token):
        return over_mcp(api.url, token, Client.list_resource_templates).resource_templates

    token, ada = api.user_token("policy:read"), api.office.slug("ada")
    (template,) = templates(token)
    uri = template.uri_template.format(agent=ada)
    (content,) = over_mcp(api.url, token, lambda client: client.read_resource(uri)).contents
    assert '"permissions"' in content.text
    assert templates(api.agent_token("ada")) == []
