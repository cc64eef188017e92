import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from drydock.agent import reporter


@pytest.fixture
def service(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.heard.append((self.headers["X-Bootaction-Key"], body["status"], body["details"]))
            self.send_response(server.statuses.pop(0))
            self.end_headers()

    monkeypatch.setenv("BOOTACTION_KEY", "key")
    monkeypatch.setattr(reporter, "_RETRY_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}/id"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_failed_command_is_reported_even_if_the_service_stumbles(service):
    service.statuses = [503, 200]
    assert reporter.main([service.url, "run", "sh", "-c", "exit 3"]) == 3
    assert service.heard == [("key", "Failure", [{"message": "sh ended with status 3", "error": True}])] * 2


def test_a_refusal_is_not_repeated(service):
    service.statuses = [403]
    with pytest.raises(SystemExit, match="403"):
        reporter.main([service.url, "success"])
    assert service.heard == [("key", "Success", [])]
