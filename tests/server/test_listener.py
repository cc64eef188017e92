"""The listener alone, with one worker. Whatever held that worker would stop the next request."""

import hashlib
import http.client
import os
import random
import socket
import ssl
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import falcon
import falcon.testing
import pytest

from drydock.bodies import read_bytes
from drydock.config.listeners import Address
from drydock.drivers.node.netboot.downloads import Images
from drydock.drivers.node.netboot.images import ImageStore
from drydock.objects.errors import ConfigurationError
from drydock.server import listener, request_body
from drydock.server.certificate import Certificate
from drydock.server.listener import Listener
from tests.support.loopback import self_signed
from tests.support.plugins import eventually
from tests.support.programs import free_port

CONTENT = random.Random(1).randbytes(2**20) * 24
POST = "POST /echo HTTP/1.1\r\nHost: x\r\n"


class Echo:
    def on_get(self, request, response, name):
        response.media = [request.path, request.params, request.prefix, request.remote_addr]

    def on_post(self, request, response, name):
        response.text = hashlib.sha256(read_bytes(request, 4 * 2**20)).hexdigest()

    def on_put(self, request, response, name):
        response.stream = (b"%d" % (1 // number) for number in (1, 1, int(request.query_string)))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    (source := tmp_path_factory.mktemp("images") / "source").write_bytes(CONTENT)
    return ImageStore(source.parent).add("large", source)


@pytest.fixture
def app(image):
    made = falcon.App()
    made.add_route("/images/{relative:path}", Images(ImageStore(image.path.parents[1])))
    made.add_route("/{name}", Echo())
    return made


class Served:
    def __init__(self, stack, app, tls=None):
        self.stack, self.port, self.trust = stack, free_port(), None
        self.listener = Listener(app, Address("127.0.0.1", self.port), 1, tls)
        stack.enter_context(closing(self.listener)).start()
        if tls:
            self.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self.trust.check_hostname, self.trust.verify_mode = False, ssl.CERT_NONE

    def send(self, text=""):
        client = socket.create_connection(("127.0.0.1", self.port), 60)
        client = self.stack.enter_context(self.trust.wrap_socket(client) if self.trust else client)
        client.sendall(text.encode())
        return client

    def call(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.sock = self.send()
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


@pytest.fixture
def serve(app):
    with ExitStack() as stack:
        yield lambda tls=None: Served(stack, app, tls)


@pytest.fixture(params=["plain", "tls"])
def served(request, serve, tmp_path):
    own = self_signed(tmp_path)
    return serve(Certificate(own.path, own.key_path).context if request.param == "tls" else None)


def test_idle_and_slow_callers_hold_no_worker(served, image):
    for _ in range(10):
        assert served.send(f"GET {image.url_path} HTTP/1.1\r\nHost: x\r\n\r\n").recv(12) == b"HTTP/1.1 200"
    served.send()
    served.send("GET /echo HTTP/1.1\r\nHo")
    served.send(f"{POST}Content-Length: 100\r\n\r\nab")
    served.send(f"{POST}Transfer-Encoding: chunked\r\n\r\n5\r\nab")
    large = served.send(f"{POST}Expect: 100-continue\r\nContent-Length: {2**21}\r\n\r\n")
    assert large.recv(12) == b"HTTP/1.1 100"
    assert served.call("GET", "/echo")[0] == 200


def test_a_file_arrives_whole_or_in_the_part_that_was_asked_for(served, image):
    assert served.call("GET", image.url_path) == (200, CONTENT)
    assert served.call("GET", image.url_path, Range="bytes=5-70004") == (206, CONTENT[5:70005])
    assert served.call("GET", image.url_path, Range=f"bytes={len(CONTENT)}-")[0] == 416
    head = served.send(f"HEAD {image.url_path} HTTP/1.0\r\n\r\n").makefile("rb").read().lower()
    assert (b"content-length: %d\r\n" % len(CONTENT) in head, head.endswith(b"\r\n\r\n")) == (True, True)


def test_a_caller_that_hangs_up_leaves_no_open_file_and_no_error(served, image, caplog):
    def is_open():
        return image.path.resolve() in {link.resolve() for link in Path("/proc/self/fd").iterdir()}

    for waits in (True, False):
        with served.send(f"GET {image.url_path} HTTP/1.1\r\nHost: x\r\n\r\n") as client:
            assert not waits or (client.recv(12) and is_open())
    served.send(f"{POST}Content-Length: 100\r\n\r\nab").close()
    assert served.call("GET", "/echo")[0] == 200
    eventually(lambda: not is_open())
    assert caplog.text == ""


def test_the_kernel_sends_a_file_on_a_plain_listener(serve, image, monkeypatch):
    sent, sendfile = [], os.sendfile
    monkeypatch.setattr(os, "sendfile", lambda *given: sent.append(sendfile(*given)) or sent[-1])
    served = serve()
    served.call("GET", image.url_path)
    served.call("GET", "/echo")
    assert sum(sent) == len(CONTENT)


def test_another_wsgi_server_gets_the_same_parts_and_eight_downloads_at_once(app, image):
    def get(**headers):
        answer = falcon.testing.StartResponseMock()
        body = app(falcon.testing.create_environ(image.url_path, headers=headers), answer)
        return answer.status[:3], body

    opened = [get() for _ in range(9)]
    assert [status for status, _ in opened] == ["200"] * 8 + ["503"]
    for _, body in opened[:8]:
        body.close()
    with closing(get(Range="bytes=5-9")[1]) as body:
        assert b"".join(body) == CONTENT[5:10]


@pytest.mark.parametrize("size", [0, 5, 2**20, 2**20 + 1, 3 * 2**20])
def test_a_body_arrives_whole_with_or_without_a_length(serve, size):
    served, body = serve(), CONTENT[:size]
    expected = (200, hashlib.sha256(body).hexdigest().encode())
    assert served.call("POST", "/echo", body) == served.call("POST", "/echo", iter([body[:3], body[3:]])) == expected


def test_a_body_that_will_be_refused_is_not_asked_for(serve):
    assert serve().send(f"{POST}Expect: 100-continue\r\nContent-Length: {2**30}\r\n\r\n").recv(12) == b"HTTP/1.1 413"


def test_a_caller_that_falls_silent_is_let_go(serve, monkeypatch):
    for module in (listener, request_body):
        monkeypatch.setattr(module, "_IDLE_SECONDS", 0.5)
    served = serve()
    silent, unfinished = served.send(), served.send("GET /echo HTTP/1.1\r\nHo")
    assert served.send(f"{POST}Content-Length: 100\r\n\r\nab").recv(12) == b"HTTP/1.1 408"
    assert (silent.recv(1), unfinished.recv(1)) == (b"", b"")


def test_the_app_sees_the_request_as_it_was_sent(serve):
    served = serve()
    seen = f'["/é%2F%41", {{"a": "b&c"}}, "http://127.0.0.1:{served.port}", "127.0.0.1"]'
    assert served.call("GET", "/%C3%A9%2f%2541?a=b%26c") == (200, seen.encode())


def test_a_stream_that_fails_half_way_does_not_look_whole(serve):
    served = serve()
    assert served.call("PUT", "/echo?1") == (200, b"111")
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        served.call("PUT", "/echo?0")


def test_a_malformed_request_puts_no_header_in_the_log(serve, caplog):
    assert b" 400" in serve().send("GET /echo HTTP/1.1\r\nHost: x\r\nX-Auth-Token: hunter2\0\r\n\r\n").recv(12)
    assert "hunter2" not in caplog.text


def test_a_renewed_certificate_is_picked_up_once_both_files_are_there(serve, tmp_path):
    old, new = self_signed(tmp_path, "old"), self_signed(tmp_path, "new")
    served = serve(Certificate(old.path, old.key_path).context)

    def shown():
        return hashlib.sha256(served.send().getpeercert(binary_form=True)).digest().hex(":")

    assert shown() == old.fingerprint
    new.path.replace(old.path)
    assert shown() == old.fingerprint
    new.key_path.replace(old.key_path)
    assert (shown(), served.call("GET", "/echo")[0]) == (new.fingerprint, 200)


@pytest.mark.slow
def test_a_request_that_never_ends_does_not_hold_up_the_stop():
    entered, release = threading.Event(), threading.Event()
    with ExitStack() as stack:
        stack.callback(release.set)
        served = Served(stack, lambda *_: entered.set() or release.wait())
        served.send("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        assert entered.wait(60)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", served.port))


def test_a_port_that_is_taken_stops_the_start(serve, app):
    with pytest.raises(ConfigurationError, match="cannot listen on"):
        Listener(app, Address("127.0.0.1", serve().port), 1, None)
