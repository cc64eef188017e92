"""Where `drydock image add` gets a file, and how it tells what kind of image that is."""

import gzip
import lzma
import shutil
import subprocess
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import requests

from drydock.net.http import root_cause, without_password
from drydock.objects.errors import DrydockError

_HEAD = 2048
_GZIP, _XZ, _ZSTD = b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"
_SIGNATURES = (("tar", 257, b"ustar"), ("squashfs", 0, b"hsqs"), ("ext4", 1080, b"\x53\xef"))
_WHOLE_DISKS = ((0, b"QFI\xfb"), (510, b"\x55\xaa"))


def download(url: str, destination: Path) -> None:
    """A download that breaks off is resumed, for as long as each try brings more of the file.

    Publishers replace an image under the same URL. So the rest is asked for only if the file is still the same, and
    a server that names no version of it must send it whole.
    """
    furthest, version = 0, None
    while True:
        # A range counts the bytes as they are sent, so they must not be encoded.
        headers = {"Accept-Encoding": "identity"}
        if version:
            headers |= {"Range": f"bytes={furthest}-", "If-Range": version}
        try:
            with requests.get(url, headers=headers, stream=True, timeout=60) as response:
                is_the_rest = response.status_code == HTTPStatus.PARTIAL_CONTENT
                if problem := _problem_with(response, furthest, version):
                    raise DrydockError(f"cannot fetch {without_password(url)}: {problem}")
                version = version if is_the_rest else _version_of(response)
                with destination.open("ab" if is_the_rest else "wb") as stream:
                    stream.writelines(response.iter_content(2**16))
                return
        except OSError as error:
            size = destination.stat().st_size if destination.exists() else 0
            if size <= furthest or not isinstance(error, requests.RequestException):
                raise DrydockError(f"cannot fetch {without_password(url)}: {root_cause(error)}") from error
            furthest = size


def _version_of(response: requests.Response) -> str | None:
    """Return what If-Range takes. A weak ETag does not promise the same bytes."""
    etag = response.headers.get("ETag")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified")


def _problem_with(response: requests.Response, start: int, version: str | None) -> str | None:
    if not response.ok:
        return f"HTTP {response.status_code}"
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        return None
    if not version or not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
        return "the server sent a part of the file that was not asked for"
    # Not every server heeds If-Range.
    return None if _version_of(response) in (None, version) else "the file changed during the download. Try again"


def format_of(path: Path) -> str:
    """Tell by content, so that a file that no node could unpack is refused now and not after a disk is erased."""
    with unpacked(path) as stream:
        head = stream.read(_HEAD)
    for name, offset, signature in _SIGNATURES:
        if head.startswith(signature, offset):
            return name
    is_disk = any(head.startswith(signature, offset) for offset, signature in _WHOLE_DISKS)
    raise DrydockError(
        f"{path.name} is {'an image of a whole disk' if is_disk else 'of an unknown kind'}. Drydock lays out the disks "
        "itself, and takes a root filesystem as a tarball, a squashfs or an ext4 image"
    )


def is_compressed(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(_HEAD).startswith((_GZIP, _XZ, _ZSTD))


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open the file for reading from its start, through whichever compression it has."""
    try:
        with path.open("rb") as stream, _decompressing(path, stream.peek(_HEAD), stream) as plain:
            yield plain
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise DrydockError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _decompressing(path: Path, head: bytes, stream: IO[bytes]) -> AbstractContextManager[Any]:
    if head.startswith(_GZIP):
        return gzip.open(stream)
    if head.startswith(_XZ):
        return lzma.open(stream)
    return _through_zstd(path) if head.startswith(_ZSTD) else nullcontext(stream)


@contextmanager
def _through_zstd(path: Path) -> Iterator[IO[bytes] | None]:
    if not shutil.which("zstd"):
        raise DrydockError(f"reading {path.name} needs zstd: apt-get install zstd")
    with subprocess.Popen(["zstd", "-dcqq", "--", path.resolve()], stdout=subprocess.PIPE) as zstd:
        yield zstd.stdout
    # A reader that stops early ends zstd by a signal, which gives a negative status.
    if zstd.returncode > 0:
        raise DrydockError(f"cannot read {path}: zstd finds it damaged or cut short")
