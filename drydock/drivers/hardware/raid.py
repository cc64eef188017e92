"""The ability to make and delete the volumes of a machine's RAID controllers through its BMC."""

from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import changes_nothing
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.settings import Job
from drydock.objects.site import Bmc


@runtime_checkable
class VolumeWriter(Protocol):
    """An optional ability of an OOB driver that is also a `HardwareReader`. No method reboots the machine."""

    @changes_nothing
    def read_raid_jobs(self, bmc: Bmc) -> list[Job]:
        """Return the work on volumes that is queued, is running or has failed, as far as the BMC lists it."""

    def change_volumes(self, bmc: Bmc, operation: Operation) -> None:
        """Send the request. Raise if the drives or the volume are no longer those that `operation` describes."""

    def cancel_raid_job(self, bmc: Bmc, job: Job) -> None:
        """Take back work that has not begun."""
