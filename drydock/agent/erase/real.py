"""The drives of the machine that the ramdisk runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from drydock.agent import disks
from drydock.agent.block.sameness import Report, Sameness, compare, real_serial
from drydock.agent.erase import ata, direct, nvme, scsi, topology
from drydock.agent.erase.drive import Advance, Method
from drydock.agent.erase.tools import Tools
from drydock.agent.hardware import list_disks
from drydock.agent.orders import Disk, Level
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell


def drives_of(shell: Shell, ordered: Sequence[Disk]) -> list["RealDrive"]:
    seen = {disk["name"]: disk for disk in list_disks(shell)}
    disks.locate(ordered, list(seen.values()))
    wanted = [seen[disks.confirm(shell, disk)] for disk in ordered]
    spared = [disk for disk in seen.values() if all(compare(disk, one) is not Sameness.SAME for one in wanted)]
    return [RealDrive(shell, disk, found, wanted, spared) for disk, found in zip(ordered, wanted, strict=True)]


class RealDrive:
    """A block device. It is looked for afresh before each use, since a disk may be pulled or added at any time."""

    def __init__(
        self, shell: Shell, ordered: Disk, found: Report, wanted: Sequence[Report], spared: Sequence[Report]
    ) -> None:
        self._shell = shell
        self._tools = Tools(shell)
        self._ordered = ordered
        self._found = found
        self._device = f"/dev/{found['name']}"
        self.name, self.size = ordered["name"], ordered["size"]
        self.label = f"{self.name} ({found['serial']})" if found["serial"] else self.name
        self.unit = topology.unit_of(found["name"])
        self.firmware = topology.firmware_of(found["name"])
        self.is_raid_volume = topology.is_raid_volume(found)
        self.notes: list[str] = []
        siblings = (one["name"] for one in wanted if topology.unit_of(one["name"]) == self.unit)
        self._namespaces = list(map(topology.namespace_of, siblings))
        # A kept namespace may be reached through another controller of the drive, but it has the drive's serial.
        self._spares_a_sibling = any(
            topology.unit_of(one["name"]) == self.unit
            or (real_serial(one["serial"]) and one["serial"] == found["serial"])
            for one in spared
        )

    def methods(self, level: Level) -> Sequence[Method]:
        found = self._to_purge() if level == "purge" else [self._to_clear()]
        if self._found["name"].startswith("nvme"):
            self._note_other_namespaces()
        return [replace(method, run=partial(self._run, method)) for method in found]

    def remove_signatures(self) -> None:
        disks.erase(self._shell, self._confirmed().removeprefix("/dev/"))

    def write(self, blocks: Mapping[int, bytes]) -> None:
        direct.write(self._confirmed(), blocks)

    def read(self, offsets: Sequence[int], length: int) -> list[bytes]:
        return direct.read(self._confirmed(), offsets, length)

    def _note_other_namespaces(self) -> None:
        """The certificate gives the drive's serial, and no other part of it shows a namespace that is detached."""
        try:
            if others := nvme.other_namespaces(self._tools, self._device, self._namespaces):
                self.notes.append(f"the drive has other namespaces, which were not erased: {str(others)[1:-1]}")
        except OrderError as error:
            self.notes.append(f"the drive may have other namespaces: {error}")

    def _to_clear(self) -> Method:
        if topology.is_ata(self._found["name"]) and ata.hides_sectors(self._tools, self._device):
            self.notes.append("it has a host protected area, which was not overwritten")
        return Method("overwrite-zeros", "drydock", partial(direct.overwrite, self._device, self.size))

    def _to_purge(self) -> list[Method]:
        name = self._found["name"]
        if self.is_raid_volume:
            raise OrderError("it is a RAID controller's volume, which hides its drives from their own commands")
        if name.startswith("nvme"):
            return nvme.methods(self._tools, self._device, self._namespaces, self._spares_a_sibling)
        if topology.is_ata(name):
            return ata.methods(self._tools, self._device, self.size, self._found["rotational"])
        if name.startswith("sd"):
            return scsi.methods(self._tools, self._device, self._spares_a_sibling)
        raise OrderError("it is no NVMe, SATA or SAS drive, so it has no sanitize or secure erase")

    def _run(self, method: Method, advance: Advance) -> None:
        self._confirmed()
        self._shell.note(f"{self.label}: {method.name}")
        method.run(advance)

    def _confirmed(self) -> str:
        # This is kept out of the log, from which dozens of listings would push all else.
        if (name := disks.confirm(Shell(), self._ordered)) != self._found["name"]:
            raise OrderError(f"{self.label} has become {name} since the erasure began")
        return self._device
