"""Simulated drives, on which the agent's own erase procedure runs. They hold just the blocks that it writes."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from drydock.agent.erase.drive import Advance, Method, has_raid_model
from drydock.agent.orders import Level
from drydock.agent.session import OrderError
from drydock.objects.machines import Disk
from drydock.sim.faults import Fault

_STEPS = 20
_STALL_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Bay:
    """What a drive needs of the machine that it is in."""

    blocks: dict[int, bytes]
    """Every path to the drive shares these."""
    faults: Collection[Fault]
    seconds: float
    pause: Callable[[float], None]
    note_erased: Callable[[], None]


class SimulatedDrive:
    """One path to a disk. Its methods are those that a real drive of its kind would most likely have."""

    firmware: str | None = "1.0"

    def __init__(self, name: str, disk: Disk, bay: Bay) -> None:
        self._disk = disk
        self._bay = bay
        self.name = self.unit = name
        self.label = f"{name} ({disk.serial})" if disk.serial else name
        self.size = disk.size
        self.is_raid_volume = has_raid_model(disk.model)
        self.notes: list[str] = []

    def methods(self, level: Level) -> Sequence[Method]:
        if level == "clear":
            return [Method("overwrite-zeros", "simulator", partial(self._erase, bytes))]
        if self.is_raid_volume:
            raise OrderError("it is a RAID controller's volume, which hides its drives from their own commands")
        if Fault.CANNOT_PURGE in self._bay.faults:
            raise OrderError("it has no sanitize command (a simulated fault)")
        name = "nvme-format-crypto-erase" if self._disk.name.startswith("nvme") else "scsi-sanitize-crypto-erase"
        return [Method(name, "simulator", partial(self._erase, os.urandom))]

    def remove_signatures(self) -> None:
        """The machine has marked all of the order's disks as blank, at the first write."""

    def write(self, blocks: Mapping[int, bytes]) -> None:
        self._bay.blocks.update(blocks)

    def read(self, offsets: Sequence[int], length: int) -> list[bytes]:
        return [self._bay.blocks.get(offset, bytes(length)) for offset in offsets]

    def _erase(self, leave: Callable[[int], bytes], advance: Advance) -> None:
        bay = self._bay
        for step in range(_STEPS):
            advance(f"{step / _STEPS:.2%}")
            bay.pause(bay.seconds / _STEPS)
            while step == _STEPS // 2 and Fault.ERASURE_STALLS in bay.faults:
                bay.pause(_STALL_SECONDS)
        if Fault.FEIGNS_ERASURE not in bay.faults:
            bay.note_erased()
            self.write({offset: leave(len(block)) for offset, block in bay.blocks.items()})
