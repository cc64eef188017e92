"""The operations that change a RAID controller's volumes."""

from collections.abc import Iterable
from typing import Literal

from drydock.objects.hardware.storage import Controller, Drive, Reported, Volume


class Operation(Reported):
    """One request to a controller. It names drives and volumes by all that was seen, so a swapped one is noticed."""

    kind: Literal["delete", "convert", "create"]
    controller: str
    drives: tuple[Drive, ...]
    """Those whose data it destroys."""
    volume: Volume | None = None
    """The one to delete."""
    name: str | None = None
    level: str | None = None
    """With `name`, that of the volume to create."""
    needs_reboot: bool = False

    @property
    def wiped(self) -> tuple[str, ...]:
        return tuple(f"drive {drive} on {self.controller}" for drive in self.drives)

    def __str__(self) -> str:
        drives = f"{', '.join(drive.id for drive in self.drives)} on {self.controller}"
        if self.volume:
            return f"deleting the {self.volume.level} volume {self.volume} of {drives}"
        return (
            f"making the {self.level} volume {self.name} of {drives}" if self.level else f"converting {drives} to RAID"
        )

    def is_done(self, storage: Iterable[Controller]) -> bool:
        """A controller that is not listed, or lists none of the drives, shows nothing either way."""
        ids = {drive.id for drive in self.drives}
        controller = next((one for one in storage if one.id == self.controller), None)
        if controller is None or not (drives := [drive for drive in controller.drives if drive.id in ids]):
            return False
        arrays = [volume for volume in controller.volumes if not volume.is_raw]
        if self.volume:
            return all(volume.id != self.volume.id for volume in arrays)
        if self.level:
            return any(volume.level == self.level and set(volume.drives) == ids for volume in arrays)
        return not any(drive.is_pass_through for drive in drives)

    def is_same_as(self, other: "Operation") -> bool:
        """Health and the like may change between two looks."""
        return self._essence() == other._essence()

    def _essence(self) -> object:
        return str(self), self.wiped, self.volume and (self.volume.id, self.volume.wwn)
