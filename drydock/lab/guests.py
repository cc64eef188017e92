"""One QEMU guest: its hardware, and a power switch."""

import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from drydock.lab.network import add_port
from drydock.lab.processes import Program
from drydock.objects.machines import BootMode
from drydock.objects.sizes import GIB

OVMF = Path("/usr/share/OVMF")

FirstDevice = Literal["disk", "network", "cdrom"]

_FIRST_NIC_SLOT = 0x03
_FIRST_DISK_SLOT = 0x10


@dataclass(frozen=True, slots=True)
class Hardware:
    number: int
    """From 1. It sets the guest's name, UUID, MACs and BMC address."""
    bmc: Literal["redfish", "ipmi"] = "redfish"
    boot_mode: BootMode = "bios"
    disks: tuple[tuple[str, int], ...] = (("system", 32 * GIB),)
    """Each disk's serial and size. The files are sparse."""
    nic_count: int = 1
    cpus: int = 1
    memory_mib: int = 1536

    @property
    def name(self) -> str:
        return f"node{self.number}"

    @property
    def uuid(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{self.name}.lab.invalid"))

    @property
    def macs(self) -> list[str]:
        return [f"52:54:00:00:{self.number:02x}:{index:02x}" for index in range(self.nic_count)]

    @property
    def bmc_address(self) -> str:
        return f"127.0.1.{self.number}"


class Guest:
    def __init__(self, hardware: Hardware, directory: Path, accelerator: str) -> None:
        self.hardware = hardware
        self.directory = directory
        self.console = directory / "console.log"
        self.first_device: FirstDevice = "disk"
        self.cdrom: Path | None = None
        self.disk_order = [serial for serial, _ in hardware.disks]
        """Which disk sits in which slot at the next power-on."""
        self.boots = 0
        self._accelerator = accelerator
        self._qemu: Program | None = None
        directory.mkdir(parents=True)
        for serial, size in hardware.disks:
            with self.disk(serial).open("wb") as disk:
                disk.truncate(size)
        if hardware.boot_mode == "uefi":
            shutil.copy(OVMF / "OVMF_VARS_4M.fd", directory / "nvram")
        for index in range(hardware.nic_count):
            add_port(f"{hardware.name}-{index}")

    def disk(self, serial: str) -> Path:
        return self.directory / f"{serial}.raw"

    @property
    def is_on(self) -> bool:
        return self._qemu is not None and self._qemu.is_running

    def power_on(self) -> None:
        if not self.is_on:
            self.boots += 1
            self._qemu = Program(self._command(), self.directory / "qemu.log")
            self._qemu.start()

    def power_off(self) -> None:
        if self._qemu is not None:
            self._qemu.kill()

    def _command(self) -> list[str]:
        hardware = self.hardware
        options = [
            ("-machine", f"q35,accel={self._accelerator}"),
            ("-smp", str(hardware.cpus)),
            ("-m", str(hardware.memory_mib)),
            ("-display", "none"),
            ("-uuid", hardware.uuid),
            ("-chardev", f"file,id=console,append=on,path={_escaped(self.console)}"),
            ("-serial", "chardev:console"),
            ("-device", "virtio-rng-pci,addr=0x2"),
        ]
        if hardware.boot_mode == "uefi":
            options += [
                ("-drive", f"if=pflash,format=raw,readonly=on,file={OVMF / 'OVMF_CODE_4M.fd'}"),
                ("-drive", f"if=pflash,format=raw,file={_escaped(self.directory / 'nvram')}"),
            ]
        for index, mac in enumerate(hardware.macs):
            boot = ",romfile=" if index else f",bootindex={self._rank('network')}"
            options += [
                ("-netdev", f"tap,id=nic{index},ifname={hardware.name}-{index},script=no,downscript=no"),
                ("-device", f"virtio-net-pci,netdev=nic{index},mac={mac},addr={_FIRST_NIC_SLOT + index:#x}{boot}"),
            ]
        for index, serial in enumerate(self.disk_order):
            sparse = "cache=unsafe,discard=unmap,detect-zeroes=unmap"
            slot = f"addr={_FIRST_DISK_SLOT + index:#x},bootindex={self._rank('disk') + index}"
            options += [
                ("-drive", f"if=none,id=disk{index},format=raw,{sparse},file={_escaped(self.disk(serial))}"),
                ("-device", f"virtio-blk-pci,drive=disk{index},serial={serial},{slot}"),
            ]
        if self.cdrom:
            options += [
                ("-drive", f"if=none,id=cdrom,format=raw,media=cdrom,file={_escaped(self.cdrom)}"),
                ("-device", f"ide-cd,drive=cdrom,bootindex={self._rank('cdrom')}"),
            ]
        return ["qemu-system-x86_64", "-nodefaults", *(word for option in options for word in option)]

    def _rank(self, device: FirstDevice) -> int:
        return 100 * [self.first_device, "disk", "network", "cdrom"].index(device)


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
