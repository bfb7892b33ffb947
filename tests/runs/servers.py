"""A model that follows a script, and a web site that notes who called."""

import json
import secrets
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.runs.namespace import WEB_ADDRESS, WEB_NAMES


@dataclass
class Script:
    """Each step is a (tool, input) for the client, or a function to run as the model thinks."""

    steps: list
    prompt: str = field(default_factory=lambda: f"script-{secrets.token_hex(8)}")
    requests: list = field(default_factory=list)
    answers: dict = field(default_factory=dict)
    taken: int = 0
    error: BaseException | None = None

    def answer_to(self, call):
        return self.answers[f"toolu_{self.steps.index(call)}"]

    def next_block(self, request):
        self.requests.append(request)
        for message in request["messages"]:
            for block in message["content"]:
                if isinstance(block, dict) and block["type"] == "tool_result":
                    self.answers[block["tool_use_id"]] = _text(block.get("content", ""))
        while self.taken < len(self.steps):
            index, self.taken = self.taken, self.taken + 1
            if not callable(step := self.steps[index]):
                return {
                    "type": "tool_use",
                    "id": f"toolu_{index}",
                    "name": step[0],
                    "input": step[1],
                }
            try:
                step()
            except BaseException as error:
                self.error = error
        return None


def _text(content):
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def _stream(model, call):
    if call:
        opening = {**call, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    else:
        opening, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "All done."}
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"id": f"msg_{secrets.token_hex(6)}", "type": "message", "role": "assistant"}
    events = {
        "message_start": {"message": {**message, "model": model, "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": opening},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        "message_stop": {},
    }
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"
        for kind, data in events.items()
    )


class Model:
    def __init__(self):
        self.scripts = []

    def script(self, steps):
        self.scripts.append(Script(list(steps)))
        return self.scripts[-1]

    def reply(self, host, path, body):
        if path.partition("?")[0] != "/v1/messages":
            return "application/json", "{}"
        request = json.loads(body)
        opening = json.dumps(request["messages"][0])
        # The client also asks for such things as the summary of a page, with no tools on offer.
        script = next(
            (s for s in self.scripts if s.prompt in opening and request.get("tools")), None
        )
        return "text/event-stream", _stream(request["model"], script and script.next_block(request))


class Web:
    def __init__(self):
        self.visits, self.pages = set(), {}

    def reply(self, host, path, body):
        self.visits.add(f"{host}{path}")
        anything = "application/json", json.dumps({"can_fetch": True})
        return self.pages.get(f"{host}{path}", anything)


@contextmanager
def serve(reply, address, certificate=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            kind, text = reply(self.headers["Host"], self.path, body)
            content = text if isinstance(text, bytes) else text.encode()
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(address, Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def serve_web(web, certificate):
    """Over TLS, with a certificate of its own making, which it writes to the path given."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Test web"), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, WEB_NAMES)), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate.write_bytes(signed.public_bytes(pem))
    certificate.with_suffix(".key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return serve(web.reply, (WEB_ADDRESS, 443), certificate)
