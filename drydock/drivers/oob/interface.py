"""The interface of an out-of-band driver. Its entry point's name is the `oob.type` that selects it."""

from typing import Protocol

from drydock.drivers.plugin import Environment, Plugin
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc

NAMESPACE = "drydock.oob_drivers"


class Oob(Protocol):
    def identify(self, bmc: Bmc) -> Identity:
        """Report whatever the BMC knows of its machine's UUID, serial and MACs. Changes nothing."""

    def power_state(self, bmc: Bmc) -> PowerState: ...

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        """Request ON or OFF and return without waiting. Asking for the state that the machine is in succeeds."""

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        """Boot from the network once, or from the disk from now on. A `mode` of None keeps the current one."""


class OobDriver(Oob, Plugin, Protocol):
    def __init__(self, environment: Environment) -> None: ...
