"""A loopback server that stands where a chat service would."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "hunter2"


class Inbox(ThreadingHTTPServer):
    """`answer` is given each request's body, and returns the status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.tried, self.taken = lambda body: 200, [], []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Patient, so that only the test ends a request that hangs.
        self.address = f"json://bot:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}?rto=600"

    @property
    def messages(self):
        return [json.loads(body)["message"] for body in self.taken]

    def hang(self, body):
        self.closing.wait()
        return 500


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.tried.append(body)
        if (status := self.server.answer(body)) == 200:
            self.server.taken.append(body)
        with suppress(OSError):
            # The last header is malformed, which has urllib3 log the address.
            self.wfile.write(f"HTTP/1.0 {status} X\r\nContent-Length: 2\r\nodd\r\n\r\nok".encode())


@contextmanager
def open_inbox():
    with Inbox() as inbox:
        threading.Thread(target=inbox.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield inbox
        finally:
            inbox.closing.set()
            inbox.shutdown()
