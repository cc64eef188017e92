"""Zeroes every place where a format keeps a signature, and reads each back.

wipefs removes the few bytes by which libblkid knows a format, on the one device that it is given. That leaves copies
which libblkid does not look for, and whatever is inside a partition or a logical volume. Those come back to life as
soon as somebody makes the same layout again.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from drydock.agent.block.nesting import regions_of
from drydock.agent.block.regions import Region
from drydock.agent.session import OrderError

_KIB, _MIB, _GIB = 2**10, 2**20, 2**30
# Boot code, tables, superblocks, ZFS's first two labels, and both headers of LUKS2 with its key slots.
_HEAD = 16 * _MIB
# The second GPT, ZFS's last two labels, md 0.90 and 1.0, and the anchors of DDF, IMSM and other firmware RAID.
_TAIL = 4 * _MIB
# BlueStore repeats its label since Ceph 19, and any copy revives the OSD: github.com/rook/rook/issues/15545.
_BLUESTORE_LABELS = (_GIB, 10 * _GIB, 100 * _GIB, 1000 * _GIB)
_BTRFS_SUPERBLOCKS = (64 * _MIB, 256 * _GIB)
_COPY = 64 * _KIB
# Where a first partition or logical volume begins by default, and a logical volume in a first partition. An earlier
# erase may have removed the table and left the copies.
_USUAL_STARTS = (_MIB, 2 * _MIB)


def erase(device: Path) -> None:
    try:
        # On a block device, O_EXCL fails if it is mounted or in use by an array or a volume.
        descriptor = os.open(device, os.O_RDWR | os.O_EXCL)
        try:
            left = _zero_and_check(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise OrderError(f"cannot erase {device}: {error.strerror}") from error
    if left is not None:
        raise OrderError(f"{device} accepted the erase, but still holds data from byte {left}. It may be failing")


def _zero_and_check(descriptor: int) -> int | None:
    """Return the offset of the first piece that does not read back as zeros."""
    _drop_cache(descriptor)
    pieces = list(dict.fromkeys(_pieces(Region.whole(descriptor))))
    # A thin volume would allocate what is written, even zeros.
    written = [piece for piece in pieces if not _is_zero(descriptor, *piece)]
    for position, length in written:
        os.pwrite(descriptor, bytes(length), position)
    _drop_cache(descriptor)
    return next((piece[0] for piece in written if not _is_zero(descriptor, *piece)), None)


def _pieces(disk: Region) -> Iterator[tuple[int, int]]:
    """Innermost first, so that an erase which is cut short leaves the tables that lead to the rest."""
    places = [(disk, start + copy, _COPY) for start in _USUAL_STARTS for copy in _BLUESTORE_LABELS]
    for region in reversed(regions_of(disk)):
        places += [(region, copy, _COPY) for copy in (*_BLUESTORE_LABELS, *_BTRFS_SUPERBLOCKS)]
        starts = (*range(region.size - _TAIL, region.size, _MIB), *reversed(range(0, _HEAD, _MIB)))
        places += [(region, start, _MIB) for start in starts]
    for region, offset, length in places:
        yield from ((position, run) for position, run in region.extents(offset, length) if position is not None)


def _is_zero(descriptor: int, position: int, length: int) -> bool:
    try:
        return os.pread(descriptor, length, position) == bytes(length)
    except OSError:
        return False  # Writing to a bad sector usually makes the disk replace it.


def _drop_cache(descriptor: int) -> None:
    """The next read then comes from the disk."""
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
