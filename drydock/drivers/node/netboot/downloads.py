"""The route that serves ramdisks, boot ISOs and root images."""

import io
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import falcon

from drydock.bodies import SENDS_FILES
from drydock.drivers.node.netboot.images import ImageStore

# Under another WSGI server a download holds a thread. Agents then take turns, so that threads remain for the rest.
_ROOT_IMAGES_AT_ONCE = 8
_SMALL_BYTES = 2**18


class _Part(io.FileIO):
    """A file that is read only up to `end`. A server that sends it by its descriptor goes by the Content-Length."""

    def __init__(self, path: Path) -> None:
        self.on_close: list[Callable[[], None]] = []
        super().__init__(path)
        self.end = os.fstat(self.fileno()).st_size

    def read(self, size: int | None = -1, /) -> bytes:
        left = max(self.end - self.tell(), 0)
        return super().read(left if size is None or size < 0 else min(size, left))

    def close(self) -> None:
        super().close()
        while self.on_close:
            self.on_close.pop()()


class Images:
    """`/images/`. It hands the server an open file, so one that is replaced meanwhile still arrives whole."""

    def __init__(self, images: ImageStore) -> None:
        self._images = images
        self._slots = threading.Semaphore(_ROOT_IMAGES_AT_ONCE)

    def on_get(self, request: falcon.Request, response: falcon.Response, relative: str) -> None:
        """A BMC reads a virtual CD piece by piece, so this answers range requests."""
        path = self._images.served_file(relative)
        if path is None:
            raise falcon.HTTPNotFound()
        with ExitStack() as unless_sent:
            part = unless_sent.enter_context(_Part(path))
            size = part.end
            first, last = request.range or (0, -1)
            first, last = max(size + first, 0) if first < 0 else first, size - 1 if last < 0 else min(last, size - 1)
            if request.range and first > last:
                raise falcon.HTTPRangeNotSatisfiable(size)
            if request.method == "GET":
                if relative.startswith("root/") and size > _SMALL_BYTES and not request.env.get(SENDS_FILES):
                    self._take_slot(part)
                part.seek(first)
                part.end, response.stream = last + 1, part
                unless_sent.pop_all()
        if request.range:
            response.status, response.content_range = falcon.HTTP_206, (first, last, size)
        response.accept_ranges, response.content_type = "bytes", "application/octet-stream"
        response.content_length = last - first + 1

    on_head = on_get

    def _take_slot(self, part: _Part) -> None:
        if not self._slots.acquire(blocking=False):
            raise falcon.HTTPServiceUnavailable(description="Other machines are fetching images", retry_after=2)
        part.on_close.append(self._slots.release)
