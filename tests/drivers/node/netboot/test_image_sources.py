import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from drydock.drivers.node.netboot.image_sources import download
from drydock.objects.errors import DrydockError

CONTENT = os.urandom(500_000)


class BreaksOff(BaseHTTPRequestHandler):
    """Sends at most 200 kB of each reply. Only /ranges can resume."""

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.path == "/ranges" else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        self.wfile.write(CONTENT[start : start + 200_000])


@pytest.fixture
def url():
    with HTTPServer(("127.0.0.1", 0), BreaksOff) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_that_breaks_off_is_resumed(url, tmp_path):
    download(f"{url}/ranges", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT


def test_one_that_gets_no_further_is_given_up(url, tmp_path):
    with pytest.raises(DrydockError, match=r"cannot fetch .*IncompleteRead"):
        download(f"{url}/whole", tmp_path / "file")
