"""One QEMU guest, and its power switch."""

import json
import os
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from drydock.lab.hardware import Disk, Hardware
from drydock.lab.network import add_port
from drydock.lab.processes import Program

OVMF = Path("/usr/share/OVMF")
IN_BAND_PORT = 9002
"""Where an IPMI BMC listens to its own machine."""

FirstDevice = Literal["disk", "network", "cdrom"]
_Options = Iterator[tuple[str, str]]

_FIRST_NIC_SLOT = 0x03
_FIRST_DISK_SLOT = 0x10
_MONITOR_PORT = 9003


class Guest:
    """A machine of the lab. Each power-on starts a new QEMU, and its disks, firmware settings and clock carry over."""

    def __init__(self, hardware: Hardware, directory: Path, accelerator: str) -> None:
        self.hardware = hardware
        self.directory = directory
        self.console = directory / "console.log"
        self.second_console = directory / "console2.log"
        self.keyboard = directory / "serial.in"
        """A pipe into the first serial port."""
        self.first_device: FirstDevice = "disk"
        self.cdrom: Path | None = None
        self.disk_order = [disk.serial for disk in hardware.disks]
        """Which disk sits in which slot at the next power-on."""
        self.boots = 0
        self.clock_error = hardware.clock_error
        """As it was at the last power-off."""
        self._accelerator = accelerator
        self._qemu: Program | None = None
        directory.mkdir(parents=True)
        os.mkfifo(self.keyboard)
        self.keyboard.with_suffix(".out").symlink_to(os.devnull)
        for disk in hardware.disks:
            with self.disk(disk.serial).open("wb") as file:
                file.truncate(disk.size)
        if hardware.boot_mode == "uefi":
            shutil.copy(self._firmware("VARS"), directory / "nvram")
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
            options = [*self._board(), *self._nics(), *self._drives()]
            command = ["qemu-system-x86_64", "-nodefaults", *(word for option in options for word in option)]
            self._qemu = Program(command, self.directory / "qemu.log")
            self._qemu.start()

    def power_off(self) -> None:
        if self._qemu is None:
            return
        try:
            if self.is_on and self.hardware.clock_error:
                self.clock_error = self._read_clock() - time.time()
        finally:
            self._qemu.kill()

    def turn_on_secure_boot(self) -> None:
        """As a person would in the firmware's setup, with the power off. The boot entries are lost."""
        self.hardware = replace(self.hardware, secure_boot=True)
        shutil.copy(self._firmware("VARS"), self.directory / "nvram")

    def _board(self) -> _Options:
        hardware = self.hardware
        yield "-machine", f"q35,accel={self._accelerator}" + (",smm=on" if hardware.secure_boot else "")
        if hardware.secure_boot:
            # Only the firmware's own code, in system management mode, may then change the keys.
            yield "-global", "driver=cfi.pflash01,property=secure,value=on"
        # QEMU 7.2 drops the guest's memory barriers unless it has room for a second CPU. NVMe's shadow doorbells need
        # them, and a queue whose doorbell is lost stalls until Linux gives up the disk.
        needs_barriers = self._accelerator == "tcg" and any(disk.bus == "nvme" for disk in hardware.disks)
        yield "-smp", f"{hardware.cpus},maxcpus={max(hardware.cpus, 2 if needs_barriers else 1)}"
        yield "-m", str(hardware.memory_mib)
        yield "-display", "none"
        yield "-uuid", hardware.uuid
        yield "-device", "virtio-rng-pci,addr=0x2"
        pipes = _escaped(self.keyboard.with_suffix(""))
        yield "-chardev", f"pipe,id=first,path={pipes},logappend=on,logfile={_escaped(self.console)}"
        yield "-serial", "chardev:first"
        yield "-chardev", f"file,id=second,append=on,path={_escaped(self.second_console)}"
        yield "-serial", "chardev:second"
        if hardware.clock_error:
            yield "-rtc", f"base={datetime.fromtimestamp(time.time() + self.clock_error, UTC):%Y-%m-%dT%H:%M:%S}"
            yield "-qmp", f"tcp:{hardware.bmc_address}:{_MONITOR_PORT},server=on,wait=off"
        if hardware.boot_mode == "uefi":
            yield "-drive", f"if=pflash,format=raw,readonly=on,file={self._firmware('CODE')}"
            yield "-drive", f"if=pflash,format=raw,file={_escaped(self.directory / 'nvram')}"
        if hardware.bmc == "ipmi":
            yield "-chardev", f"socket,id=bmc,host={hardware.bmc_address},port={IN_BAND_PORT},reconnect=1"
            yield "-device", "ipmi-bmc-extern,id=bmc,chardev=bmc"
            yield "-device", "isa-ipmi-kcs,bmc=bmc"

    def _firmware(self, part: str) -> Path:
        return OVMF / f"OVMF_{part}_4M{'.ms' if self.hardware.secure_boot else ''}.fd"

    def _nics(self) -> _Options:
        hardware = self.hardware
        taps = [f"tap,ifname={hardware.name}-{index},script=no,downscript=no" for index in range(hardware.nic_count)]
        for index, far_end in enumerate([*taps, *(cable(*ports) for ports in hardware.cables)]):
            boot = "romfile=" if index else f"bootindex={self._rank('network')}"
            if hardware.secure_boot and not index:
                # QEMU's ROM is an unsigned iPXE. The firmware has a driver of its own.
                boot += ",romfile="
            yield from nic(index, far_end, f"mac={hardware.macs[index]},addr={_FIRST_NIC_SLOT + index:#x},{boot}")

    def _drives(self) -> _Options:
        disks = {disk.serial: disk for disk in self.hardware.disks}
        paths = [disks[serial] for serial in self.disk_order for _ in range(disks[serial].paths)]
        for index, disk in enumerate(paths):
            sparse = "cache=unsafe,discard=unmap,detect-zeroes=unmap,file.locking=off"
            yield "-drive", f"if=none,id=disk{index},format=raw,{sparse},file={_escaped(self.disk(disk.serial))}"
            yield from _attach(disk, index, self._rank("disk") + index)
        if self.cdrom:
            yield "-drive", f"if=none,id=cdrom,format=raw,media=cdrom,file={_escaped(self.cdrom)}"
            yield "-device", f"ide-cd,drive=cdrom,bootindex={self._rank('cdrom')}"

    def _rank(self, device: FirstDevice) -> int:
        return 100 * [self.first_device, "disk", "network", "cdrom"].index(device)

    def _read_clock(self) -> float:
        ask = {"execute": "qom-get", "arguments": {"path": "/machine", "property": "rtc-time"}}
        with socket.create_connection((self.hardware.bmc_address, _MONITOR_PORT), 30) as monitor:
            monitor.sendall(f'{{"execute": "qmp_capabilities"}}\n{json.dumps(ask)}\n'.encode())
            with monitor.makefile() as lines:
                now = next(reply["return"] for reply in map(json.loads, lines) if reply.get("return"))
        date = now["tm_year"] + 1900, now["tm_mon"] + 1, now["tm_mday"]
        return datetime(*date, now["tm_hour"], now["tm_min"], now["tm_sec"], tzinfo=UTC).timestamp()


def cable(near_port: int, far_port: int) -> str:
    return f"socket,localaddr=127.0.0.1:{near_port},udp=127.0.0.1:{far_port}"


def nic(index: int, far_end: str, settings: str) -> _Options:
    yield "-netdev", f"{far_end},id=nic{index}"
    # LACP leaves out a port whose speed is unknown.
    yield "-device", f"virtio-net-pci,netdev=nic{index},speed=1000,duplex=full,{settings}"


def _attach(disk: Disk, index: int, rank: int) -> _Options:
    slot = f"addr={_FIRST_DISK_SLOT + index:#x}"
    sectors = f"logical_block_size={disk.sector_size},physical_block_size={disk.sector_size}"
    drive = f"drive=disk{index},serial={disk.serial},bootindex={rank},{sectors}"
    if disk.bus == "scsi":
        wwn = 0x5000C500_00000000 + zlib.crc32(disk.serial.encode())
        yield "-device", f"virtio-scsi-pci,id=scsi{index},{slot}"
        yield "-device", f"scsi-hd,bus=scsi{index}.0,wwn={wwn:#x},{drive}"
    else:
        yield "-device", f"{'nvme' if disk.bus == 'nvme' else 'virtio-blk-pci'},{slot},{drive}"


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
