import ssl
import threading
import urllib.error
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from drydock.agent import link
from tests.support.loopback import self_signed


def test_a_download_waits_for_its_turn_but_not_for_a_missing_image(monkeypatch):
    statuses = [503, 503, 200, 404]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.end_headers()

    monkeypatch.setattr(link, "_RETRY_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=lambda: [server.handle_request() for _ in range(4)], daemon=True).start()
        service = link.Link(f"http://127.0.0.1:{server.server_port}")
        with service.download("/images/a") as response:
            assert response.status == 200
        with pytest.raises(urllib.error.HTTPError, match="404"):
            service.download("/images/a")


def test_the_time_is_read_without_a_token_from_a_service_whose_certificate_seems_wrong(monkeypatch, tmp_path):
    tokens, complaints = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            tokens.append(self.headers["X-Agent-Token"])
            if len(tokens) > 2:
                self.send_response_only(404)
                self.send_header("Date", "Sun, 09 Sep 2001 01:46:40 GMT")
                self.end_headers()

    monkeypatch.setattr(link, "_RETRY_SECONDS", 0)
    certificate, context = self_signed(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.path, certificate.key_path)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=lambda: [server.handle_request() for _ in range(3)], daemon=True).start()
        service = link.Link(f"https://127.0.0.1:{server.server_port}", complain=complaints.append)
        assert service.service_time() == 1_000_000_000
    assert tokens == [None] * 3
    (complaint,) = complaints
    assert "waiting for the service" in complaint
