"""Many small HTTP services on loopback, accepted by one thread."""

import json
import selectors
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any

from drydock.objects.errors import DrydockError

_MAX_BODY_BYTES = 2**26  # Room for a firmware image.
_POLL_SECONDS = 0.05


class Exchange(BaseHTTPRequestHandler):
    """One request, and the ways to answer it. The connection then closes."""

    timeout = 30

    def __init__(self, connection: socket.socket, service: "Service", closing: threading.Event) -> None:
        self._service = service
        self._closing = closing
        self.body = b""
        self.count = 0
        """How many requests the connection has carried, with this one."""
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def _serve(self) -> None:
        self.count += 1
        length = self.headers.get("Content-Length", "0")
        if not (length.isascii() and length.isdecimal()) or int(length) > _MAX_BODY_BYTES:
            self.body = b""
            self.reply(400)
        else:
            self.body = self.rfile.read(int(length))
            self._service(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815 - the names that http.server calls.

    @property
    def local_address(self) -> str:
        """The address that the caller dialled."""
        return str(self.connection.getsockname()[0])

    def json(self) -> Any:
        """Return None for a body that is absent or malformed."""
        try:
            return json.loads(self.body)
        except ValueError:
            return None

    def reply(self, status: int, body: object = None, headers: Mapping[str, str] | None = None) -> None:
        content = b"" if body is None else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def pause(self, seconds: float) -> None:
        self._closing.wait(seconds)

    def hang(self) -> None:
        """Say nothing until the caller gives up."""
        self.connection.settimeout(_POLL_SECONDS * 10)
        while not self._closing.is_set():
            with suppress(TimeoutError):
                if not self.connection.recv(1):
                    return

    def trickle(self) -> None:
        """Send a byte now and then, so that no single read times out, until the caller gives up."""
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: 1000000\r\n\r\n")
        while not self._closing.wait(_POLL_SECONDS * 2):
            self.wfile.write(b" ")

    def log_message(self, format: str, *args: Any) -> None:
        """Keep standard error for the command's own output."""


class KeptExchange(Exchange):
    """An `Exchange` whose connection stays open after a whole reply, if the caller wants that."""

    protocol_version = "HTTP/1.1"

    def parse_request(self) -> bool:
        is_sound = super().parse_request() and not self._closing.is_set()
        self._is_last, self.close_connection = self.close_connection, True
        return is_sound

    def reply(self, status: int, body: object = None, headers: Mapping[str, str] | None = None) -> None:
        # A body that was refused unread would pass for the next request.
        is_last = self._is_last or self.headers.get("Content-Length", "0") != str(len(self.body))
        super().reply(status, body, {**(headers or {}), **({"Connection": "close"} if is_last else {})})
        self.close_connection = is_last


Service = Callable[[Exchange], None]
Handler = Callable[[socket.socket, threading.Event], None]
"""Serves one connection, until the event says that the server is closing."""


class Server:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._accept, name="sim-server", daemon=True)

    def listen(
        self,
        address: str,
        port: int,
        service: Service,
        tls: ssl.SSLContext | None = None,
        kind: type[Exchange] = Exchange,
    ) -> int:
        """Return the port, which is chosen here if `port` is 0. Call this before `start`."""
        return self.listen_raw(address, port, partial(_serve_http, kind, service, tls))

    def listen_raw(self, address: str, port: int, handler: Handler) -> int:
        """Like `listen`, for another protocol than HTTP."""
        try:
            listener = socket.create_server((address, port), backlog=1024)
        except OSError as error:
            raise DrydockError(f"the simulated rack cannot listen on {address}: {error.strerror}") from error
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ, handler)
        return int(listener.getsockname()[1])

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()  # type: ignore[union-attr]
        self._selector.close()

    def _accept(self) -> None:
        while not self._closing.is_set():
            for key, _ in self._selector.select(_POLL_SECONDS):
                with suppress(OSError):
                    connection, _ = key.fileobj.accept()  # type: ignore[union-attr]
                    threading.Thread(target=self._handle, args=(connection, key.data), daemon=True).start()

    def _handle(self, connection: socket.socket, handler: Handler) -> None:
        with connection, suppress(OSError):
            connection.settimeout(Exchange.timeout)
            # Without this, a reply's small TLS records each wait for the caller's delayed acknowledgement.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handler(connection, self._closing)


def _serve_http(
    kind: type[Exchange],
    service: Service,
    tls: ssl.SSLContext | None,
    connection: socket.socket,
    closing: threading.Event,
) -> None:
    with tls.wrap_socket(connection, server_side=True) if tls else connection as stream:
        kind(stream, service, closing)
