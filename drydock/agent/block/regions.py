"""A partition or a volume, as a view of the disk that holds it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Extent = tuple[int | None, int]
"""An offset on the disk, and a length. There is no offset where the bytes are on another disk."""


@dataclass(frozen=True, slots=True)
class Region:
    """Bytes that some software took for a device of their own. They need not be contiguous on the disk."""

    descriptor: int
    size: int
    locate: Callable[[int], Extent]
    """Given an offset in the region, returns the extent that begins there."""

    @classmethod
    def whole(cls, descriptor: int) -> "Region":
        size = os.lseek(descriptor, 0, os.SEEK_END)
        return cls(descriptor, size, lambda offset: (offset, size - offset))

    def part(self, start: int, size: int) -> "Region":
        """Cut to fit, since the numbers come from whatever is on the disk."""
        size = max(0, min(size, self.size - start))
        return Region(self.descriptor, size, lambda offset: self.locate(start + offset))

    def extents(self, offset: int, length: int) -> Iterator[Extent]:
        offset, end = max(offset, 0), min(offset + length, self.size)
        while offset < end:
            position, run = self.locate(offset)
            run = min(run, end - offset)
            yield position, run
            offset += run

    def read(self, offset: int, length: int) -> bytes:
        """What is unreadable, elsewhere or past the end comes back as zeros, which no format takes for its own."""
        try:
            pieces = [
                bytes(run) if position is None else os.pread(self.descriptor, run, position)
                for position, run in self.extents(offset, length)
            ]
        except OSError:
            pieces = []
        return b"".join(pieces).ljust(length, b"\0")
