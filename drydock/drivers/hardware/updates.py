"""The ability to update a machine's firmware through its BMC."""

from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import changes_nothing, harmless
from drydock.objects.hardware.updates import Delivery, UpdateService, UpdateTask
from drydock.objects.site import Bmc


@runtime_checkable
class FirmwareUpdater(Protocol):
    """An optional ability of an OOB driver. No method switches the machine's power."""

    @changes_nothing
    def read_update_service(self, bmc: Bmc) -> UpdateService: ...

    @changes_nothing
    def list_updates(self, bmc: Bmc) -> list[UpdateTask]:
        """Return all the tasks that the BMC lists, whoever began them."""

    @changes_nothing
    def read_update(self, bmc: Bmc, path: str) -> UpdateTask | None:
        """Return None if the BMC does not know it, which proves nothing about the update."""

    def send_firmware(self, bmc: Bmc, delivery: Delivery) -> str | None:
        """Return the path of its task, if it has one. After a TransientError the BMC may have the image."""

    @harmless
    def restart_bmc(self, bmc: Bmc) -> None: ...

    @harmless
    def drop_update(self, bmc: Bmc, path: str) -> None:
        """Delete a job that is scheduled."""
