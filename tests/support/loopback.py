"""Serves a function on loopback, with or without TLS."""

import datetime
import ipaddress
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from drydock.sim.server import Exchange


@dataclass
class Certificate:
    path: Path
    key_path: Path
    fingerprint: str


def self_signed(directory, name="server", address="127.0.0.1"):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, digest = serialization.Encoding.PEM, certificate.fingerprint(hashes.SHA256())
    made = Certificate(directory / f"{name}.crt", directory / f"{name}.key", digest.hex(":"))
    made.path.write_bytes(certificate.public_bytes(pem))
    made.key_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return made


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 256


@contextmanager
def serving(service, certificate=None, port=0, client_ca=None, context=None, kind=Exchange):
    """Call `service` with an Exchange for each request. Yields the port."""
    closing = threading.Event()
    context = context or ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if certificate:
        context.load_cert_chain(certificate.path, certificate.key_path)
    if client_ca:
        context.load_verify_locations(client_ca)
        context.verify_mode = ssl.CERT_REQUIRED

    def handle(connection, *_):
        with (
            suppress(OSError),
            context.wrap_socket(connection, server_side=True) if certificate else connection as peer,
        ):
            kind(peer, service, closing)

    with _Server(("127.0.0.1", port), handle) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            closing.set()
            server.shutdown()


def reply_with(exchange, content):
    """Answer 200 with bytes that are not JSON."""
    exchange.send_response_only(200)
    exchange.send_header("Content-Length", str(len(content)))
    exchange.end_headers()
    exchange.wfile.write(content)
