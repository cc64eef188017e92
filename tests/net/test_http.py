import socket
import threading

import pytest
import requests

from drydock.net import http
from drydock.net.http import LimitedAdapter, limited_session, origin_of, root_cause, without_password
from drydock.net.limits import OutOfTimeError, time_limit
from drydock.net.tls import trusting
from drydock.objects.errors import DrydockError
from tests.support.loopback import self_signed, serving


def hang(exchange):
    exchange.pause(60)


def trickle_the_body(exchange):
    exchange.trickle()


def trickle(start, piece):
    def service(exchange):
        exchange.wfile.write(start)
        while True:
            exchange.wfile.write(piece)
            exchange.pause(0.02)

    return service


SLOW_SERVICES = {
    "silence": hang,
    "body": trickle_the_body,
    "header": trickle(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x"),
    "chunks": trickle(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\nx\r\n"),
    "continues": trickle(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
}


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("kind", SLOW_SERVICES)
def test_a_reply_that_never_ends_runs_out_of_time(kind, scheme, tmp_path):
    certificate = self_signed(tmp_path)
    with serving(SLOW_SERVICES[kind], certificate if scheme == "https" else None) as port:
        session = limited_session(LimitedAdapter(0.15, tls=trusting(str(certificate.path))))
        with pytest.raises((OutOfTimeError, requests.Timeout)):
            session.get(f"{scheme}://127.0.0.1:{port}/")


def test_a_handshake_that_never_ends_runs_out_of_time():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(requests.Timeout):
        limited_session(LimitedAdapter(0.1)).get(f"https://127.0.0.1:{mute.getsockname()[1]}/")


def test_a_stop_ends_a_call_in_flight():
    stop = threading.Event()

    def stop_then_hang(exchange):
        stop.set()
        exchange.hang()

    with serving(stop_then_hang) as port, time_limit(600, stop), pytest.raises(OutOfTimeError, match="stopped"):
        limited_session(LimitedAdapter(600)).get(f"http://127.0.0.1:{port}/")


def test_a_streamed_body_is_read_under_the_callers_limit():
    with serving(trickle_the_body) as port:
        response = limited_session(LimitedAdapter(600)).get(f"http://127.0.0.1:{port}/", stream=True)
        with time_limit(0.1), pytest.raises(OutOfTimeError):
            _ = response.content


def test_a_slow_reply_within_the_limit_arrives_whole():
    def slow(exchange):
        exchange.pause(0.6)
        exchange.reply(200, {"a": 1})

    with serving(slow) as port:
        assert limited_session(LimitedAdapter(30)).get(f"http://127.0.0.1:{port}/").json() == {"a": 1}


def test_a_reply_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 100)
    with serving(lambda exchange: exchange.reply(200, "x" * 100)) as port, pytest.raises(DrydockError, match="larger"):
        limited_session(LimitedAdapter(30)).get(f"http://127.0.0.1:{port}/")


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with serving(lambda proxy: proxy.reply(502)) as proxy_port, serving(lambda direct: direct.reply(204)) as port:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy_port}")
        monkeypatch.setenv("no_proxy", "")
        assert limited_session(LimitedAdapter(30)).get(f"http://127.0.0.1:{port}/").status_code == 204


def test_the_root_cause_is_the_systems_own_words():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(requests.ConnectionError) as caught:
            limited_session(LimitedAdapter(30)).get(f"http://127.0.0.1:{not_listening.getsockname()[1]}/")
    assert root_cause(caught.value) == "Connection refused"


def test_the_root_cause_stops_at_an_error_that_we_worded():
    error = OutOfTimeError("no complete reply in time")
    error.__context__ = TimeoutError("timed out")
    assert root_cause(error) == "no complete reply in time"


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("https://BMC.example/x", ("https", "bmc.example", 443)),
        ("http://[2001:db8::1]:81", ("http", "2001:db8::1", 81)),
        ("http://a.example@b.example/", ("http", "b.example", 80)),
        ("http://a.example\\@b.example/", ("http", "a.example", 80)),
    ],
)
def test_the_origin_is_the_one_that_would_be_contacted(url, origin):
    assert origin_of(url) == origin


@pytest.mark.parametrize("url", ["http://me:secret@host/", "http://secret@host/", "http://me:secret@[host/"])
def test_a_password_is_not_shown(url):
    assert "secret" not in without_password(url)
