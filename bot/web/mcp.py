"""Serves each operation, and other servers' granted tools, as the MCP server `office` at /mcp.

It keeps no session: every request brings its token, so a change of powers counts at once and any
replica can answer.
"""

import json
import re
from importlib.metadata import version
from typing import Any

import httpx
from fastapi import APIRouter, Request, Response
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from bot.gateway.tools import ToolRelay
from bot.office.admin import policy_catalog, policy_compiled
from bot.office.gate import Gate
from bot.office.operation import Call, Operation, RefusalError, Result, not_found
from bot.office.registry import OPERATIONS
from bot.settings import Settings
from bot.web import calls, mcp_versions
from bot.web.api import BEARER, MAX_BODY, REFUSALS, classed
from bot.web.schemas import input_schema
from policy_schema.catalog.mcp import listed_tools
from policy_schema.model.problems import show

CATALOG_URI = "office://catalog"
SETTINGS_URI = "office://agents/{agent}/settings"
_JSON = "application/json"

Context = ServerRequestContext[Any, Any]

TOOLS = {
    name: types.Tool(
        name=name,
        description=operation.description,
        input_schema=input_schema(operation),
        annotations=types.ToolAnnotations(read_only_hint=operation.method == "GET"),
    )
    for name, operation in OPERATIONS.items()
}


def sessions(gate: Gate, relay: ToolRelay) -> StreamableHTTPSessionManager:
    async def browsing(context: Context) -> Call:
        try:
            call = await calls.identify(gate, _token(context))
            gate.count(call)
        except RefusalError as refusal:
            raise _error(refusal) from None
        return call

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        call = await browsing(context)
        own = [TOOLS[n] for n, op in OPERATIONS.items() if op.is_open_to(call.caller)]
        try:
            others = await relay.offered(call)
        except RefusalError as refusal:
            raise _error(refusal) from None
        return types.ListToolsResult(
            tools=[*own, *mcp_versions.tools_for(context.protocol_version, others)]
        )

    async def call_other(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = await calls.identify(gate, _token(context))
        if target := listed_tools(call.in_force.office).get(params.name):
            result = await relay.call(call, target, params.arguments)
            return mcp_versions.result_for(context.protocol_version, result)
        gate.count(call)
        raise _error(not_found(f"There is no tool {show(params.name)}."))

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        token, operation = _token(context), OPERATIONS.get(params.name)
        try:
            if operation is None:
                return await call_other(context, params)
            call = await calls.identify(gate, token, operation.name)
            await calls.admit(gate, call, operation)
            return _result(
                await calls.perform(gate, token, call, operation, params.arguments or {})
            )
        except RefusalError as refusal:
            result = _result(refusal.as_json(), is_error=True)
            # Some clients hold even an error to the output schema, which is the other server's.
            return result if operation else result.model_copy(update={"structured_content": None})

    async def list_resources(context: Context, _: object) -> types.ListResourcesResult:
        call = await browsing(context)
        named = {"catalog": CATALOG_URI}
        named |= {
            f"{a}-settings": SETTINGS_URI.format(agent=a)
            for a in sorted(call.in_force.policy.agents)
        }
        found = [types.Resource(name=name, uri=uri, mime_type=_JSON) for name, uri in named.items()]
        return types.ListResourcesResult(
            resources=found if policy_catalog.is_open_to(call.caller) else []
        )

    async def list_templates(context: Context, _: object) -> types.ListResourceTemplatesResult:
        caller = (await browsing(context)).caller
        settings = types.ResourceTemplate(
            name="agent-settings", uri_template=SETTINGS_URI, mime_type=_JSON
        )
        return types.ListResourceTemplatesResult(
            resource_templates=[settings] if policy_compiled.is_open_to(caller) else []
        )

    async def read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        uri = str(params.uri)
        try:
            value = await _resource(gate, _token(context), uri)
        except RefusalError as refusal:
            raise _error(refusal) from None
        text = json.dumps(value, indent=2)
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=uri, mime_type=_JSON, text=text)]
        )

    server: Server[Any] = Server(
        "office",
        version=version("policybot"),
        # Or each call would list the tools first, to check headers that the office never reads.
        get_tool_input_schema=lambda _: None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_BODY
    )


def routes(gate: Gate, manager: StreamableHTTPSessionManager) -> APIRouter:
    router = APIRouter(dependencies=[BEARER], responses=REFUSALS)

    class HandOver(Response):
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            await manager.asgi_app(scope, receive, send)

    @router.post("/mcp", operation_id="mcp", openapi_extra=classed("bearer"))
    async def mcp(request: Request) -> Response:
        """MCP over streamable HTTP. Any live token gets in; each tool has its own gate."""
        _check_origin(request, gate.bot.settings)
        # Newer clients name the tool in a header. It only chooses the threads for this look-up.
        tool = request.headers.get("Mcp-Name", "")
        await calls.identify(gate, request.headers.get("Authorization"), tool)
        return HandOver()

    return router


def _token(context: Context) -> str | None:
    assert context.request
    token: str | None = context.request.headers.get("Authorization")
    return token


def _check_origin(request: Request, settings: Settings) -> None:
    """Only browsers send one. `Host` is no measure of it: a rebound name would match."""
    for origin in request.headers.getlist("Origin"):
        if origin.lower() not in [_origin(url) for url in (settings.url, settings.desk_url) if url]:
            message = (
                f"A page from {show(origin)} may not call this server. Send no `Origin`, or that "
                "of POLICYBOT_URL or POLICYBOT_DESK_URL."
            )
            raise RefusalError(403, "foreign-origin", message)


def _origin(address: str) -> str:
    url = httpx.URL(address)
    return f"{url.scheme}://{url.netloc.decode()}"


async def _resource(gate: Gate, token: str | None, uri: str) -> Any:
    call = await calls.identify(gate, token)

    async def read(operation: Operation, **arguments: str) -> Result:
        await calls.admit(gate, call, operation)
        return await calls.perform(gate, token, call, operation, arguments)

    if found := re.fullmatch(SETTINGS_URI.format(agent="([^/]+)"), uri):
        return (await read(policy_compiled, agent=found[1]))["settings"]
    if uri == CATALOG_URI:
        return await read(policy_catalog)
    gate.count(call)
    raise not_found(f"There is no resource {show(uri)}.")


def _error(refusal: RefusalError) -> MCPError:
    return MCPError(types.INVALID_PARAMS, str(refusal), refusal.as_json())


def _result(value: Result, *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(value, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=value, is_error=is_error)
