"""Reads from an LVM physical volume where its logical volumes lie. The format is in LVM's lib/format_text."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from drydock.agent.block.regions import Extent, Region

_SECTOR = 512
_LONGEST_METADATA = 2**24
_TOKEN = re.compile(r'#[^\n]*|"(?:[^"\\]|\\.)*"|[{}\[\]=]|[^\s{}\[\]=,"#]+')


@dataclass(frozen=True, slots=True)
class _Segment:
    """A stretch of a logical volume, in bytes. A linear one has a single stripe."""

    start: int
    size: int
    chunk: int
    stripes: tuple[int | None, ...]
    """Where each begins on this physical volume, or None if it is on another."""


def logical_volumes(volume: Region) -> Iterator[Region]:
    try:
        layouts = list(_layouts(volume))
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError, struct.error):
        return  # LVM cannot bring a volume back from corrupt metadata either.
    for segments in layouts:
        size = max(segment.start + segment.size for segment in segments)
        yield Region(volume.descriptor, size, partial(_locate, volume, segments))


def _layouts(volume: Region) -> Iterator[list[_Segment]]:
    sectors = (volume.read(number * _SECTOR, _SECTOR) for number in range(4))
    label = next((sector for sector in sectors if sector.startswith(b"LABELONE")), None)
    if label is None:
        return
    header = label[struct.unpack_from("<I", label, 20)[0] :]
    # After the volume's UUID and size come two lists, each ended by zeros: its data areas and its metadata areas.
    areas = list(struct.iter_unpack("<QQ", header[40 : 40 + 16 * 8]))
    for start, size in takewhile(any, areas[areas.index((0, 0)) + 1 :]):
        sections = _parse(token for token in _TOKEN.findall(_metadata(volume.part(start, size))) if token[0] != "#")
        for group in sections.values():
            if isinstance(group, dict):
                yield from _layouts_in(group, header[:32].decode())
                return


def _metadata(area: Region) -> str:
    """The area is a ring, behind a header that says where the latest text is."""
    offset, length = struct.unpack("<QQ", area.read(40, 16))
    length = min(length, _LONGEST_METADATA)
    before_the_end = max(0, min(length, area.size - offset))
    text = area.read(offset, before_the_end) + area.read(_SECTOR, length - before_the_end)
    return text.rstrip(b"\0").decode(errors="replace")


def _parse(tokens: Iterator[str]) -> dict[str, Any]:
    section: dict[str, Any] = {}
    while (key := next(tokens, "}")) != "}":
        if next(tokens) == "{":
            section[key] = _parse(tokens)
        elif (value := next(tokens)) == "[":
            section[key] = [item.strip('"') for item in takewhile(lambda token: token != "]", tokens)]
        else:
            section[key] = value.strip('"')
    return section


def _layouts_in(group: dict[str, Any], uuid: str) -> Iterator[list[_Segment]]:
    """Thin pools and LVM's own RAID are made of hidden volumes, which have stripes like any other."""
    extent = int(group["extent_size"]) * _SECTOR
    members = group["physical_volumes"].items()
    ours = {name: int(one["pe_start"]) * _SECTOR for name, one in members if one["id"].replace("-", "") == uuid}
    for volume in group.get("logical_volumes", {}).values():
        segments = []
        for section in volume.values():
            if isinstance(section, dict) and section.get("stripes"):
                pairs = zip(section["stripes"][::2], section["stripes"][1::2], strict=True)
                stripes = tuple(ours[name] + int(first) * extent if name in ours else None for name, first in pairs)
                start, size = int(section["start_extent"]) * extent, int(section["extent_count"]) * extent
                chunk = int(section.get("stripe_size", 0)) * _SECTOR
                segments.append(_Segment(start, size, chunk if chunk > 0 else size, stripes))
        if segments:
            yield segments


def _locate(volume: Region, segments: list[_Segment], offset: int) -> Extent:
    for segment in segments:
        if 0 <= offset - segment.start < segment.size:
            chunk, within = divmod(offset - segment.start, segment.chunk)
            row, column = divmod(chunk, len(segment.stripes))
            stripe, run = segment.stripes[column], segment.chunk - within
            if stripe is None or stripe < 0:
                return None, run
            return next(volume.extents(stripe + row * segment.chunk + within, run), (None, run))
    return None, min((segment.start - offset for segment in segments if segment.start > offset), default=_SECTOR)
