"""A server at an address, through the SDK's transport, with a limit on each response.

That transport follows a redirect only within the address's origin, so no header leaves it.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from bot.mcp_servers.config import ServerEntry
from bot.mcp_servers.limits import MESSAGE_BYTES, Meter, ServerError, too_large
from bot.mcp_servers.messages import Wire

_SESSION = "mcp-session-id"
# Opening the stream of notifications counts as this many lines, since a server can ask for more.
_LINES_OF_A_STREAM = 200


class _RequestError(httpx2.RequestError):
    """Of this class, the SDK fails one request and names the error as the cause."""

    def __init__(self, fault: ServerError) -> None:
        super().__init__("")
        self.fault = fault


def fault_behind(cause: BaseException) -> ServerError:
    """A library's own words can hold the address or a header."""
    if isinstance(cause, _RequestError):
        return cause.fault
    if not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return ServerError("closed the connection")
    root: BaseException | None = cause
    while root and not isinstance(root, ssl.SSLCertVerificationError):
        root = root.__cause__ or root.__context__
    return ServerError("has a certificate that is not trusted" if root else "cannot be reached")


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, watch: "_ResponseWatch") -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream, self._watch = response.stream, watch
        self._has_events = "event-stream" in response.headers.get("content-type", "").lower()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            lines = max(piece.count(b"\n"), piece.count(b"\r")) if self._has_events else 0
            self._watch.count(len(piece), max(lines, 1))
            if (size := size + len(piece)) > MESSAGE_BYTES:
                raise _RequestError(too_large())
            yield piece
            await asyncio.sleep(0)

    async def aclose(self) -> None:
        await self._stream.aclose()


class _ResponseWatch:
    def __init__(self) -> None:
        self._meter = Meter()
        self.flooded: asyncio.Future[ServerError] = asyncio.Future()

    def count(self, size: int, lines: int) -> None:
        try:
            self._meter.count(size, lines)
        except ServerError as fault:
            if not self.flooded.done():
                self.flooded.set_result(fault)
            raise _RequestError(fault) from None

    async def check(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        self.count(0, _LINES_OF_A_STREAM if request.method == "GET" else 0)
        # A small body could unpack to any size.
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            raise _RequestError(ServerError("sent a compressed answer, though asked not to"))
        response.stream = _Body(response, self)
        in_session = _SESSION in request.headers
        if status < 400 or request.method != "POST" or (in_session and status == 404):
            return
        # With 400, many servers say that they have forgotten the session.
        refused = status in (401, 403) or (in_session and status == 400)
        if refused or b'"jsonrpc"' not in await response.aread():
            advice = ", so its secret may be wrong or too weak" if status in (401, 403) else ""
            raise _RequestError(ServerError(f"answered HTTP {status}{advice}"))


def _client(headers: httpx2.Headers, watch: _ResponseWatch) -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(None, connect=10),
            # Servers commonly drop an idle connection after 5 s, which fails a call just then.
            limits=httpx2.Limits(max_connections=100, keepalive_expiry=2),
            event_hooks={"response": [watch.check]},
        )
    except OSError:
        raise ServerError("cannot be asked: the bot's SSL_CERT_FILE cannot be read") from None
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise ServerError("cannot be asked: the bot's proxy is not an http(s) address") from None


@asynccontextmanager
async def over_http(entry: ServerEntry) -> AsyncIterator[Wire]:
    watch = _ResponseWatch()
    headers = httpx2.Headers(entry.headers)
    headers["Accept-Encoding"] = "identity"
    # On a thread, since it may read the certificates.
    client = await asyncio.to_thread(_client, headers, watch)
    transport = streamable_http_client(
        entry.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
    )

    async def end_on_a_flood() -> None:
        raise await watch.flooded

    async with client, transport as (read, write), asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(end_on_a_flood())
        yield Wire((each async for each in read if isinstance(each, SessionMessage)), write.send)
        watching.cancel()
