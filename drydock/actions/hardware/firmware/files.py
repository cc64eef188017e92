"""The service's own copies of firmware files, each named by its digest. Only these are ever uploaded."""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from drydock.net.limits import holding, seconds_left
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.firmware_design import FirmwareImage

MAX_BYTES = 2 * 2**30
_KEPT_SECONDS = 7 * 86400


class FirmwareFiles:
    """Fetches each file once for all the nodes that need it."""

    def __init__(self, directory: Path, chunks_of: Callable[[str], Iterator[bytes]]) -> None:
        self._directory = directory
        self._chunks_of = chunks_of
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def copy_of(self, image: FirmwareImage) -> Path:
        """Return a file that had the design's digest when it was fetched."""
        path = self._directory / image.sha256
        with holding(self._locks[image.sha256]):
            if not path.exists():
                self._fetch(image, path)
            path.touch()
        return path

    def checked_copy_of(self, image: FirmwareImage) -> Path:
        """Return a file that has the design's digest now."""
        path = self.copy_of(image)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != image.sha256:
                self._fetch(image, path)
        return path

    def check_source(self, image: FirmwareImage) -> None:
        """A BMC that pulls gets what the URL serves now, whatever the copy holds."""
        for _ in self._checked_chunks(image):
            continue

    def _fetch(self, image: FirmwareImage, path: Path) -> None:
        try:
            self._directory.mkdir(mode=0o700, exist_ok=True)
            self._drop_unused()
            with NamedTemporaryFile(dir=self._directory) as file:
                file.writelines(self._checked_chunks(image))
                file.flush()
                # The link appears whole, even to another process that has fetched the same file.
                (whole := Path(f"{file.name}.whole")).hardlink_to(file.name)
                whole.replace(path)
        except OSError as error:
            raise DrydockError(f"cannot keep {image.file_name} in {self._directory}: {error.strerror}") from error

    def _checked_chunks(self, image: FirmwareImage) -> Iterator[bytes]:
        digest, size = hashlib.sha256(), 0
        for chunk in self._chunks_of(image.url):
            seconds_left()
            if (size := size + len(chunk)) > MAX_BYTES:
                raise DrydockError(f"{image.file_name} is larger than the limit of {MAX_BYTES // 2**30} GiB")
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != image.sha256:
            raise DrydockError(
                f"{image.file_name} has the SHA-256 {digest.hexdigest()}, and the design says {image.sha256}. "
                "It was not sent to the BMC"
            )

    def _drop_unused(self) -> None:
        for path in self._directory.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
