"""The ability to change a machine's BIOS settings and Secure Boot through its BMC."""

from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import changes_nothing
from drydock.objects.hardware.attributes import Attributes
from drydock.objects.hardware.settings import Registry, Settings
from drydock.objects.site import Bmc


@runtime_checkable
class SettingsWriter(Protocol):
    """An optional ability of an OOB driver. No method reboots the machine, and each can be called twice."""

    @changes_nothing
    def read_settings(self, bmc: Bmc) -> Settings:
        """Raise if any of it cannot be read: a pending change that goes unseen would ride on the next reboot."""

    @changes_nothing
    def read_registry(self, bmc: Bmc) -> Registry | None:
        """Return None if the BMC has none."""

    def write_settings(self, bmc: Bmc, attributes: Attributes, secure_boot: bool | None) -> None:
        """Return once the next reboot will apply them. A `secure_boot` of None leaves that as it is."""

    def withdraw_settings(self, bmc: Bmc, attributes: Attributes, secure_boot: bool | None) -> None:
        """Undo `write_settings` before a reboot, given the old values. It may drop every pending BIOS setting."""
