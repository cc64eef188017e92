"""Reads the partition table from the start of a raw image.

sfdisk takes every file to have sectors of 512 bytes, and needs the whole of it. This tells the sector size, and can
judge a compressed image by its first megabyte.
"""

import struct
import uuid
import zlib
from dataclasses import dataclass
from typing import Literal

from drydock.objects.errors import DrydockError

HEAD_BYTES = 2**20 + 2**14
"""Enough for a GPT whose entries were moved to the second megabyte, as some boards' loaders need."""

_SMALL_SECTOR, _LARGE_SECTOR = 512, 4096
_GPT_HEADER = struct.Struct("<8s4xII12xQ32xQIII")
_GPT_ENTRY = struct.Struct("<16s16xQQ")
_GPT_ESP = uuid.UUID("C12A7328-F81F-11D2-BA4B-00A0C93EC93B").bytes_le
_MBR_ENTRIES = 4
_MBR_ESP, _MBR_PROTECTIVE = 0xEF, 0xEE


@dataclass(frozen=True, slots=True)
class Partition:
    """One entry of a table. Its start and end are in bytes."""

    number: int
    start: int
    end: int
    is_esp: bool


@dataclass(frozen=True, slots=True)
class PartitionTable:
    """A GPT, or the primary entries of an MBR."""

    kind: Literal["gpt", "mbr"]
    sector_size: int
    partitions: tuple[Partition, ...]
    entries: int
    """How many partitions it has room for."""
    disk_size: int
    """The least size of the disk that it describes."""


def has_table(head: bytes) -> bool:
    return _gpt_sector_size(head) is not None or _mbr_entries(head) is not None


def read_table(head: bytes) -> PartitionTable | None:
    if sector := _gpt_sector_size(head):
        return _read_gpt(head, sector)
    if (entries := _mbr_entries(head)) is None:
        return None
    if any(kind == _MBR_PROTECTIVE for kind, _, _ in entries):
        raise DrydockError("it is truncated or damaged: its first sector announces a GPT, and none follows")
    # An MBR does not say how large its sectors are. Publishers use it only with small ones.
    partitions = tuple(
        Partition(number, first * _SMALL_SECTOR, (first + count) * _SMALL_SECTOR, kind == _MBR_ESP)
        for number, (kind, first, count) in enumerate(entries, start=1)
        if kind and count
    )
    return PartitionTable("mbr", _SMALL_SECTOR, partitions, _MBR_ENTRIES, max((p.end for p in partitions), default=0))


def _gpt_sector_size(head: bytes) -> int | None:
    return next((size for size in (_SMALL_SECTOR, _LARGE_SECTOR) if head.startswith(b"EFI PART", size)), None)


def _mbr_entries(head: bytes) -> list[tuple[int, int, int]] | None:
    """The first sector of a FAT or NTFS filesystem ends like an MBR, with code or text for the entries."""
    is_filesystem = head.startswith(b"FAT1", 54) or head.startswith(b"FAT32", 82) or head.startswith(b"NTFS", 3)
    if is_filesystem or not head.startswith(b"\x55\xaa", 510):
        return None
    entries = list(struct.iter_unpack("<B3xB3xII", head[446:510]))
    return [entry[1:] for entry in entries] if all(entry[0] in (0, 0x80) for entry in entries) else None


def _read_gpt(head: bytes, sector: int) -> PartitionTable:
    header = head[sector : 2 * sector].ljust(sector, b"\0")
    _, header_size, header_crc, backup, first, count, length, entries_crc = _GPT_HEADER.unpack_from(header)
    entries = head[first * sector : first * sector + count * length]
    if (
        zlib.crc32(header[:16] + bytes(4) + header[20:header_size]) != header_crc
        or zlib.crc32(entries) != entries_crc
        or length < _GPT_ENTRY.size
        or len(entries) < count * length
    ):
        raise DrydockError("it is truncated or damaged: its GPT fails its own checksum")
    listed = (_GPT_ENTRY.unpack_from(entries, index * length) for index in range(count))
    partitions = tuple(
        Partition(number, start * sector, (last + 1) * sector, kind == _GPT_ESP)
        for number, (kind, start, last) in enumerate(listed, start=1)
        if any(kind)
    )
    return PartitionTable("gpt", sector, partitions, count, max([(backup + 1) * sector, *(p.end for p in partitions)]))
