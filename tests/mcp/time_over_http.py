"""`mcp-server-time` on its own SDK's HTTP transport, behind a secret header.

A script for the environment of `third_party`. The package itself only knows stdio.
"""

import asyncio
import logging
import os
import socket
import sys
import threading
from contextlib import nullcontext
from unittest.mock import patch

import uvicorn
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_server_time import server as package
from starlette.responses import Response


async def main():
    with (
        patch.object(package, "stdio_server", lambda: nullcontext((None, None))),
        patch.object(Server, "run", autospec=True) as run,
    ):
        await package.serve()
    manager = StreamableHTTPSessionManager(run.call_args.args[0])

    async def guarded(scope, receive, send):
        wanted = b"authorization", f"Bearer {os.environ['SECRET']}".encode()
        app = manager.handle_request if wanted in scope["headers"] else Response(status_code=401)
        await app(scope, receive, send)

    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(guarded, lifespan="off", log_level="critical")
    async with manager.run():
        print("up", flush=True)
        await uvicorn.Server(config).serve([listener])


def end_with_the_tests():
    os.read(0, 1)
    os._exit(0)


logging.disable()  # Its SDK logs a traceback whenever a client leaves.
threading.Thread(target=end_with_the_tests, daemon=True).start()
asyncio.run(main())
