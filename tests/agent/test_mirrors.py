"""Image mirrors, which may do anything."""

import hashlib
import io
import time

import pytest

from drydock.agent import image
from drydock.agent.installers import mirrors
from drydock.agent.installers.pieces import Pieces
from drydock.agent.link import Link
from tests.support.loopback import reply_with, serving
from tests.support.programs import free_port

IMAGE = {"path": "/images/root/x", "size": 5, "sha256": hashlib.sha256(b"whole").hexdigest()}


class Service(Link):
    downloads = 0
    start = None

    def download(self, path, start=0):
        self.downloads, self.start = self.downloads + 1, start
        reply = io.BytesIO(b"whole")
        reply.status = 200
        return reply


def fetched(tmp_path, *ports):
    link, urls = Service("http://127.0.0.1:1"), [f"http://127.0.0.1:{port}/cache" for port in ports]
    image.fetch(link, IMAGE | {"mirrors": urls}, tmp_path / "image")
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
    monkeypatch.setattr(mirrors, "_MIRROR_SECONDS", 0.08)
    with serving(trickle) as port:
        assert fetched(tmp_path, port).downloads == 1


def in_pieces(port, room):
    link, digests = Service("http://127.0.0.1:1"), [hashlib.sha256(one).hexdigest() for one in (b"wh", b"ol", b"e")]
    pieces = Pieces(link, IMAGE | {"mirrors": [f"http://127.0.0.1:{port}"]}, 2, digests, io.BytesIO())
    pieces.check(room, lambda done: None)
    assert b"".join(pieces) == b"whole"
    return link


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_whole_disk_comes_from_the_mirror_also_where_it_does_not_fit_in_memory(takes_ranges):
    ranges = []

    def mirror(exchange):
        ranges.append(exchange.headers["Range"])
        if takes_ranges and ranges[-1]:
            exchange.wfile.write(b"HTTP/1.1 206 Partial Content\r\nContent-Length: 3\r\n\r\nole")
        else:
            reply_with(exchange, b"whole")

    with serving(mirror) as port:
        link = in_pieces(port, room=2)
    assert (ranges, link.downloads, link.warnings) == ([None, "bytes=2-"], 0, [])


@pytest.mark.parametrize(("sent", "cause"), [(b"whXle", "piece 2 of 3"), (b"who", "ended after 3 of 5 bytes")])
def test_the_service_goes_on_from_the_piece_at_which_a_mirror_failed(sent, cause):
    with serving(lambda exchange: reply_with(exchange, sent)) as port:
        link = in_pieces(port, room=5)
    (warning,) = link.warnings
    assert (link.downloads, link.start, cause in warning) == (1, 2, True)
