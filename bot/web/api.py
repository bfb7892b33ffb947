"""Serves each operation as a route under /api/v1, and the ledger as a live stream.

The routes take the bare request, because FastAPI would read a declared body before the gate ran.
"""

import asyncio
import codecs
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import pydantic_core
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict
from starlette.types import Receive, Scope, Send

from bot.office.events import events_next
from bot.office.gate import Gate
from bot.office.operation import Call, Operation, RefusalError, invalid, too_many
from bot.office.registry import OPERATIONS
from bot.web import calls
from bot.web.body import read_body
from bot.web.schemas import input_schema

MAX_BODY = 8 * 1024 * 1024
MAX_STREAMS = 10
_POLL_SECONDS = 0.5
_QUIET_POLLS = 30

# Only documents the scheme: the gate does the checking.
BEARER = Depends(HTTPBearer(auto_error=False, scheme_name="bearer"))


class Refusal(BaseModel):
    """Why a call was not carried out. 403 adds `capability`; 422 may add `problems`."""

    model_config = ConfigDict(extra="allow")
    error: str
    message: str


REFUSALS: dict[int | str, dict[str, Any]] = {code: {"model": Refusal} for code in ("4XX", "5XX")}


def classed(surface: str, capability: str | None = None, **more: Any) -> dict[str, Any]:
    """How a route is guarded, for the OpenAPI document and the contracts."""
    return {"x-surface": surface, "x-capability": capability, **more}


def refused(refusal: RefusalError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else {}
    if "retry_after" in refusal.details:
        headers["Retry-After"] = str(refusal.details["retry_after"])
    return JSONResponse(refusal.as_json(), refusal.status, headers)


def routes(gate: Gate) -> APIRouter:
    router = APIRouter(dependencies=[BEARER], responses=REFUSALS)
    for operation in OPERATIONS.values():
        router.add_api_route(
            operation.path,
            _endpoint(gate, operation),
            methods=[operation.method],
            operation_id=operation.name,
            name=operation.name,
            description=operation.description,
            openapi_extra=_documented(operation, operation.capabilities[0]),
        )

    streams: Counter[str] = Counter()

    class Stream(StreamingResponse):
        """Holds one of its caller's places from when it is made until it ends, started or not."""

        def __init__(self, holder: str, frames: AsyncIterator[str]) -> None:
            if streams[holder] >= MAX_STREAMS:
                raise too_many(f"You have {MAX_STREAMS} streams open; close one.", 5)
            headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
            super().__init__(frames, headers=headers, media_type="text/event-stream")
            self.holder = holder
            streams[holder] += 1

        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await super().__call__(scope, receive, send)
            finally:
                streams[self.holder] -= 1

    @router.get(
        "/api/v1/events",
        operation_id="events_stream",
        response_class=StreamingResponse,
        responses={200: {"content": {"text/event-stream": {}}}},
        openapi_extra=_documented(events_next, "event:subscribe"),
    )
    async def events_stream(request: Request) -> Response:
        """The ledger as server-sent events, from now, from `after` or from `Last-Event-ID`."""
        token = request.headers.get("Authorization")
        call = await calls.identify(gate, token)
        await calls.admit(gate, call, events_next, "events_stream")
        given = await _arguments(request)
        if last_seen := request.headers.get("Last-Event-ID"):
            given["after"] = last_seen
        first = await calls.perform(gate, token, call, events_next, given)
        return Stream(call.caller.key, _stream(gate, token, call, first))

    return router


def _endpoint(gate: Gate, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        token = request.headers.get("Authorization")
        call = await calls.identify(gate, token, operation.name)
        await calls.admit(gate, call, operation)
        given = await _arguments(request)
        return JSONResponse(await calls.perform(gate, token, call, operation, given))

    return endpoint


async def _arguments(request: Request) -> dict[str, Any]:
    """None is dropped unread: `?dry_run=true` on a POST must not start a real run."""
    given: Any = dict(request.query_params)
    if request.method == "POST":
        if given:
            raise invalid("A POST takes its arguments as a JSON body, not in the address.")
        body = (await read_body(request, MAX_BODY)).removeprefix(codecs.BOM_UTF8)
        try:
            given = pydantic_core.from_json(body or b"{}", allow_inf_nan=False)
        except ValueError as error:
            raise invalid(f"The body is not JSON: {error}.") from None
        if not isinstance(given, dict):
            raise invalid("The body must be a JSON object.")
    for name, value in request.path_params.items():
        if str(given.get(name, value)) != value:
            raise invalid(f"`{name}` is given twice, and differs from the one in the path.")
    return {**given, **request.path_params}


async def _stream(
    gate: Gate, token: str | None, call: Call, batch: dict[str, Any]
) -> AsyncIterator[str]:
    quiet = 0
    while True:
        for event in batch["events"]:
            yield f"id: {event['id']}\nevent: {event['kind']}\ndata: {json.dumps(event)}\n\n"
        if not batch["events"]:
            if quiet % _QUIET_POLLS == 0:
                # With the id, a client that has seen no event yet can still resume without a gap.
                yield f": waiting\nid: {batch['last']}\n\n"
            quiet += 1
            await asyncio.sleep(_POLL_SECONDS)
        try:
            # The token is looked up each time, so revoking it ends the stream.
            batch = await calls.perform(gate, token, call, events_next, {"after": batch["last"]})
        except RefusalError:
            return


def _documented(operation: Operation, capability: str) -> dict[str, Any]:
    schema = input_schema(operation)
    required, in_body = set(schema.pop("required", ())), operation.method == "POST"
    parameters, properties = [], {}
    for name, field in schema["properties"].items():
        in_path = f"{{{name}}}" in operation.path
        if in_path or not in_body:
            place = "path" if in_path else "query"
            parameters.append(
                {"name": name, "in": place, "required": name in required, "schema": field}
            )
        else:
            properties[name] = field
    extra = classed("bearer", capability, parameters=parameters)
    if in_body:
        body = {
            **schema,
            "properties": properties,
            "required": sorted(required & properties.keys()),
        }
        extra["requestBody"] = {
            "required": bool(body["required"]),
            "content": {"application/json": {"schema": body}},
        }
    return extra
