"""`requests` sessions that obey `time_limit`.

A `requests` timeout bounds each read, so a server that sends a byte now and then holds a thread for ever.
Here every read and write checks the time that is left for the whole call.
"""

import http.client
import io
import logging
import re
import socket
import ssl
from contextvars import ContextVar
from typing import Any, cast
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left, time_limit
from drydock.net.queries import masked_query
from drydock.net.sending import send_in_time
from drydock.objects.errors import DrydockError, TransientError

MAX_REPLY_BYTES = 16 * 2**20
_CONNECT_SECONDS = 10.0
_LONG_SECONDS, _LONG_STALL_SECONDS = 3600.0, 60.0
_CHUNK_BYTES = 2**16
_URL_OR_TARGET = re.compile(r"(?:[A-Za-z][\w+.-]{0,20}:/)?/\S*")
_was_reused = ContextVar("was_reused", default=False)
_certificate: ContextVar[bytes | None] = ContextVar("certificate", default=None)


def last_certificate() -> bytes | None:
    """The server's certificate in DER, from the latest TLS connection that this thread has made and accepted."""
    return _certificate.get()


def was_connection_reused() -> bool:
    """Whether this thread's latest request went out on a connection that had carried an earlier one."""
    return _was_reused.get()


class _LimitedReader(io.RawIOBase):
    """A socket reader that checks the time limit, and the stop flag, while it waits."""

    def __init__(self, sock: socket.socket, stream: io.BufferedReader) -> None:
        self._sock = sock
        self._stream = stream  # Keeps the socket open after http.client has closed its own handle.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            # Setting it is a system call, for which a thread gives up its turn.
            if (seconds := min(seconds_left(), STOP_CHECK_SECONDS)) != self._sock.gettimeout():
                self._sock.settimeout(seconds)
            try:
                return self._sock.recv_into(buffer)
            except TimeoutError:
                continue

    def close(self) -> None:
        self._stream.close()
        super().close()


class _LimitedResponse(http.client.HTTPResponse):
    """A response whose headers and body are read through a `_LimitedReader`."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_LimitedReader(sock, self.fp))


class _LastResponse(_LimitedResponse):
    """A response after which the connection is closed, even if the server does not say that it will close it."""

    def begin(self) -> None:
        super().begin()
        self.will_close = True


class _HttpConnection(urllib3.connection.HTTPConnection):
    """A connection that obeys the time limit, and is not kept after a request that says `Connection: close`."""

    _used_socket: object = None

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock is None:
            self.connect()
        _was_reused.set(self.sock is self._used_socket)
        self._used_socket = self.sock
        is_last = kwargs["headers"].get("Connection") == "close"
        self.response_class = _LastResponse if is_last else _LimitedResponse
        self._unsent = bytearray()
        super().request(*args, **kwargs)
        self._flush()

    def send(self, data: Any) -> None:
        """A small request leaves in one write, so that a stop cannot part its headers from its body."""
        if len(self._unsent) >= _CHUNK_BYTES:
            self._flush()
        self._unsent += data

    def _flush(self) -> None:
        data, self._unsent = self._unsent, bytearray()
        send_in_time(cast(socket.socket, self.sock), data, cast(float, self.timeout))


class _HttpsConnection(_HttpConnection, urllib3.connection.HTTPSConnection):
    """An `_HttpConnection` over TLS."""

    def connect(self) -> None:
        super().connect()
        _certificate.set(cast(ssl.SSLSocket, self.sock).getpeercert(binary_form=True))


class _HttpPool(urllib3.HTTPConnectionPool):
    """A pool of `_HttpConnection`s."""

    ConnectionCls = _HttpConnection


class _HttpsPool(urllib3.HTTPSConnectionPool):
    """A pool of `_HttpsConnection`s."""

    ConnectionCls = _HttpsConnection


class LimitedAdapter(HTTPAdapter):
    """A `requests` adapter that gives each request `call_seconds` in all.

    A streamed body is read under the caller's own `time_limit`.
    With `tls`, that context alone decides which certificates are trusted, and no CA file is read per connection.
    With `fingerprint`, the server's certificate must also have that SHA-256 digest.
    """

    def __init__(
        self,
        call_seconds: float,
        connections: int = 10,
        tls: ssl.SSLContext | None = None,
        fingerprint: str | None = None,
    ) -> None:
        self._call_seconds = call_seconds
        self._tls = tls
        self._fingerprint = fingerprint
        super().__init__(pool_maxsize=connections)

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        if self._tls:
            kwargs["ssl_context"] = self._tls
        if self._fingerprint:
            kwargs["assert_fingerprint"] = self._fingerprint
        super().init_poolmanager(*args, **kwargs)
        self.poolmanager.pool_classes_by_scheme = {"http": _HttpPool, "https": _HttpsPool}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        if self._tls is None:
            super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]

    def send(
        self, request: requests.PreparedRequest, *args: Any, is_long: bool = False, **kwargs: Any
    ) -> requests.Response:
        """`is_long` is for a large upload, which may take up to an hour of the caller's own `time_limit`."""
        _was_reused.set(False)
        if self._tls:
            kwargs["verify"] = self._tls.verify_mode != ssl.CERT_NONE
        with time_limit(_LONG_SECONDS if is_long else self._call_seconds):
            # The first is for connecting and sending. A `_LimitedReader` waits on after the second.
            sending = min(seconds_left(), _LONG_STALL_SECONDS if is_long else _CONNECT_SECONDS)
            kwargs["timeout"] = sending, STOP_CHECK_SECONDS
            response = super().send(request, *args, **kwargs)
            if not kwargs.get("stream"):
                response._content = _whole_body(response)
            return response


def _whole_body(response: requests.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_content(_CHUNK_BYTES):
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            response.close()
            raise DrydockError(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
    return bytes(body)


def limited_session(adapter: LimitedAdapter) -> requests.Session:
    session = requests.Session()
    # A proxy or a .netrc entry from the environment would see, or replace, the credentials of a BMC.
    session.trust_env = False
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


def root_cause(error: BaseException) -> str:
    """Return "Connection refused" rather than the several wrappers that `requests` puts around it."""
    while (
        not isinstance(error, (DrydockError, TransientError))
        and (inner := error.__cause__ or error.__context__) is not None
    ):
        error = inner
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return _with_urls_masked(str(error)) or type(error).__name__


def origin_of(url: str) -> tuple[str, str, int]:
    """Return the scheme, host and port that `requests` would contact, which `urlsplit` can read differently."""
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError as error:
        raise DrydockError(f"{without_password(url).partition('?')[0]} is not a valid URL") from error
    scheme = parts.scheme or ""
    return scheme, (parts.host or "").strip("[]"), parts.port or (443 if scheme == "https" else 80)


def without_password(url: str) -> str:
    """Return `url` fit to be shown: with its password masked, and whatever in its query may be a secret."""
    address, hash_sign, fragment = _without_login(url).partition("#")
    resource, question_mark, query = address.partition("?")
    return resource + question_mark + masked_query(query) + hash_sign + fragment


def _without_login(url: str) -> str:
    try:
        location = urlsplit(url).netloc
    except ValueError:
        address, question_mark, query = url.partition("?")
        return url if "@" not in address else "***@" + address.rpartition("@")[2] + question_mark + query
    credentials, at, host = location.rpartition("@")
    if not at:
        return url
    user, colon, _ = credentials.partition(":")
    return url.replace(location, f"{user}:***@{host}" if colon else f"***@{host}", 1)


def _with_urls_masked(text: str) -> str:
    return _URL_OR_TARGET.sub(lambda found: without_password(found[0]), text)


def _mask_log_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = _with_urls_masked(record.getMessage()), ()
    return True


# urllib3 logs each request's target at debug level, and the whole URL in a warning if a reply has a malformed header.
logging.getLogger("urllib3.connectionpool").addFilter(_mask_log_record)
logging.getLogger("urllib3.connection").addFilter(_mask_log_record)
