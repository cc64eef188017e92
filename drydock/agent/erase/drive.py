"""What the erase procedure needs of a drive, real or simulated."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from drydock.agent.orders import Level

Advance = Callable[[str], None]
"""Takes how far a command has come. It raises once the task no longer wants the erasure."""

# The models that controllers give to their volumes: Dell's PERC and BOSS, HPE's Smart Array, Broadcom's MegaRAID and
# the makers that rebadge it.
_RAID_MODEL = re.compile(r"\bPERC\b|BOSS|LOGICAL.VOLUME|^MR\d{4}|^MRROMB|^SMC3\d{3}|RAID", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Method:
    """One way to erase one drive."""

    name: str
    """As the certificate gives it, such as `nvme-sanitize-block-erase`."""
    tool: str
    run: Callable[[Advance], None]
    """Returns once the drive says that it has finished, and raises OrderError if it says anything else."""
    takes_whole_unit: bool = False
    """Whether one run also erases the other disks of the drive's `unit`."""
    silent_seconds: float = 0
    """How long a command that shows no progress may take."""


class Drive(Protocol):
    """One disk of an order."""

    name: str
    """As in the order."""
    label: str
    size: int
    unit: str
    """The same for all the disks that one device presents, such as the namespaces of an NVMe drive."""
    firmware: str | None
    is_raid_volume: bool
    notes: list[str]
    """What a reader of the certificate should know of this drive."""

    def methods(self, level: Level) -> Sequence[Method]:
        """Return the methods of that level, best first, or raise OrderError with the reason for having none.

        It changes no data. No method may reach a disk that is not in the order.
        """

    def remove_signatures(self) -> None: ...

    def write(self, blocks: Mapping[int, bytes]) -> None:
        """Write each block at its offset, through every cache."""

    def read(self, offsets: Sequence[int], length: int) -> list[bytes]:
        """Read from the drive itself, and from no cache."""


def has_raid_model(model: str | None) -> bool:
    return bool(_RAID_MODEL.search(model or ""))
