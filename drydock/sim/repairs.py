"""What wear and a technician do to a simulated machine, and what the technician sees of it."""

import base64
import hashlib
import uuid

from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, DiskHealth, Inventory


def without_dimm(hardware: Inventory, slot: str | None) -> Inventory:
    pulled = next((dimm for dimm in reversed(hardware.dimms) if slot in (None, dimm.slot)), None)
    if pulled is None:
        slots = ", ".join(dimm.slot for dimm in hardware.dimms) or "none"
        raise DrydockError(f"the machine has no DIMM {slot!r}: it has {slots}")
    left = tuple(dimm for dimm in hardware.dimms if dimm is not pulled)
    return hardware.model_copy(update={"dimms": left, "memory_mib": hardware.memory_mib - pulled.size_mib})


def with_new_board(hardware: Inventory, usb_nic_mac: str | None) -> Inventory:
    """The BMC's own USB NIC has the same MAC on every board."""

    def successor(value: str | None) -> bytes:
        return hashlib.sha256(f"in place of {value}".encode()).digest()

    macs = {nic.mac: (b"\x02" + successor(nic.mac)[:5]).hex(":") for nic in hardware.nics if nic.mac != usb_nic_mac}
    return hardware.model_copy(
        update={
            "uuid": str(uuid.UUID(bytes=successor(hardware.uuid)[:16], version=4)),
            "serial": f"SIM{successor(hardware.serial)[:6].hex().upper()}",
            "boot_mac": macs.get(hardware.boot_mac or ""),
            "nics": tuple(nic.model_copy(update={"mac": macs.get(nic.mac, nic.mac)}) for nic in hardware.nics),
        }
    )


def failing(disk: Disk) -> Disk:
    return disk.model_copy(update={"health": DiskHealth(passed=False, power_on_hours=43_800, media_errors=1208)})


def made_up_login(hardware: Inventory, boot: int) -> str:
    """Return a line of known_hosts, with a new key at each boot. The address is one for documentation (RFC 5737)."""
    key = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + hashlib.sha256(f"{hardware.uuid} {boot}".encode()).digest()
    host = 1 + hashlib.sha256(f"{hardware.uuid}".encode()).digest()[0] % 254
    return f"203.0.113.{host} ssh-ed25519 {base64.b64encode(key).decode()}"
