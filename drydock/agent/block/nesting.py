"""Finds the partitions, RAID members' data and logical volumes on a disk, however they are nested.

The formats are read here because the usual tools would have to assemble or activate what they find. That writes to
the other disks of an array or a volume group, and those may be disks to keep.
"""

import struct
from collections.abc import Iterator

from drydock.agent.block.lvm import logical_volumes
from drydock.agent.block.regions import Region

# A table may have been written through a controller or a hypervisor that had the other sector size.
_SECTOR_SIZES = (512, 4096)
_DEEPEST = 6
_MOST_REGIONS = 4096
_MOST_PARTITIONS = 256
_MBR_PROTECTIVE, _MBR_EXTENDED = 0xEE, (0x05, 0x0F, 0x85)
_MD_MAGIC = 0xA92B4EFC


def regions_of(disk: Region) -> list[Region]:
    """Return the disk and all that lies in it, outermost first. The limits end a loop in a corrupt table."""
    found = [(disk, 0)]
    for region, depth in found:
        if depth < _DEEPEST and len(found) < _MOST_REGIONS:
            inner = (*_partitions(region), *_array_data(region), *logical_volumes(region))
            found += [(one, depth + 1) for one in inner if one.size]
    return [region for region, _ in found]


def _partitions(region: Region) -> Iterator[Region]:
    spans = {
        (first * sector, count * sector)
        for sector in _SECTOR_SIZES
        for first, count in (*_gpt_entries(region, sector), *_mbr_entries(region, sector))
        if first and count > 0
    }
    return (region.part(start, size) for start, size in sorted(spans))


def _gpt_entries(region: Region, sector: int) -> Iterator[tuple[int, int]]:
    """Both copies are read, since a careless erase leaves the second."""
    for place in (sector, region.size // sector * sector - sector):
        magic, table, count, length = struct.unpack_from("<8s64xQII", region.read(place, 512))
        if magic == b"EFI PART":
            for index in range(min(count, _MOST_PARTITIONS)):
                kind, first, last = struct.unpack("<16s16xQQ", region.read(table * sector + index * length, 48))
                if any(kind):
                    yield first, last - first + 1


def _mbr_entries(region: Region, sector: int) -> Iterator[tuple[int, int]]:
    for kind, first, count in _boot_record(region, 0):
        if kind in _MBR_EXTENDED:
            yield from _logical_partitions(region, sector, first)
        elif kind != _MBR_PROTECTIVE:
            yield first, count


def _logical_partitions(region: Region, sector: int, extended: int) -> Iterator[tuple[int, int]]:
    """Each has a boot record of its own, which links to the next."""
    record = extended
    for _ in range(_MOST_PARTITIONS):
        entries = _boot_record(region, record * sector)
        yield from ((record + first, count) for kind, first, count in entries if kind not in _MBR_EXTENDED)
        links = [first for kind, first, _ in entries if kind in _MBR_EXTENDED]
        if not links:
            return
        record = extended + links[0]


def _boot_record(region: Region, offset: int) -> list[tuple[int, int, int]]:
    record = region.read(offset, 512)
    entries = struct.iter_unpack("<4xB3xII", record[446:510]) if record.endswith(b"\x55\xaa") else ()
    return [entry for entry in entries if entry[0]]


def _array_data(region: Region) -> Iterator[Region]:
    """Read an md superblock of version 1.1 or 1.2: `mdp_superblock_1` in Linux's include/uapi/linux/raid/md_p.h.

    In a mirror, the data is the whole array. With older versions it begins where the member does.
    """
    for place in (0, 4096):
        magic, start, count = struct.unpack("<I124xQQ", region.read(place, 144))
        if magic == _MD_MAGIC and start:
            yield region.part(start * 512, count * 512)
