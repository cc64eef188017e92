"""The interface of an out-of-band driver. Its entry point's name is the `oob.type` that selects it."""

from typing import Protocol, runtime_checkable

from drydock.drivers.plugin import Environment, Plugin
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc

NAMESPACE = "drydock.oob_drivers"


class LoginError(DrydockError):
    """The BMC rejects the account. Further requests might lock it."""


class Oob(Protocol):
    """Control of a machine's power and boot device through its BMC."""

    def identify(self, bmc: Bmc) -> Identity:
        """Report whatever the BMC knows of its machine's UUID, serial and MACs. Changes nothing."""

    def power_state(self, bmc: Bmc) -> PowerState: ...

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        """Request ON or OFF and return without waiting. Asking for the state that the machine is in succeeds."""

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        """Boot from the network once, or from the disk from now on. A `mode` of None keeps the current one."""


class OobDriver(Oob, Plugin, Protocol):
    """A plugin that implements `Oob` for one type of BMC.

    Before a call whose `bmc.expected` is set, the service calls `identify` and compares.

    A driver that learns the identity in the course of each call can spare that: it sets the class attribute
    `checks_identity = True`, and passes what it learns to `drydock.drivers.binding.confirm_expected` before it acts.
    """

    def __init__(self, environment: Environment) -> None: ...


@runtime_checkable
class VirtualMedia(Protocol):
    """An optional ability of a driver: booting from an ISO, for sites with no DHCP."""

    def boot_from_image(self, bmc: Bmc, url: str, mode: BootMode | None) -> None:
        """Make the ISO at `url` the only one in a virtual drive, and boot from it once. The power is unchanged."""

    def eject_image(self, bmc: Bmc) -> None:
        """Empty the virtual CD drives. Succeeds if they are empty, or if there are none."""


@runtime_checkable
class VirtualMediaCheck(Protocol):
    """An optional ability of a driver with `VirtualMedia`, which spares a running machine a needless power-off."""

    def check_virtual_media(self, bmc: Bmc) -> None:
        """Raise DrydockError if it is already clear that `boot_from_image` would fail. Changes nothing."""
