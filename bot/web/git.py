"""Serves the gateway as git's smart HTTP, under /git. Git shows a refusal's text if it is plain."""

import asyncio
import base64
import zlib
from collections.abc import AsyncIterator

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from bot.gateway.relay import Gateway
from bot.gateway.request import FETCH, PUSH, GitRequest
from bot.office.operation import RefusalError
from bot.web.api import classed

log = structlog.get_logger()

# Of a request's body, once it is unpacked.
MOST_BYTES = {FETCH: 10 * 2**20, PUSH: 2 * 2**30}
_PIECE = 256 * 1024
_VERSIONS = {"": 0, "version=0": 0, "version=1": 1, "version=2": 2}


def routes(gateway: Gateway) -> APIRouter:
    router, guarded = APIRouter(default_response_class=Response), classed("git")

    @router.get("/git/{repo:path}/info/refs", openapi_extra=guarded)
    async def refs(request: Request, repo: str) -> Response:
        """The refs of a granted repo or of the agent's vault."""
        named = request.url.query.removeprefix("service=")
        return _GitResponse(gateway, request, repo, named)

    @router.post(f"/git/{{repo:path}}/{FETCH}", openapi_extra=guarded)
    async def fetch(request: Request, repo: str) -> Response:
        """A fetch."""
        return _GitResponse(gateway, request, repo, FETCH)

    @router.post(f"/git/{{repo:path}}/{PUSH}", openapi_extra=guarded)
    async def push(request: Request, repo: str) -> Response:
        """A push."""
        return _GitResponse(gateway, request, repo, PUSH)

    @router.post("/git/{repo:path}/info/lfs/{rest:path}", openapi_extra=classed("public"))
    async def lfs() -> Response:
        """Tells git-lfs that it is not served."""
        message = (
            "The office does not serve Git LFS. Set GIT_LFS_SKIP_SMUDGE=1 to work with the "
            "pointer files, and ask a person to add or change a file that LFS tracks."
        )
        return JSONResponse({"message": message}, 501, media_type="application/vnd.git-lfs+json")

    return router


class _GitResponse(Response):
    def __init__(self, gateway: Gateway, request: Request, repo: str, service: str) -> None:
        super().__init__()
        self._gateway, self._request, self._repo, self._service = gateway, request, repo, service
        self.started = False
        self._hang_up: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send, self._receive = send, receive
        try:
            await self._gateway.serve(_understood(self._request, self._repo, self._service), self)
            await send({"type": "http.response.body"})
        except RefusalError as refusal:
            # An answer that has started is left without its end, so git cannot take it for whole.
            if self.started or refusal.status >= 500:
                log.warning(f"a git request failed or was cut: {refusal}", repo=self._repo[:100])
            if not self.started:
                await _refused(refusal)(scope, receive, send)
        finally:
            if self._hang_up:
                self._hang_up.cancel()

    async def start(self, content_type: str) -> None:
        headers = {
            b"content-type": content_type.encode(),
            b"cache-control": b"no-store",
            b"x-accel-buffering": b"no",
        }
        self.started, self._hang_up = True, asyncio.create_task(self._until_hung_up())
        await self._send({"type": "http.response.start", "status": 200, "headers": headers.items()})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    @property
    def unwanted(self) -> bool:
        return bool(self._hang_up and self._hang_up.done())

    async def _until_hung_up(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


def _refused(refusal: RefusalError) -> Response:
    headers = {"WWW-Authenticate": 'Basic realm="policybot"'} if refusal.status == 401 else {}
    if "retry_after" in refusal.details:
        headers["Retry-After"] = str(refusal.details["retry_after"])
    return PlainTextResponse(f"{refusal}\n", refusal.status, headers)


def _understood(request: Request, repo: str, service: str) -> GitRequest:
    headers, posted = request.headers, request.method == "POST"
    version = _VERSIONS.get(headers.get("Git-Protocol", ""))
    if service not in (FETCH, PUSH) or version is None or (posted and request.url.query):
        message = "The gateway serves only git's smart HTTP: fetch and push, in versions 0 to 2."
        raise RefusalError(400, "not-understood", message)
    secret = _secret(headers.get("Authorization", ""))
    if not posted:
        return GitRequest(secret, repo, service, version, None)
    kind, encoding = f"application/x-{service}-request", headers.get("Content-Encoding", "identity")
    if headers.get("Content-Type") != kind or encoding not in ("identity", "gzip", "x-gzip"):
        raise RefusalError(415, "not-understood", f"Send {kind}, plain or with gzip.")
    if int(headers.get("Content-Length") or 0) > MOST_BYTES[service]:
        raise _too_large(service)
    pieces = _limited(request.stream(), service)
    body = pieces if encoding == "identity" else _limited(_unzipped(pieces), service)
    return GitRequest(secret, repo, service, version, body)


def _secret(authorization: str) -> str:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    try:
        pair = base64.b64decode(value) if scheme.lower() == "basic" else b""
    except ValueError:
        return ""
    return pair.partition(b":")[2].decode(errors="replace")


async def _limited(pieces: AsyncIterator[bytes], service: str) -> AsyncIterator[bytes]:
    size = 0
    try:
        async for piece in pieces:
            if (size := size + len(piece)) > MOST_BYTES[service]:
                raise _too_large(service)
            if piece:
                yield piece
    except ClientDisconnect:
        raise RefusalError(400, "cut-off", "The body was cut off.") from None


async def _unzipped(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    broken = RefusalError(400, "not-understood", "The body is not one whole gzip stream.")
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        async for piece in pieces:
            # In small steps, between which the server does its other work: gzip packs 1,000 to 1.
            while unpacked := stream.decompress(piece, _PIECE):
                yield unpacked
                piece = stream.unconsumed_tail
                await asyncio.sleep(0)
            if stream.unused_data:
                raise broken
    except zlib.error:
        raise broken from None
    if not stream.eof:
        raise broken


def _too_large(service: str) -> RefusalError:
    what = "A push" if service == PUSH else "The request of a fetch"
    message = f"{what} can have {MOST_BYTES[service] // 2**20:,} MiB. Send it in parts."
    return RefusalError(413, "too-large", message)
