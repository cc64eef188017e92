"""Where `drydock image add` gets a file, and how it tells what kind of image that is."""

import bz2
import gzip
import lzma
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

import requests

from drydock.drivers.node.netboot.images import partition_table, qcow2
from drydock.drivers.node.netboot.images.disk_facts import DISK
from drydock.net.http import root_cause, without_password
from drydock.objects.errors import DrydockError

LARGEST = 256 * 2**30
"""The most bytes that an image may have: as a file, unpacked, and as the disk in a qcow2."""

Progress = Callable[[str, int, int | None], None]
"""Is told what is being done, how many bytes are done, and how many there are if that is known."""

_HEAD = 2**16
_BLOCK = 2**20
_ZEROS = bytes(_BLOCK)
_GZIP, _XZ, _BZIP2 = b"\x1f\x8b", b"\xfd7zXZ", b"BZh"
# pzstd begins with a frame that decoders skip.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_ROOT_FILESYSTEMS = (("tar", 257, b"ustar"), ("squashfs", 0, b"hsqs"), ("ext4", 1080, b"\x53\xef"))
_CONVERT = "Convert it with `qemu-img convert -O raw`"
# These are looked for before a partition table, which an ISO may have too.
_NOT_TAKEN = (
    (32769, b"CD001", "an ISO, which holds an installer or a live system. Take the publisher's cloud or disk image"),
    (0, b"KDMV", f"a VMDK. {_CONVERT}"),
    (0, b"vhdxfile", f"a VHDX. {_CONVERT}"),
    (0, b"conectix", f"a VHD. {_CONVERT}"),
    (64, b"\x7f\x10\xda\xbe", f"a VDI. {_CONVERT}"),
    (0, b"PK\x03\x04", "a zip archive. Unpack it, and add the image that it holds"),
    (0, b"version https://git-lfs", "a Git LFS pointer. Fetch the file that it stands for"),
)


def no_progress(doing: str, done: int, total: int | None) -> None:
    """A `Progress` for a caller with nobody to tell."""


def check_size(size: int) -> None:
    if size > LARGEST:
        raise DrydockError(f"it is too large: its size reaches {size:,} bytes, and the limit is {LARGEST >> 30} GiB")


def download(url: str, destination: Path, progress: Progress = no_progress) -> None:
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
                    _save(response, stream, progress)
                return
        except OSError as error:
            size = destination.stat().st_size if destination.exists() else 0
            if size <= furthest or not isinstance(error, requests.RequestException):
                raise DrydockError(f"cannot fetch {without_password(url)}: {root_cause(error)}") from error
            furthest = size


def _save(response: requests.Response, stream: IO[bytes], progress: Progress) -> None:
    length = response.headers.get("Content-Length", "")
    total = stream.tell() + int(length) if length.isdecimal() else None
    try:
        check_size(total or 0)
        for block in response.iter_content(2**16):
            stream.write(block)
            check_size(stream.tell())
            progress("Downloading", stream.tell(), total)
    except DrydockError as error:
        raise DrydockError(f"cannot fetch {without_password(response.url)}: {error}") from error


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
    if head.startswith(qcow2.MAGIC):
        return DISK
    for name, offset, signature in _ROOT_FILESYSTEMS:
        if head.startswith(signature, offset):
            if _start_of(path).startswith(_BZIP2):
                raise DrydockError(f"{path.name} is a root filesystem in bzip2: compress it with gzip, xz or zstd")
            return name
    for offset, signature, what in _NOT_TAKEN:
        if head.startswith(signature, offset):
            raise DrydockError(f"{path.name} is {what}")
    if partition_table.has_table(head):
        return DISK
    raise DrydockError(
        f"{path.name} is of an unknown kind. Drydock takes a whole disk as qcow2 or as raw bytes with a partition "
        "table, and a root filesystem as a tarball, a squashfs or an ext4 image"
    )


def is_compressed(path: Path) -> bool:
    return _start_of(path).startswith((_GZIP, _XZ, _BZIP2, *_ZSTD))


def blocks_of(path: Path, doing: str, progress: Progress) -> Iterator[bytes]:
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        while block := stream.read(_BLOCK):
            yield block
            progress(doing, stream.tell(), size)


def unpack(path: Path, destination: Path, progress: Progress = no_progress) -> None:
    """Write the file's content. An OSError is about `destination`."""
    with destination.open("wb") as plain, closing(_unpacked_blocks(path)) as blocks:
        for block in blocks:
            # Most of a disk or a filesystem is often free space, which a hole stands for.
            if block == _ZEROS:
                plain.seek(len(block), os.SEEK_CUR)
            else:
                plain.write(block)
            check_size(plain.tell())
            progress("Unpacking", plain.tell(), None)
        plain.truncate()


def _unpacked_blocks(path: Path) -> Generator[bytes, None, None]:
    with unpacked(path) as stream:
        while block := stream.read(_BLOCK):
            yield block


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open the file for reading from its start, through whichever compression it has."""
    try:
        with path.open("rb") as stream, _decompressing(path, stream.peek(_HEAD), stream) as plain:
            yield plain
    except EOFError as error:
        raise DrydockError(f"cannot read {path}: it is truncated, and ends within its compressed data") from error
    except (OSError, lzma.LZMAError, zlib.error) as error:
        raise DrydockError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _decompressing(path: Path, head: bytes, stream: IO[bytes]) -> AbstractContextManager[Any]:
    if head.startswith(_GZIP):
        return gzip.open(stream)
    if head.startswith(_XZ):
        return lzma.open(stream)
    if head.startswith(_BZIP2):
        return bz2.open(stream)
    return _through_zstd(path) if head.startswith(_ZSTD) else nullcontext(stream)


@contextmanager
def _through_zstd(path: Path) -> Iterator[IO[bytes] | None]:
    if not shutil.which("zstd"):
        raise DrydockError(f"reading {path.name} needs zstd: apt-get install zstd")
    with subprocess.Popen(["zstd", "-dcqq", "--long=31", "--", path.resolve()], stdout=subprocess.PIPE) as zstd:
        yield zstd.stdout
    # A reader that stops early ends zstd by a signal, which gives a negative status.
    if zstd.returncode > 0:
        raise DrydockError(f"cannot read {path}: zstd finds it truncated or damaged")
