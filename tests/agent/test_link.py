import threading
import urllib.error
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from drydock.agent import link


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
