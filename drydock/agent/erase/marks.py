"""Marks: random blocks that are written before an erasure, and must be gone after it.

A drive's word is not enough. Some report success for a command that they ignore, or erase only a part.
"""

import os
import random
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from drydock.agent.erase.drive import Drive
from drydock.agent.session import OrderError

BLOCK = 4096
_STRIPES = 62
_SECTOR = 512


@dataclass(frozen=True, slots=True)
class Marks:
    """The marks that were planted on one drive, by offset."""

    blocks: Mapping[int, bytes]

    @classmethod
    def plant(cls, drive: Drive) -> "Marks":
        """Mark both ends, and a random place in each stripe between. A mark that is not read back proves nothing."""
        marks = cls({offset: os.urandom(BLOCK) for offset in _places(drive.size)})
        drive.write(marks.blocks)
        if not marks.are_on(drive):
            raise OrderError("it does not keep what is written to it, so an erasure cannot be verified")
        return marks

    def are_on(self, drive: Drive) -> bool:
        return self._read(drive) == list(self.blocks.values())

    def check_gone(self, drive: Drive, expects_zeros: bool) -> None:
        """A drive may read as zeros, as ones or, with a new key, as noise. Only an overwrite promises which."""
        found = self._read(drive)
        if left := sum(map(_share_a_sector, self.blocks.values(), found)):
            raise OrderError(
                f"it reported success, but {left} of the {len(found)} marks that were planted beforehand are still "
                "there. It feigned the erasure, and may hold all its data"
            )
        if expects_zeros and (others := sum(block != bytes(BLOCK) for block in found)):
            raise OrderError(f"it reported success, but {others} of {len(found)} places do not read as zeros")

    def _read(self, drive: Drive) -> list[bytes]:
        return drive.read(list(self.blocks), BLOCK)


def first_block(drive: Drive) -> bytes:
    """Read the place of the first mark, which is the same on every drive."""
    return drive.read([0], BLOCK)[0]


def _places(size: int) -> list[int]:
    if size < BLOCK:
        raise OrderError(f"it has only {size} bytes, which is too few for a mark")
    # The last mark ends with the drive, and so need not begin on a block's boundary. No other may overlap it.
    inner = max(size // BLOCK - 2, 0)
    edges = [1 + inner * stripe // _STRIPES for stripe in range(_STRIPES + 1)]
    between = [random.randrange(start, end) * BLOCK for start, end in pairwise(edges) if start < end]
    return [0, *between, size - BLOCK] if size >= 2 * BLOCK else [0]


def _share_a_sector(planted: bytes, found: bytes) -> bool:
    return any(planted[at : at + _SECTOR] == found[at : at + _SECTOR] for at in range(0, BLOCK, _SECTOR))
