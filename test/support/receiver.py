"""A receiver of webhooks on loopback, over HTTP or HTTPS."""

import json
import ssl
import subprocess
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""


HANG = Reply(0)  # no answer until the receiver is closed
HANG_UP = Reply(0)  # the connection is closed with no answer


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    reply: Reply
    time: float

    def json(self):
        return json.loads(self.body)


def make_certificate(directory, name="IP:127.0.0.1"):
    """Write a certificate that signs itself, and its key. Returns the two paths."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2", "-subj", "/CN=test",
                    "-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        receiver = self.server.receiver
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            self.close_connection = True
            return
        reply = receiver.script.popleft() if receiver.script else receiver.default
        receiver.requests.append(Request(self.path, self.headers, body, reply, time.monotonic()))
        if reply is HANG:
            receiver.closed.wait()
        if reply.status == 0:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, text in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class Receiver:
    """It answers with each Reply in `script` and then with `default`, and keeps `requests`."""

    def __init__(self, certificate=None, key=None):
        self.requests = []
        self.script = deque()
        self.default = Reply()
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        # Tests kill the sender in the middle of requests.
        self._server.handle_error = lambda request, address: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True,
                                                      do_handshake_on_connect=False)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}/hook"

    def accepted(self):
        return [request for request in self.requests if 200 <= request.reply.status < 300]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
