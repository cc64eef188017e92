"""A request's body as WSGI reads it. A slow sender holds no thread, and a refused one is not listened to."""

import asyncio
from tempfile import SpooledTemporaryFile

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from drydock.net.waiting import waiting_for

# No route that is open to anybody takes more. So only a caller who has proved who it is can make a thread wait.
_AHEAD_BYTES = 2**20
_IN_MEMORY_BYTES = 2**16
_AHEAD_SECONDS = 120
_IDLE_SECONDS = 30


class RequestBody:
    """`wsgi.input`. A small body is received before its request gets a thread, and a large one only if it is read."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self._loop = asyncio.get_running_loop()
        self._ahead = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - `close` closes it.
        self._is_whole = not request.body_exists
        expects = request.headers.get("Expect", "").lower()
        self._awaits_leave = expects == "100-continue" and request.version == HttpVersion11

    async def receive_ahead(self) -> None:
        if self._is_whole or (self._request.content_length or 0) > _AHEAD_BYTES:
            return
        async with asyncio.timeout(_AHEAD_SECONDS):
            while not self._is_whole and self._ahead.tell() <= _AHEAD_BYTES:
                self._ahead.write(await self._receive(_IN_MEMORY_BYTES))
        self._ahead.seek(0)

    def read(self, size: int) -> bytes:
        """Call this from a worker. It returns less than `size` only at the end, and raises OSError for any fault."""
        pieces = [self._ahead.read(size)]
        if (left := size - len(pieces[0])) and not self._is_whole:
            with waiting_for("the queue of large uploads"):
                while left and not self._is_whole:
                    piece = asyncio.run_coroutine_threadsafe(self._receive(left), self._loop)
                    pieces.append(piece.result(2 * _IDLE_SECONDS))
                    left -= len(pieces[-1])
        return b"".join(pieces)

    def close(self) -> None:
        self._ahead.close()

    async def _receive(self, most: int) -> bytes:
        request = self._request
        if self._awaits_leave and request.transport:
            self._awaits_leave = False
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                piece = await request.content.read(most)
        except TimeoutError:
            raise TimeoutError(f"nothing came for {_IDLE_SECONDS} seconds") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise ConnectionError("its chunks are malformed, or it broke off") from None
        self._is_whole = request.content.at_eof()
        return piece
