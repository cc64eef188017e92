"""Weighs whether two entries of one disk report are paths to one disk. The service and the agent both go by it.

The kernel lists a SAN volume or a dual-ported disk once for each path. A serial or WWN alone does not show that:

- A RAID controller may give all its volumes one serial (github.com/harvester/harvester-installer/pull/857), and the
  namespaces of an NVMe disk always have one.
- A batch of disks may share a WWN (github.com/AnalogJ/scrutiny/issues/435).
- An enclosure may give every disk a made-up WWN (github.com/lxc/incus-os/issues/1145).
"""

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from typing import Any

Report = Mapping[str, Any]
"""A disk as the agent reports it. Older ramdisks leave out `transport` and `content_id`."""

_ONE_PATH_ONLY = ("ata", "sata", "usb")
_PLACEHOLDER_WWN = re.compile(r".?0*.?|50f0+|f+")
_PLACEHOLDER_SERIAL = re.compile(
    r"(.)\1{3,}|[0 .-]*|(aa)?0{6,}.{0,4}|0?12345678(90?)?(a|ab|abc|abcd|abcde|abcdef)?"
    r"|none|null|n/a|unknown|not (specified|available)|default string|to be filled by o\.e\.m\."
)
_SCSI_ADDRESS = re.compile(r"scsi@(?P<host>\d+):(?P<target>\d+\.\d+)\.(?P<lun>\d+)")
_NAMESPACE = re.compile(r"(nvme\d+)n\d+")


class Sameness(Enum):
    SAME = "same"
    MAYBE = "maybe"
    """They count as one disk where that protects data, and as two where that gets both erased."""
    DIFFERENT = "different"


def compare(one: Report, other: Report) -> Sameness:
    if one["size"] != other["size"] or _differ(bare_wwn(one["wwn"] or ""), bare_wwn(other["wwn"] or "")):
        return Sameness.DIFFERENT
    if one["name"] == other["name"]:
        return Sameness.SAME
    shares_wwn = bool(real_wwn(one["wwn"]) and other["wwn"])
    if _differ(one["serial"], other["serial"]):
        is_in_doubt = is_one_volume(one, other) and _may_be_paths(one, other)
        return Sameness.MAYBE if is_in_doubt else Sameness.DIFFERENT
    if not _may_be_paths(one, other):
        return Sameness.DIFFERENT
    # Paths read alike and have one LUN, but a standby path cannot be read, and an array can map a volume twice.
    contents = one.get("content_id"), other.get("content_id")
    look_apart = one.get("blank") != other.get("blank") or _differ(*contents) or _are_units_of_one_target(one, other)
    if shares_wwn:
        return Sameness.MAYBE if look_apart else Sameness.SAME
    shares_serial = real_serial(one["serial"]) and other["serial"]
    # A copy of a disk has its UUIDs too, so they never make it certain.
    shares_content = contents[0] and contents[0] == contents[1]
    return Sameness.MAYBE if shares_content or (shares_serial and not look_apart) else Sameness.DIFFERENT


def is_one_volume(one: Report, other: Report) -> bool:
    """Whether two controllers show one WWN of the kind that an array makes for each volume: it begins with 6."""
    wwn = bare_wwn(real_wwn(one["wwn"]) or "")
    return wwn.startswith("6") and wwn == bare_wwn(other["wwn"] or "") and not on_one_controller(one, other)


def is_marked(disk: Report) -> bool:
    """Whether it has a serial or WWN that is no placeholder."""
    return bool(real_serial(disk["serial"]) or real_wwn(disk["wwn"]))


def on_one_controller(one: Report, other: Report) -> bool:
    here, there = _scsi_address(one), _scsi_address(other)
    return bool(here and there and here["host"] == there["host"])


@lru_cache(maxsize=4096)
def real_serial(serial: str | None) -> str | None:
    return None if _PLACEHOLDER_SERIAL.fullmatch((serial or "").lower()) else serial


@lru_cache(maxsize=4096)
def real_wwn(wwn: str | None) -> str | None:
    return None if _PLACEHOLDER_WWN.fullmatch(bare_wwn(wwn or "")) else wwn


@lru_cache(maxsize=4096)
def bare_wwn(text: str) -> str:
    """Normalise a WWN, which a disk's label, lsblk and a BMC each write differently."""
    return re.sub(r"^(0x|naa\.|eui\.)|[:-]", "", text.lower())


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)


def _may_be_paths(one: Report, other: Report) -> bool:
    if one.get("transport") in _ONE_PATH_ONLY or other.get("transport") in _ONE_PATH_ONLY:
        return False
    here, there = _NAMESPACE.fullmatch(one["name"]), _NAMESPACE.fullmatch(other["name"])
    return not (here and there and here[1] == there[1])


def _are_units_of_one_target(one: Report, other: Report) -> bool:
    """As the bays behind one USB bridge are."""
    here, there = _scsi_address(one), _scsi_address(other)
    if not (here and there):
        return False
    return here.group("host", "target") == there.group("host", "target") and here["lun"] != there["lun"]


def _scsi_address(disk: Report) -> re.Match[str] | None:
    return next(filter(None, map(_SCSI_ADDRESS.fullmatch, disk["bus_addresses"])), None)
