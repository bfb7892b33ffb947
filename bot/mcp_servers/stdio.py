"""A server as a child process. The SDK's own transport would hand it variables of the bot's, read
a line of any length, and leave it running after a kill.
"""

import asyncio
import json
import os
import re
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE

from mcp import types
from mcp.shared.message import SessionMessage

from bot.mcp_servers import supervisor
from bot.mcp_servers.config import ServerEntry
from bot.mcp_servers.limits import MESSAGE_BYTES, Meter, ServerError, too_large, unreadable
from bot.mcp_servers.messages import Wire, failing

_PIECE = 2**16
# A line that is too long is skipped, so that other calls are answered, but not without end.
_LONGEST_LINE = 8 * MESSAGE_BYTES
_MOST_UNREAD = 16 * MESSAGE_BYTES
# Where the SDKs put the id of an answer: before its result, or last.
_ID_FIRST = re.compile(rb'\s*\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d{1,18}),(?![^{]*"method")')
_ID_LAST = re.compile(rb'\},\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d{1,18})\s*\}\s*$')


@asynccontextmanager
async def over_stdio(entry: ServerEntry, on_stderr: Callable[[bytes], None]) -> AsyncIterator[Wire]:
    # Without PATH, `npx` would not find `node`, nor a server `git`.
    env = {"PATH": os.environ.get("PATH", os.defpath), **entry.env}
    start = json.dumps({"args": entry.command, "env": env, "cwd": entry.cwd}).encode() + b"\n"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", supervisor.__file__, str(theirs.fileno())),
            env={},
            pass_fds=[theirs.fileno()],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        theirs.close()
        stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
        assert stdin and stdout and stderr

        async def send(outgoing: SessionMessage) -> None:
            if stdin.transport.get_write_buffer_size() > _MOST_UNREAD:
                raise ServerError("has stopped reading its input")
            line = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True)
            if not stdin.is_closing():
                stdin.write(f"{line}\n".encode())

        listening = asyncio.create_task(_drain(stderr, on_stderr))
        try:
            ours.setblocking(False)
            await asyncio.get_running_loop().sock_sendall(ours, start)
            yield Wire(_messages(process, stdout), send)
        finally:
            stdin.close()
            ours.close()
            await asyncio.wait(
                [listening, asyncio.create_task(_discard(stdout, process))], timeout=3
            )
            listening.cancel()


async def _drain(stream: asyncio.StreamReader, keep: Callable[[bytes], None]) -> None:
    while piece := await stream.read(_PIECE):
        keep(piece)
        await asyncio.sleep(0.01)  # A flood then waits in its pipe, and not the event loop for it.


async def _discard(stdout: asyncio.StreamReader, process: asyncio.subprocess.Process) -> None:
    """A process counts as ended only when its pipes have been read to their end."""
    with suppress(RuntimeError):
        await _drain(stdout, lambda _: None)
    await process.wait()


async def _messages(
    process: asyncio.subprocess.Process, stdout: asyncio.StreamReader
) -> AsyncIterator[types.JSONRPCMessage]:
    meter, line, length = Meter(), bytearray(), 0
    while piece := await stdout.read(_PIECE):
        meter.count(len(piece), piece.count(b"\n"))
        for number, part in enumerate(piece.split(b"\n")):
            if number:
                if message := _parse(line, length):
                    yield message
                line, length = bytearray(), 0
                await asyncio.sleep(0)
            line += part
            length += len(part)
            if length > MESSAGE_BYTES:
                del line[200:-200]
            if length > _LONGEST_LINE:
                raise ServerError(str(too_large()))
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            await process.wait()
    if process.returncode == supervisor.CANNOT_START:
        raise ServerError(
            "could not be started: its `command` or `cwd` is missing or may not be used"
        )
    status = process.returncode
    raise ServerError("closed its output" if status is None else f"ended with status {status}")


def _parse(line: bytearray, length: int) -> types.JSONRPCMessage | None:
    """Some servers print a banner or their log here too, which is passed over."""
    if length <= MESSAGE_BYTES:
        with suppress(ValueError):
            text = line.decode("utf-8-sig", "replace")
            return types.jsonrpc_message_adapter.validate_json(text, by_name=False)
    fault = too_large() if length > MESSAGE_BYTES else unreadable()
    if found := _ID_FIRST.match(line[:200]) or (
        b"jsonrpc" in line and _ID_LAST.search(line[-200:])
    ):
        return failing(int(found[1]), fault)
    if length > MESSAGE_BYTES:
        raise ServerError(str(fault))
    return None
