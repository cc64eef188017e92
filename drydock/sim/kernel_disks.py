"""A machine's disks as its kernel lists them, which differs from boot to boot."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from drydock.objects.machines import Disk
from drydock.sim.hardware import disk_names

_SCSI_NAME = re.compile(r"sd[a-z]+$")
_NVME_CONTROLLER = re.compile(r"nvme\d+(?=n\d+$)")
_SCSI_ADDRESS = re.compile(r"scsi@(\d+):(\d+)\.(\d+)\.(\d+)")
_SCSI_HOST = re.compile(r"scsi@\d+(?=:)")
_NUMBERED = (_SCSI_NAME, _NVME_CONTROLLER, _SCSI_HOST)


def attach(disks: Sequence[Disk]) -> tuple[Disk, ...]:
    """Add what the agent reports of a real disk to the addresses that the design gave it."""
    host = _free_host(disks)
    return tuple(_attached(disk, host, number) for number, disk in enumerate(disks))


def _attached(disk: Disk, free_host: int, number: int) -> Disk:
    addresses, transport = list(disk.bus_addresses), None
    buses = {address.partition("@")[0] for address in addresses}
    if _NVME_CONTROLLER.match(disk.name):
        place = f"{number // 64:04x}:{0xC0 + number % 64:02x}:00.0"
        addresses, transport = addresses or [f"pci@{place}", f"path@pci-{place}-nvme-1"], "nvme"
    elif _SCSI_NAME.match(disk.name) and "pci" not in buses:
        if "scsi" not in buses:
            addresses.insert(0, f"scsi@{free_host}:0.{number}.0")
        if "path" not in buses and (found := _SCSI_ADDRESS.fullmatch(addresses[0])):
            addresses.append(_path(*map(int, found.groups())))
        transport = "sas"
    return disk.model_copy(update={"bus_addresses": tuple(addresses), "transport": transport, "sector_size": 512})


def _path(host: int, channel: int, target: int, lun: int) -> str:
    """Each SCSI host is a controller of its own. udev's name counts hosts within the controller, so it says 0."""
    return f"path@pci-{host // 64:04x}:{0x80 + host % 64:02x}:00.0-scsi-0:{channel}:{target}:{lun}"


def _free_host(disks: Iterable[Disk]) -> int:
    found = (_SCSI_ADDRESS.fullmatch(address) for disk in disks for address in disk.bus_addresses)
    return 1 + max((int(one[1]) for one in found if one), default=-1)


def list_paths(bays: Mapping[str, Disk], has_second_path: bool) -> list[tuple[str, Disk]]:
    """Return each path to a disk, with the disk's bay. The second path, if any, leads to the last SAS disk."""
    paths = list(bays.items())
    dual = next((bay for bay, disk in reversed(paths) if disk.transport == "sas"), None) if has_second_path else None
    if dual:
        host, name = _free_host(bays.values()), _unused(disk_names(), [disk.name for disk in bays.values()])
        place = {"name": name, "bus_addresses": (f"scsi@{host}:0.0.0", _path(host, 0, 0, 0))}
        paths.append((dual, bays[dual].model_copy(update=place)))
    return paths


class Numbering:
    """The names and SCSI host numbers that the kernel hands out in one boot. At first they are the design's."""

    def __init__(self, changes: Mapping[str, str] | None = None) -> None:
        self._changes = changes or {}

    def of(self, disk: Disk) -> Disk:
        if not self._changes:
            return disk
        addresses = tuple(map(self._changed, disk.bus_addresses))
        return disk.model_copy(update={"name": self._changed(disk.name), "bus_addresses": addresses})

    def reshuffled(self, disks: Sequence[Disk], choices: random.Random) -> "Numbering":
        """Return that of the next boot, in which each name and host number has moved on, if there is another."""
        texts = [text for disk in disks for text in (disk.name, *disk.bus_addresses)]
        names, controllers, hosts = (
            sorted({found[0] for text in texts if (found := pattern.match(text))}) for pattern in _NUMBERED
        )
        changes: dict[str, str] = {}
        # The BMC's virtual USB drive, which the agent leaves out, takes a name and a host number too.
        for used, spare in (
            (names, [_unused(disk_names(), names)]),
            (controllers, []),
            (hosts, [_unused((f"scsi@{number}" for number in itertools.count()), hosts)]),
        ):
            ring = choices.sample(used + spare, len(used + spare))
            successor = dict(zip(ring, ring[1:] + ring[:1], strict=True))
            present = {first: self._changes.get(first, first) for first in used}
            changes |= {first: successor.get(now, now) for first, now in present.items()}
        return Numbering(changes)

    def _changed(self, text: str) -> str:
        found = next(filter(None, (pattern.match(text) for pattern in _NUMBERED)), None)
        return self._changes.get(found[0], found[0]) + text[found.end() :] if found else text


def _unused(candidates: Iterator[str], used: Sequence[str]) -> str:
    return next(candidate for candidate in candidates if candidate not in used)
