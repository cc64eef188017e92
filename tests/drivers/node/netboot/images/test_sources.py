import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from drydock.drivers.node.netboot.images.sources import download
from drydock.objects.errors import DrydockError

CONTENT, REPLACEMENT = os.urandom(500_000), os.urandom(500_000)


class BreaksOff(BaseHTTPRequestHandler):
    """Sends at most 200 kB of each reply. The path says what else it does."""

    def do_GET(self):
        start = 0 if self.path == "/whole" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        content, version, limit = CONTENT, '"1"', 200_000
        if self.path.startswith("/replaced") and start:
            content, version, limit = REPLACEMENT, '"2"', len(REPLACEMENT)
        if self.path != "/replaced-and-heedless" and self.headers.get("If-Range", version) != version:
            start = 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        if self.path != "/unversioned":
            self.send_header("ETag", version)
        self.end_headers()
        self.wfile.write(content[start : start + limit])


@pytest.fixture
def url():
    with HTTPServer(("127.0.0.1", 0), BreaksOff) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_that_breaks_off_is_resumed(url, tmp_path):
    download(f"{url}/ranges", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT


@pytest.mark.parametrize("path", ["whole", "unversioned"])
def test_one_that_gets_no_further_is_given_up(url, tmp_path, path):
    with pytest.raises(DrydockError, match=r"cannot fetch .*IncompleteRead"):
        download(f"{url}/{path}", tmp_path / "file")


def test_two_versions_of_a_file_are_never_joined(url, tmp_path):
    download(f"{url}/replaced", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == REPLACEMENT
    with pytest.raises(DrydockError, match="changed during the download"):
        download(f"{url}/replaced-and-heedless", tmp_path / "other")
