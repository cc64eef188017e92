"""Decompresses a disk's image onto a device."""

import fcntl
import os
import stat
import struct
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

from drydock.agent.session import OrderError

_BLOCK = 2**20
_ZEROS = bytes(_BLOCK)
# A disk that cannot zero a range itself takes a while over it, and progress must still be reported.
_LONGEST_ZERO_RUN = 256 * _BLOCK
_BLKZEROOUT = 0x127F


def write_image(packed: Iterable[bytes], device: Path, size: int, on_progress: Callable[[int], None]) -> None:
    """Set each of the device's first `size` bytes. Zeros are never skipped, since a used disk has old data there.

    The partition table goes last. A write that is cut short then leaves no half of a system for firmware to start.
    """
    try:
        # On a block device, O_EXCL fails if it is mounted or in use by an array or a volume.
        descriptor = os.open(device, os.O_RDWR | os.O_EXCL)
        try:
            head = _decompress_onto(descriptor, packed, size, on_progress)
            os.fsync(descriptor)
            write_and_check(descriptor, head, 0)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise OrderError(f"cannot write the image to {device}: {error.strerror or error}") from error


def write_and_check(descriptor: int, content: bytes, position: int) -> None:
    """Read the bytes back from the disk itself, since a failing one may accept writes and keep none."""
    _write(descriptor, content, position)
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, position, len(content), os.POSIX_FADV_DONTNEED)
    if os.pread(descriptor, len(content), position) != content:
        raise OSError(f"what was written from byte {position} does not read back. The disk may be failing")


def _decompress_onto(descriptor: int, packed: Iterable[bytes], size: int, on_progress: Callable[[int], None]) -> bytes:
    """Write all but the first block, and return that."""
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(["zstd", "--decompress", "--stdout"], stdin=pipe, stdout=pipe, stderr=pipe) as zstd,
        ThreadPoolExecutor(1) as pool,
    ):
        assert zstd.stdin and zstd.stdout and zstd.stderr
        feeding = pool.submit(_feed, packed, zstd.stdin)
        try:
            fcntl.fcntl(zstd.stdout, fcntl.F_SETPIPE_SZ, _BLOCK)
            head = zstd.stdout.read(min(_BLOCK, size))
            written = _copy(zstd.stdout, descriptor, len(head), size, on_progress)
        except BaseException:
            zstd.kill()
            raise
        feeding.result()
        if zstd.wait():
            raise OrderError(f"zstd cannot decompress the image: {zstd.stderr.read().decode(errors='replace').strip()}")
    if written != size:
        raise OrderError(f"the image ends after {written} of {size} bytes")
    return head


def _feed(packed: Iterable[bytes], pipe: IO[bytes]) -> None:
    # If zstd has ended, its own status says why.
    with suppress(BrokenPipeError), pipe:
        for block in packed:
            pipe.write(block)


def _copy(source: IO[bytes], descriptor: int, position: int, size: int, on_progress: Callable[[int], None]) -> int:
    """Return the position at which the source ended."""
    can_zero = stat.S_ISBLK(os.fstat(descriptor).st_mode)
    done = position
    while block := source.read(_BLOCK):
        if position + len(block) > size:
            raise OrderError(f"the image is larger than the {size} bytes that the order gives")
        if not can_zero or block != _ZEROS or position - done >= _LONGEST_ZERO_RUN:
            _zero(descriptor, done, position)
            _write(descriptor, block, position)
            done = position + len(block)
            on_progress(done)
        position += len(block)
    _zero(descriptor, done, position)
    return position


def _zero(descriptor: int, start: int, end: int) -> None:
    """Most of an image is free space. The kernel has the drive zero it if that can, and writes zeros if not."""
    if end > start:
        fcntl.ioctl(descriptor, _BLKZEROOUT, struct.pack("QQ", start, end - start))


def _write(descriptor: int, content: bytes, position: int) -> None:
    rest = memoryview(content)
    while rest:
        written = os.pwrite(descriptor, rest, position)
        rest, position = rest[written:], position + written
