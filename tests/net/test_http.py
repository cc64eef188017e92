import gzip
import io
import logging
import random
import socket
import threading

import pytest
import requests
import urllib3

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


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://me:secret@host/", "http://me:***@host/"),
        ("http://secret@host/", "http://***@host/"),
        ("http://me:secret@[host/", "***@[host/"),
        ("http://[host/?sig=sec@ret", "http://[host/?sig=***"),
        ("http://me:secret@host/a?ref=main&private_token=secret", "http://me:***@host/a?ref=main&private_token=***"),
        (
            "http://host?X-Amz-Credential=a%2Fb&X-Amz-Signature=c",
            "http://host?X-Amz-Credential=***&X-Amz-Signature=***",
        ),
        ("http://host/?secret", "http://host/?***"),
        ("http://host/?c2VjcmV0cw==&c2VjcmU=", "http://host/?***&***"),
        ("http://host/?secret;ref=main", "http://host/?***"),
        ("http://host/?ref=main;sig=secret", "http://host/?ref=***"),
        ("http://host/?sig=sec;ret=1&tag=v1#top", "http://host/?sig=***&tag=v1#top"),
        ("http://host/?design_ref=http://me:secret@other/", "http://host/?design_ref=***"),
        ("http://host/?design_ref=http%3A//other/%3Fsig%3Dsecret", "http://host/?design_ref=***"),
        ("http://host/?design_ref=http://me:secret%2540other/", "http://host/?design_ref=***"),
        ("http://host/?http://me:secret@other/?a=b", "http://host/?***"),
    ],
)
def test_a_secret_is_not_shown(url, shown):
    assert without_password(url) == shown
    assert without_password(shown) == shown


@pytest.mark.parametrize(
    "url",
    [
        "",
        "file:///srv/a@b/site.yaml",
        "HTTP://Host/site.yaml?",
        "https://host/site.yaml?ref=release%2F1.2&raw&&inline=false;Format=yaml#top",
        "deckhand+http://host/api/v1.0/revisions/3/rendered-documents?cleartext-secrets=true",
        "promenade+http://host/join-scripts?design_ref=deckhand%2Bhttp%3A//other/3&hostname=n1&labels.dynamic=a/b=c",
        "qemu+ssh://host/system?keyfile=/etc/key&no_verify=1",
    ],
)
def test_a_url_with_no_secret_is_shown_as_it_is(url):
    assert without_password(url) == url


def test_urllib3_logs_no_secret(caplog):
    caplog.set_level(logging.DEBUG)
    with serving(raw(b"Content-Length: 0\r\nno header\r\n", b"")) as port:
        limited_session(LimitedAdapter(30)).get(f"http://127.0.0.1:{port}/site?sig=hunter2")
    assert [record.levelname for record in caplog.records if "/site?sig=***" in record.message] == ["WARNING", "DEBUG"]
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("url", ["http://me:hunter2@127.0.0.1:99999/?sig=hunter2", "http:///site?sig=hunter2"])
def test_the_root_cause_quotes_no_secret(url):
    with pytest.raises(requests.RequestException, match="hunter2") as caught:
        limited_session(LimitedAdapter(30)).get(url)
    assert "hunter2" not in root_cause(caught.value)


def get(port, target="/"):
    return limited_session(LimitedAdapter(30)).get(f"http://127.0.0.1:{port}{target}")


def raw(headers, body):
    return lambda exchange: exchange.wfile.write(b"HTTP/1.1 200 OK\r\n" + headers + b"\r\n" + body)


TEXT = b"x" * 200
PACKED = gzip.compress(TEXT)
FRAMINGS = {
    "sized": raw(b"Content-Length: 200\r\n", TEXT),
    "until closed": raw(b"", TEXT),
    "chunked": raw(b"Transfer-Encoding: chunked\r\n", b"c8\r\n" + TEXT + b"\r\n0\r\n\r\n"),
    "compressed": raw(b"Content-Encoding: gzip\r\nContent-Length: %d\r\n" % len(PACKED), PACKED),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_reply_is_read_in_any_framing_up_to_the_size_limit(framing, monkeypatch):
    with serving(FRAMINGS[framing]) as port:
        assert get(port).content == TEXT
        monkeypatch.setattr(http, "MAX_REPLY_BYTES", 100)
        with pytest.raises(DrydockError, match="larger"):
            get(port)


@pytest.mark.parametrize("header", [b"Content-Length: 201\r\n", b"Transfer-Encoding: chunked\r\n"])
def test_a_reply_that_is_cut_short_is_a_fault(header):
    with serving(raw(header, b"ff\r\nx")) as port, pytest.raises(requests.exceptions.ChunkedEncodingError):
        get(port)


def test_a_target_is_quoted_once():
    with serving(lambda exchange: exchange.reply(200, exchange.path)) as port:
        assert get(port, "/NIC 1/a%20b/\u00e9\r\n?$skip=2").json() == "/NIC%201/a%20b/%C3%A9%0D%0A?$skip=2"


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    ("owner", "stage"),
    [
        (urllib3.util.connection, "create_connection"),
        (urllib3.connection.HTTPConnection, "putheader"),
        (urllib3.connection.HTTPConnection, "endheaders"),
    ],
)
def test_a_call_that_is_stopped_on_its_way_to_the_wire_sends_nothing(scheme, owner, stage, tmp_path, monkeypatch):
    stop, real, heard = threading.Event(), getattr(owner, stage), []

    def then_stop(*args, **kwargs):
        result = real(*args, **kwargs)
        stop.set()
        return result

    def note(exchange):
        heard.append(exchange.path)
        exchange.reply(204)

    monkeypatch.setattr(owner, stage, then_stop)
    certificate = self_signed(tmp_path)
    session = limited_session(LimitedAdapter(30, tls=trusting(str(certificate.path))))
    with serving(note, certificate if scheme == "https" else None) as port:
        with time_limit(30, stop), pytest.raises(OutOfTimeError, match="stopped"):
            session.post(f"{scheme}://127.0.0.1:{port}/stopped", json={"ResetType": "ForceOff"})
        session.post(f"{scheme}://127.0.0.1:{port}/later")
    assert heard == ["/later"]


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_body_larger_than_the_sockets_buffers_arrives_whole(scheme, is_streamed, tmp_path):
    body, certificate = random.Random(1).randbytes(12 * 2**20), self_signed(tmp_path)
    session = limited_session(LimitedAdapter(30, tls=trusting(str(certificate.path))))
    with serving(lambda one: one.reply(200, one.body == body), certificate if scheme == "https" else None) as port:
        assert session.post(f"{scheme}://127.0.0.1:{port}/", io.BytesIO(body) if is_streamed else body).json() is True


def test_a_server_that_takes_no_more_of_a_body_is_given_up(monkeypatch):
    monkeypatch.setattr(http, "_CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as deaf, pytest.raises(requests.ConnectionError) as raised:
        limited_session(LimitedAdapter(60)).post(f"http://127.0.0.1:{deaf.getsockname()[1]}/", bytes(32 * 2**20))
    assert root_cause(raised.value) == "timed out"


def test_a_request_that_says_close_hangs_up_on_a_server_that_would_not():
    hung_up = threading.Event()

    def keep_open(exchange):
        raw(b"Content-Length: 200\r\n", TEXT)(exchange)
        exchange.wfile.flush()
        if exchange.rfile.read(1) == b"":
            hung_up.set()

    with serving(keep_open) as port, limited_session(LimitedAdapter(30)) as session:
        response = session.get(f"http://127.0.0.1:{port}/", headers={"Connection": "close"})
        assert response.content == TEXT
        assert hung_up.wait(30)
