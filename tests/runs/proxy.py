"""A company's proxy: it wants a password, notes where it is asked to go, and knows few places."""

import base64
import secrets
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit


def _relay(one, other):
    with suppress(OSError):
        while ready := select.select([one, other], [], [], 60)[0]:
            if not (data := ready[0].recv(65536)):
                return
            (other if ready[0] is one else one).sendall(data)


@contextmanager
def serve_proxy(places):
    """`places` has the (address, port) for each "host:port" that may be asked for."""
    proxy = SimpleNamespace(password=secrets.token_hex(8), asked=set())
    expected = f"Basic {base64.b64encode(f'staff:{proxy.password}'.encode()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        # Unbuffered, so that a request's body is left for the relay.
        rbufsize = 0

        def do_CONNECT(self):
            tunnel, url = self.command == "CONNECT", urlsplit(self.path)
            place = self.path if tunnel else url.netloc
            if self.headers.get("Proxy-Authorization") != expected:
                self.send_response(407)
                self.send_header("Proxy-Authenticate", 'Basic realm="staff"')
                self.send_header("Content-Length", "0")
                self.send_header("Connection", "close")
                return self.end_headers()
            proxy.asked.add(place)
            if place not in places:
                return self.send_error(502)
            with socket.create_connection(places[place]) as far:
                if tunnel:
                    self.send_response(200)
                    self.end_headers()
                else:
                    head = [self.requestline, *(f"{k}: {v}" for k, v in self.headers.items())]
                    head[0] = head[0].replace(f"http://{place}", "", 1)
                    far.sendall("\r\n".join([*head, "", ""]).encode())
                return _relay(self.connection, far)

        do_GET = do_POST = do_HEAD = do_CONNECT  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy.url = f"http://staff:{proxy.password}@127.0.0.1:{server.server_port}"
        try:
            yield proxy
        finally:
            server.shutdown()
