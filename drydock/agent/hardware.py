"""Reads what the machine is made of. Nothing here writes."""

import json
import os
import re
from pathlib import Path
from typing import Any

from drydock.agent.orders import UnwritableDisk
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

SYS = Path("/sys")
BY_PATH = Path("/dev/disk/by-path")

_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_ETHERNET = "1"
_LAN_CHANNELS = range(1, 12)


def describe_system() -> dict[str, Any]:
    dmi = SYS / "class/dmi/id"
    model = re.search(r"^model name\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "uuid": read(dmi / "product_uuid"),
        "serial": read(dmi / "product_serial"),
        "vendor": read(dmi / "sys_vendor"),
        "product": read(dmi / "product_name"),
        "boot_mode": "uefi" if (SYS / "firmware/efi").is_dir() else "bios",
        "cpu_count": os.cpu_count() or 0,
        "cpu_model": tidy(model[1]) if model else None,
        "memory_mib": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20,
    }


def bmc_port(shell: Shell, sys: Path = SYS) -> dict[str, str | None]:
    """Ask the machine's own BMC for the IPv4 address and the MAC of its first LAN channel that has an address."""

    def parameter(channel: int, number: int, length: int) -> bytes:
        # Get LAN Configuration Parameters. The reply is a revision and the value.
        request = ("0x0c", "0x02", str(channel), str(number), "0", "0")
        reply = shell.run("timeout", "10", "ipmitool", "raw", *request, check=False)
        return bytes.fromhex(reply)[1:] if re.fullmatch(rf"(\s+[0-9a-f]{{2}}){{{length + 1}}}\s*", reply) else b""

    # udev loads the driver for a BMC that the firmware describes, but not the one for its device file.
    shell.run("modprobe", "ipmi_devintf", check=False)
    for channel in _LAN_CHANNELS if any((sys / "class/ipmi").glob("ipmi*")) else ():
        if any(octets := parameter(channel, 3, 4)):
            mac = parameter(channel, 5, 6)
            return {"bmc_address": ".".join(map(str, octets)), "bmc_mac": mac.hex(":") if any(mac) else None}
    return {"bmc_address": None, "bmc_mac": None}


def list_disks(shell: Shell, sys: Path = SYS, by_path: Path = BY_PATH) -> list[dict[str, Any]]:
    """List the fixed disks as the kernel does, so one that is reached over two paths is listed twice."""
    devices, paths = _fixed_disks(shell), _persistent_paths(by_path)
    return [
        {
            "name": device["name"],
            "size": device["size"],
            "serial": tidy(device["serial"]),
            "wwn": tidy(device["wwn"]),
            "model": tidy(device["model"]),
            "rotational": device["rota"],
            "transport": tidy(device["tran"]),
            "sector_size": device.get("log-sec"),
            "bus_addresses": [*_disk_addresses(device, sys), *paths.get(device["name"], ())],
        }
        for device in devices
        if device["size"] and not device["ro"]
    ]


def list_unwritable_disks(shell: Shell) -> list[UnwritableDisk]:
    """List the drives that `list_disks` leaves out, although they may hold data.

    A worn-out SSD turns read-only, and a drive with 520-byte sectors shows no capacity.
    """
    return [
        {"name": device["name"], "model": tidy(device["model"]), "serial": tidy(device["serial"])}
        for device in _fixed_disks(shell)
        if device["ro"] or (not device["size"] and (device["model"] or device["serial"]))
    ]


def is_blank(shell: Shell, name: str) -> bool:
    """A disk that cannot be read does not count as blank."""
    try:
        return not shell.run("wipefs", "--no-act", "--noheadings", f"/dev/{name}").strip()
    except OrderError:
        return False


def content_id(shell: Shell, name: str) -> str | None:
    """The members of an array or a pool share a UUID, and each has a UUID_SUB of its own."""
    tags = (f"--match-tag={tag}" for tag in ("PTUUID", "UUID", "UUID_SUB"))
    found = shell.run("blkid", "--probe", *tags, "--output=value", f"/dev/{name}", check=False)
    return tidy(" ".join(found.split()))


def list_nics(sys: Path = SYS) -> list[dict[str, Any]]:
    return [
        {"name": path.name, "mac": read(path / "address"), "bus_addresses": _pci_address(path)}
        for path in sorted((sys / "class/net").iterdir())
        if (path / "device").exists() and read(path / "type") == _ETHERNET
    ]


def read(path: Path) -> str | None:
    try:
        return tidy(path.read_text(errors="replace"))
    except OSError:
        return None


def tidy(text: str | None) -> str | None:
    """Firmware pads its strings and leaves junk in them, for which the service would refuse the whole inventory."""
    return "".join(filter(str.isprintable, text or "")).strip()[:256] or None


def _fixed_disks(shell: Shell) -> list[dict[str, Any]]:
    columns = "NAME,TYPE,SIZE,RO,RM,ROTA,SERIAL,WWN,MODEL,HCTL,TRAN,LOG-SEC"
    devices = json.loads(shell.run("lsblk", "--json", "--bytes", "--nodeps", "--output", columns) or "{}")
    return list(filter(_is_fixed_disk, devices.get("blockdevices", ())))


def _is_fixed_disk(device: dict[str, Any]) -> bool:
    # A hot-swap SATA bay also calls its disk removable, so that flag counts only on USB, where BMCs put their media.
    is_medium = device["tran"] == "usb" and (device["rm"] or "virtual" in (device["model"] or "").lower())
    is_disk = device["type"] == "disk" and not device["name"].startswith(("zram", "fd"))
    return is_disk and not is_medium


def _persistent_paths(by_path: Path) -> dict[str, list[str]]:
    """Return udev's names for where each disk is attached, by kernel name.

    Such a name is the controller's PCI address and the disk's place on that controller: channel, target and LUN, or
    the port where targets are numbered in the order of discovery. No part of it depends on the order of a boot.
    """
    paths: dict[str, list[str]] = {}
    for link in sorted(by_path.glob("*")):
        # udev keeps `virtio-pci-*` only as an older spelling of `pci-*`.
        if not link.name.startswith("virtio-") and (address := tidy(f"path@{link.name}")):
            paths.setdefault(link.resolve().name, []).append(address)
    return paths


def _disk_addresses(device: dict[str, Any], sys: Path) -> list[str]:
    if device["hctl"]:
        return [f"scsi@{_as_lshw_writes(device['hctl'])}"]
    entry = sys / "block" / device["name"]
    # An NVMe namespace may hang under a virtual subsystem, which links to a controller for each of its ports.
    controllers = sorted(entry.glob("device/nvme*"))
    return _pci_address(entry) or [address for controller in controllers for address in _pci_address(controller)]


def _as_lshw_writes(hctl: str) -> str:
    host, _, rest = hctl.partition(":")
    return f"{host}:{rest.replace(':', '.')}"


def _pci_address(entry: Path) -> list[str]:
    parts = entry.resolve().parts
    addresses = [part for part in parts if _PCI_ADDRESS.fullmatch(part)]
    if addresses and not any(part.startswith("usb") for part in parts):
        return [f"pci@{addresses[-1]}"]
    return []
