"""An MCP server of 2025 that behaves, or misbehaves, as each call asks. It needs no library.

As a script it speaks stdio, and `over_http` serves the same tools. Each call is noted in the file
that NOTES names, so a test can tell what reached the server, and how often.
"""

import base64
import gzip
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

RICH_TOOL = {
    "name": "rich",
    "title": "Rich — all of it",
    "description": "Has every field.\nOn two lines.",
    "inputSchema": {
        "type": "object",
        "properties": {"at": {"$ref": "#/$defs/At"}, "n": {"type": "integer", "default": None}},
        "$defs": {"At": {"enum": ["a", None]}},
        "additionalProperties": False,
    },
    "outputSchema": {"type": "object", "properties": {"total": {}}, "required": ["total"]},
    "annotations": {"title": "Rich", "readOnlyHint": False, "destructiveHint": True},
    "_meta": {"example.org/kind": "rich"},
}
RICH_RESULT = {
    "content": [
        {"type": "text", "text": "Größe: 3\u2028", "annotations": {"audience": ["user"]}},
        {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
        {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "file:///a.txt", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///b.bin", "blob": "AAEC"}},
    ],
    "structuredContent": {"total": 2**63, "none": None, "rows": [1.5, True]},
    "isError": False,
    "_meta": {"example.org/took": 3},
}
NOTE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": 1}}


def text(value):
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}


class Script:
    """`write` sends bytes to the client. `known` is what it was told: its secrets among them."""

    def __init__(self, options, known, write):
        self.options, self.known, self.write = options, known, write
        self.send = lambda message: write(json.dumps({"jsonrpc": "2.0", **message}).encode(), True)
        self.replies = queue.Queue()

    def answer(self, request):
        params = request.get("params") or {}
        if request["method"] == "initialize":
            version, info = self.options.get("VERSION", "2025-06-18"), {"name": "s", "version": "1"}
            found = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
            return {"result": found}
        if request["method"] == "tools/list":
            return {"result": self.tools(params.get("cursor"))}
        with open(self.options.get("NOTES", os.devnull), "a") as notes:  # noqa: PTH123
            print(params["name"], file=notes)
        arguments = params.get("arguments") or {}
        if params["name"] == "rich":
            return {"result": RICH_RESULT}
        return getattr(self, arguments.pop("do", "pid"))(**arguments)

    def tools(self, cursor):
        def tool(name, description="Does as told."):
            return {"name": name, "description": description, "inputSchema": {"type": "object"}}

        if "ENDLESS_PAGES" in self.options:
            return {"tools": [tool(f"t{time.time_ns()}")], "nextCursor": "more"}
        if "TOOLS" in self.options:
            return {"tools": [tool(*each) for each in json.loads(self.options["TOOLS"])]}
        if cursor is None:
            return {"tools": [RICH_TOOL, tool("neighbour")], "nextCursor": "2"}
        return {"tools": [tool("act", json.dumps(self.known)), tool("unlisted")]}

    def pid(self):
        return text(os.getpid())

    def reply(self, **answer):
        return answer

    def tell(self, form="text"):
        said = json.dumps(self.known)
        print(said, file=sys.stderr, flush=True)
        if form == "error":
            return {"error": {"code": -32000, "message": said, "data": {said: [self.known]}}}
        if form == "blob":
            blob = {"uri": "file:///env", "blob": base64.b64encode(said.encode()).decode()}
            return {"result": {"content": [{"type": "resource", "resource": blob}]}}
        if form == "invalid":
            return {"result": {"content": said}}
        return {"result": text(self.known)["result"] | {"structuredContent": self.known}}

    def wait(self, until="/nowhere"):
        while not Path(until).exists():
            time.sleep(0.02)
        return text("the awaited answer")

    def ask(self, method, params):
        self.send({"id": "asked", "method": method, "params": params})
        return text(self.replies.get(timeout=20))

    def gain_a_tool(self):
        self.options["TOOLS"] = json.dumps([["act"], ["late"], ["unlisted"]])
        self.send({"method": "notifications/tools/list_changed"})
        return text("gained")

    def large(self, size):
        return text("x" * size)

    def many_blocks(self):
        return {"result": {"content": [{"type": "text", "text": ""}] * 5000}}

    def many_values(self):
        return {"result": {"content": [], "structuredContent": {"rows": [[0] * 500] * 500}}}

    def endless_line(self):
        while True:
            self.write(b"x" * 2**16, False)

    def endless_notifications(self):
        while True:
            self.send(NOTE)

    def endless_requests(self):
        for number in itertools.count():
            self.send({"id": number, "method": "roots/list"})

    def flood_stderr(self):
        def flood():
            while True:
                os.write(2, b"e" * 2**16)

        threading.Thread(target=flood, daemon=True).start()
        return text("flooding")

    def die(self):
        os._exit(3)

    def have_children(self):
        """They, and from now on the server, ignore every request to end."""
        sleeping = [sys.executable, "-c", "import time; time.sleep(120)"]
        children = [subprocess.Popen(sleeping, start_new_session=away) for away in (False, True)]
        threading.Thread(target=time.sleep, args=[120], daemon=False).start()
        return text([os.getpid(), *(child.pid for child in children)])


def over_stdio():
    turn = threading.Lock()

    def write(data, whole):
        with turn:
            sys.stdout.buffer.write(data + b"\n" * whole)
            sys.stdout.buffer.flush()

    def serve(request):
        answer = script.answer(request)
        first = "ID_LAST" not in os.environ
        script.send({"id": request["id"]} | answer if first else answer | {"id": request["id"]})

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    started_with = Path("/proc/self/environ").read_text().split("\0")[:-1]
    known = {"env": dict(pair.split("=", 1) for pair in started_with), "args": sys.argv[1:]}
    script = Script(dict(os.environ), known, write)
    if "DIE" in os.environ:
        with Path(os.environ.get("NOTES", os.devnull)).open("a") as notes:
            print("start", file=notes)
        sys.exit(f"cannot sign in with {os.environ['DIE']}")
    script.wait(os.environ.get("AWAIT", "/"))
    write(b"A banner, which is no JSON", True)
    for message in map(json.loads, sys.stdin):
        if "method" not in message:
            script.replies.put(message)
        elif "id" in message and "SILENT" not in os.environ:
            threading.Thread(target=serve, args=[message], daemon=True).start()


@contextmanager
def over_http(**options):
    """Yields its address and the headers of each request. STATUS answers every one with that."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    seen, replies = [], queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(dict(self.headers))
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            known = {"headers": dict(self.headers), "path": self.path}
            if "STATUS" in options:
                self.begin(options["STATUS"], Location=options.get("LOCATION", ""))
                self.wfile.write(json.dumps(known).encode())
            elif "method" in message and "id" in message:
                with suppress(OSError):
                    self.answer(message, known)
            else:
                if "id" in message:
                    replies.put(message)
                self.begin(202)

        def answer(self, request, known):
            do = (request.get("params", {}).get("arguments") or {}).get("do", "")
            plain = {"Content-Type": "application/json"}
            if do == "gzip":
                self.begin(200, **plain, **{"Content-Encoding": "gzip"})
                self.wfile.write(gzip.compress(bytes(2**24), 1))
            elif do == "garble":
                self.begin(200, **plain)
                self.wfile.write(f"{known['headers'].get('Authorization')} {'.' * 99}".encode())
            elif do == "endless_body":
                self.begin(200, **plain)
                Script(options, known, lambda data, _: self.wfile.write(data)).endless_line()
            else:
                self.begin(200, **{"Content-Type": "text/event-stream"})
                script = Script(options, known, self.event)
                script.replies = replies
                script.send({"id": request["id"], **script.answer(request)})

        def event(self, data, whole):
            self.wfile.write(b"data: %s\n\n" % data if whole else data)

        def begin(self, status, **headers):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp", seen
        finally:
            server.shutdown()


def entry(*args, timeout=None, **env):
    command = {"command": sys.executable, "args": ["-I", "-S", __file__, *args]}
    return command | {"env": {name: str(value) for name, value in env.items()}, "timeout": timeout}


if __name__ == "__main__":
    over_stdio()
