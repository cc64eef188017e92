"""Reads and writes a block device with direct I/O, so that no answer comes from the kernel's cache."""

import mmap
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from drydock.agent.erase.drive import Advance
from drydock.agent.session import OrderError

_CHUNK = 8 * 2**20


def read(device: str, offsets: Sequence[int], length: int) -> list[bytes]:
    blocks = []
    # Direct I/O needs memory that begins on a page, as a mapping does.
    with _opened(device, os.O_RDONLY) as descriptor, mmap.mmap(-1, length) as buffer:
        for offset in offsets:
            if os.preadv(descriptor, [buffer], offset) != length:
                raise OrderError(f"it ends before byte {offset + length}")
            blocks.append(buffer[:])
    return blocks


def write(device: str, blocks: Mapping[int, bytes]) -> None:
    with _opened(device, os.O_WRONLY | os.O_EXCL) as descriptor:
        for offset, block in blocks.items():
            with mmap.mmap(-1, len(block)) as buffer:
                buffer[:] = block
                os.pwrite(descriptor, buffer, offset)
        os.fsync(descriptor)


def overwrite(device: str, size: int, advance: Advance) -> None:
    """Send real zeros. A drive may answer the commands that ask for zeros by only forgetting where its data is."""
    zeros, offset = memoryview(mmap.mmap(-1, _CHUNK)), 0
    with _opened(device, os.O_WRONLY | os.O_EXCL) as descriptor:
        while offset < size:
            advance(f"{offset / size:.2%}")
            try:
                offset += os.pwrite(descriptor, zeros[: size - offset], offset)
            except OSError as error:
                raise OrderError(f"cannot write at byte {offset}: {error.strerror}") from error
        os.fsync(descriptor)


@contextmanager
def _opened(device: str, flags: int) -> Iterator[int]:
    """On a block device, O_EXCL fails if it is mounted or in use by an array or a volume."""
    descriptor = os.open(device, flags | os.O_DIRECT)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
