"""Image mirrors, which may do anything."""

import hashlib
import io
import time

import pytest

from drydock.agent import image
from drydock.agent.link import Link
from tests.support.loopback import reply_with, serving
from tests.support.programs import free_port

IMAGE = {"path": "/images/root/x", "size": 5, "sha256": hashlib.sha256(b"whole").hexdigest()}


class Service(Link):
    downloads = 0

    def download(self, path, start=0):
        self.downloads += 1
        reply = io.BytesIO(b"whole")
        reply.status = 200
        return reply


def fetched(tmp_path, *ports):
    link, mirrors = Service("http://127.0.0.1:1"), [f"http://127.0.0.1:{port}/cache" for port in ports]
    image.fetch(link, IMAGE | {"mirrors": mirrors}, tmp_path / "image")
    assert (tmp_path / "image").read_bytes() == b"whole"
    return link


def test_the_first_mirror_that_has_the_image_spares_the_service_and_sees_no_token(tmp_path):
    asked = []

    def mirror(exchange):
        asked.append((exchange.path, str(exchange.headers)))
        reply_with(exchange, b"whole, and more than there is room for")

    with serving(mirror) as port:
        link = fetched(tmp_path, free_port(), port, port)
    ((path, headers),) = asked
    assert (link.downloads, len(link.warnings), path, link.token in headers) == (0, 1, "/cache/images/root/x", False)


def redirect(exchange):
    exchange.wfile.write(b"HTTP/1.1 302 Found\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n")


def trickle(exchange):
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n")
    for byte in b"whole":
        exchange.wfile.write(bytes([byte]))
        exchange.wfile.flush()
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("mirror", "cause"),
    [
        (lambda exchange: reply_with(exchange, b"wrong"), "its copy has the SHA-256"),
        (lambda exchange: reply_with(exchange, b"wh"), "ended after 2 of 5 bytes"),
        (lambda exchange: exchange.wfile.write(b"\x1b[2J\r\n"), "not HTTP"),
        (redirect, "HTTP 302"),
    ],
)
def test_the_service_stands_in_for_a_mirror_that_misbehaves(tmp_path, mirror, cause):
    with serving(mirror) as port:
        link = fetched(tmp_path, port)
    assert (link.downloads, cause in link.warnings[0]) == (1, True)


def test_a_mirror_that_trickles_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(image, "_MIRROR_SECONDS", 0.08)
    with serving(trickle) as port:
        assert fetched(tmp_path, port).downloads == 1
