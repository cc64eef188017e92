"""Quirks of a machine's own firmware, which hold whatever protocol its BMC is reached by."""

from drydock.objects.machines import BootMode


def minds_disk_override(maker: str | None, mode: BootMode | None) -> bool:
    """Whether a machine must be left to boot its disk by the UEFI boot entry that the installer made.

    Given a BMC's override as well, Lenovo's firmware restores its old entries, and waits for a person at "Boot Option
    Restoration": bugs.launchpad.net/ironic/+bug/2053064.
    """
    return mode == "uefi" and "lenovo" in (maker or "").lower()
