"""One port, served by aiohttp in a thread of its own. An idle or slow connection holds a socket and no worker."""

import asyncio
import asyncio.sslproto
import logging
import socket
import ssl
import sys
import threading
from concurrent.futures import Future

from aiohttp import web
from aiohttp.http import HttpProcessingError

from drydock.config.listeners import Address
from drydock.objects.errors import ConfigurationError
from drydock.server.gateway import Gateway, WsgiApp
from drydock.server.workers import Workers

LOG = logging.getLogger(__name__)
_BACKLOG = 4096
_IDLE_SECONDS = 30
_STALLED_REPLY_SECONDS = 120
_LAST_REQUESTS_SECONDS = 1
_LINE_BYTES, _HEADER_BYTES, _HEADERS = 2**16, 2**14, 100

# asyncio fills a buffer of this size for every TLS connection, and its own 256 KiB would make idle ones dear.
asyncio.sslproto.SSLProtocol.max_size = 2**15


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets a 400 and no line in the log, where aiohttp would quote its headers, token and all."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))


LOG.addFilter(_is_our_fault)


class Listener:
    """Making one binds its port. Callers wait in the backlog until `start`."""

    def __init__(
        self, app: WsgiApp, address: Address, threads: int, tls: ssl.SSLContext | None, holds: bool = True
    ) -> None:
        self._socket = _bound(address)
        self._tls = tls
        self._workers = Workers(threads)
        self._gateway = Gateway(app, self._workers, holds)
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="listener", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set_result(None)
        if self._thread.is_alive():
            self._thread.join()
        self._workers.close()
        self._socket.close()

    async def _serve(self) -> None:
        http = web.Server(
            self._gateway,
            logger=LOG,
            access_log=None,
            # This also ends a connection that never finishes its request's headers.
            keepalive_timeout=_IDLE_SECONDS,
            max_line_size=_LINE_BYTES,
            max_field_size=_HEADER_BYTES,
            max_headers=_HEADERS,
            read_bufsize=2**16,
            auto_decompress=False,
        )
        server = await asyncio.get_running_loop().create_server(
            http,
            sock=self._socket,
            backlog=_BACKLOG,
            ssl=self._tls,
            ssl_handshake_timeout=_IDLE_SECONDS if self._tls else None,
        )
        await asyncio.wrap_future(self._stop)
        server.close()
        transports = [connection.transport for connection in http.connections if connection.transport]
        self._gateway.let_go()
        http.pre_shutdown()
        await http.shutdown(_LAST_REQUESTS_SECONDS)
        await asyncio.sleep(0)  # The handlers that were cancelled let go of their sockets.
        for transport in transports:
            transport.abort()


def _bound(address: Address) -> socket.socket:
    try:
        family, *_, place = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)[0]
        bound = socket.create_server(place, family=family, backlog=_BACKLOG, dualstack_ipv6=address.host == "::")
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot listen on {address}: {error}") from error
    # Connections inherit these. asyncio sets the first only on a socket that it made itself.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_REPLY_SECONDS * 1000)
    return bound
