"""A server on loopback that takes whatever is pushed to Pyroscope's route."""

import gzip
import ssl
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from deploy.support import Case, run

GZIP_MAGIC = b"\x1f\x8b\x08"


def unpack(body: bytes) -> bytes:
    """A request, followed by the pprof file inside it, so that names can be searched for."""
    request = gzip.decompress(body) if body.startswith(GZIP_MAGIC) else body
    start = request.find(GZIP_MAGIC)
    return request if start < 0 else request + zlib.decompressobj(31).decompress(request[start:])


class Backend:
    def __init__(self, case: Case, tls: bool = False) -> None:
        received: list[bytes] = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                known = self.path == "/push.v1.PusherService/Push"
                if known:
                    received.append(unpack(body))
                self.send_response(200 if known else 404)
                self.send_header("Content-Type", "application/proto")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        case.addCleanup(server.server_close)
        self.received = received
        self.address = f"127.0.0.1:{server.server_port}"
        self.certificate = case.folder / "backend.pem"
        if tls:
            server.socket = certify(self.certificate).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        case.addCleanup(server.shutdown)

    def got(self, *texts: str) -> bool:
        """Whether one request had all of these."""
        return any(all(text.encode() in request for text in texts) for request in self.received)


def certify(certificate: Path) -> ssl.SSLContext:
    key = certificate.with_suffix(".key")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
        "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
