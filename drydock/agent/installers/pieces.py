"""Fetches an image in pieces and checks each, so that it need not fit in memory."""

import hashlib
import http.client
import time
import urllib.error
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from drydock.agent.installers.mirrors import MirrorError, blocks_from, pass_over
from drydock.agent.link import Link
from drydock.agent.orders import RootImage
from drydock.agent.session import OrderError

_STALL_SECONDS = 180.0
_RETRY_SECONDS = 2.0
_BLOCK = 2**20


class _BadPieceError(Exception):
    """A piece does not have its digest."""


class Pieces:
    """A file on the service, with the SHA-256 of each piece of it. No byte is handed on before its piece is checked."""

    def __init__(self, link: Link, image: RootImage, piece_size: int, digests: Sequence[str], spool: IO[bytes]) -> None:
        self._link = link
        self._image = image
        self._mirrors = list(image.get("mirrors", ()))
        self._path, self._size = image["path"], image["size"]
        self._piece_size = piece_size
        self._digests = digests
        self._spool = spool
        self._kept = 0

    @property
    def are_all_kept(self) -> bool:
        return self._kept == len(self._digests)

    def check(self, room: int, on_progress: Callable[[int], None]) -> None:
        """Fetch and check every piece, and keep the first ones in the spool, up to `room` bytes."""
        fetched = 0
        for piece in self._fetched(first=0):
            fetched += len(piece)
            if fetched <= room:
                self._spool.write(piece)
                self._kept += 1
            on_progress(fetched)

    def __iter__(self) -> Iterator[bytes]:
        """Those that were not kept are fetched, and checked, a second time."""
        self._spool.seek(0)
        while block := self._spool.read(_BLOCK):
            yield block
        yield from self._fetched(first=self._kept)

    def _fetched(self, first: int) -> Iterator[bytes]:
        """Where a mirror fails, the next one goes on from that piece, and last of all the service."""
        while self._mirrors and first < len(self._digests):
            try:
                for piece in self._checked(blocks_from(self._mirrors[0], self._image, first * self._piece_size), first):
                    first += 1
                    yield piece
            except (MirrorError, _BadPieceError) as error:
                pass_over(self._link, self._mirrors.pop(0), error)
        try:
            yield from self._checked(self._blocks(first * self._piece_size), first)
        except _BadPieceError as error:
            raise OrderError(f"{error}. If the service's copy is damaged, add the image again") from error

    def _checked(self, blocks: Iterator[bytes], first: int) -> Iterator[bytes]:
        index, held = first, bytearray()
        for block in blocks:
            held += block
            while held and len(held) >= (length := min(self._piece_size, self._size - index * self._piece_size)):
                piece, held = bytes(memoryview(held)[:length]), held[length:]
                if (found := hashlib.sha256(piece).hexdigest()) != self._digests[index]:
                    raise _BadPieceError(
                        f"piece {index + 1} of {len(self._digests)} of the image has the SHA-256 {found}, "
                        f"not {self._digests[index]}"
                    )
                yield piece
                index += 1

    def _blocks(self, position: int) -> Iterator[bytes]:
        """A download that breaks off is resumed, until none has brought a new byte for some minutes."""
        stalled = 0.0
        while position < self._size:
            began, before = time.monotonic(), position
            try:
                for block in self._one_reply(position):
                    position += len(block)
                    yield block
                fault = f"it ended after {position} of {self._size} bytes"
            except urllib.error.HTTPError as error:
                error.close()
                fault = f"HTTP {error.code}"
                if error.code < http.HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise OrderError(f"cannot fetch {self._path}: {fault}") from error
            except (OSError, http.client.HTTPException) as error:
                fault = str(error) or type(error).__name__
            if position < self._size:
                stalled = 0 if position > before else stalled + time.monotonic() - began + _RETRY_SECONDS
                if stalled > _STALL_SECONDS:
                    raise OrderError(f"cannot fetch {self._path}: {fault}")
                self._link.pause(_RETRY_SECONDS)
                # A report waits until the service answers, so the time that the service is down does not count.
                self._link.report("progress", f"Fetching the image again: {fault}")

    def _one_reply(self, start: int) -> Iterator[bytes]:
        with self._link.download(self._path, start) as response:
            # A proxy may ignore the range.
            position = start if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
            # Unlike `read`, this hands over what has arrived before the connection breaks.
            while position < self._size and (block := response.read1(min(_BLOCK, self._size - position))):
                yield block[max(start - position, 0) :]
                position += len(block)
