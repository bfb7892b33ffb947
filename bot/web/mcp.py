"""Serves each operation as a tool of the MCP server `office`, at /mcp.

It keeps no session: every request brings its token, so a change of powers counts at once and any
replica can answer.
"""

import json
import re
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from bot.office.admin import policy_catalog, policy_compiled
from bot.office.gate import Gate
from bot.office.operation import Call, RefusalError, Result, not_found
from bot.office.registry import OPERATIONS
from bot.web.api import BEARER, MAX_BODY, REFUSALS, classed
from bot.web.schemas import input_schema
from policy_schema.problems import show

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


def sessions(gate: Gate) -> StreamableHTTPSessionManager:
    async def identify(context: Context) -> Call:
        assert context.request
        return await run_in_threadpool(gate.identify, context.request.headers.get("Authorization"))

    async def browsing(context: Context) -> Call:
        try:
            call = await identify(context)
            gate.count(call)
        except RefusalError as refusal:
            raise _error(refusal) from None
        return call

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        caller = (await browsing(context)).caller
        return types.ListToolsResult(
            tools=[TOOLS[n] for n, op in OPERATIONS.items() if op.is_open_to(caller)]
        )

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            call, operation = await identify(context), OPERATIONS.get(params.name)
            if operation is None:
                gate.count(call)
                raise not_found(f"There is no tool {show(params.name)}.")
            return _result(
                await run_in_threadpool(gate.call, call, operation, params.arguments or {})
            )
        except RefusalError as refusal:
            return _result(refusal.as_json(), is_error=True)

    async def list_resources(context: Context, _: object) -> types.ListResourcesResult:
        call = await browsing(context)
        named = {"catalog": CATALOG_URI}
        named |= {
            f"{a}-settings": SETTINGS_URI.format(agent=a) for a in sorted(call.now.policy.agents)
        }
        found = [types.Resource(name=name, uri=uri, mime_type=_JSON) for name, uri in named.items()]
        return types.ListResourcesResult(
            resources=found if policy_catalog.is_open_to(call.caller) else []
        )

    async def read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        uri = str(params.uri)
        try:
            value = await run_in_threadpool(_resource, gate, await identify(context), uri)
        except RefusalError as refusal:
            raise _error(refusal) from None
        text = json.dumps(value, indent=2)
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=uri, mime_type=_JSON, text=text)]
        )

    server: Server[Any] = Server(
        "office",
        version=version("policybot"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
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
        await run_in_threadpool(gate.identify, request.headers.get("Authorization"))
        return HandOver()

    return router


def _resource(gate: Gate, call: Call, uri: str) -> Any:
    if found := re.fullmatch(SETTINGS_URI.format(agent="([^/]+)"), uri):
        return gate.call(call, policy_compiled, {"agent": found[1]})["settings"]
    if uri == CATALOG_URI:
        return gate.call(call, policy_catalog, {})
    gate.count(call)
    raise not_found(f"There is no resource {show(uri)}.")


def _error(refusal: RefusalError) -> MCPError:
    return MCPError(types.INVALID_PARAMS, str(refusal), refusal.as_json())


def _result(value: Result, *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(value, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=value, is_error=is_error)
