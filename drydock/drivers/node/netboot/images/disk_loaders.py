"""Finds the boot loaders of a raw image, without mounting it."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from drydock.agent.secure_boot.loaders import describe
from drydock.drivers.node.netboot.images.disk_facts import ARCHITECTURE, Loader
from drydock.drivers.node.netboot.images.partition_table import Partition, PartitionTable
from drydock.drivers.node.netboot.images.programs import program

_BOOT_CODE = slice(0, 440)
# The names that UEFI gives to a removable disk's loader, and shim to the file that lists a system's boot entries.
_ARCHITECTURES = {"x64": ARCHITECTURE, "aa64": "arm64", "ia32": "32-bit x86", "riscv64": "riscv64"}
_REMOVABLE = re.compile(rf"/efi/boot/boot({'|'.join(_ARCHITECTURES)})\.efi")
_ENTRY_LIST = re.compile(rf"/efi/(?!boot/)[^/]+/boot({'|'.join(_ARCHITECTURES)})\.csv")
# These mean the same to mtools, efibootmgr and firmware.
_PLAIN_PATH = re.compile(r"(/[A-Za-z0-9._+-]+){1,8}")
_MTOOLS_SECONDS = 60


def find_loaders(raw: Path, head: bytes, table: PartitionTable) -> Iterator[Loader]:
    for partition in (partition for partition in table.partitions if partition.is_esp):
        yield from _uefi_loaders(_Esp(raw, partition))
    # No BIOS boots from a disk with larger sectors.
    if any(head[_BOOT_CODE]) and table.sector_size == 512:
        yield Loader(boot_mode="bios", name="GRUB" if b"GRUB" in head[_BOOT_CODE] else "boot code in the MBR")


class _Esp:
    """An EFI system partition in a raw image. One that mtools cannot read has no files, as for firmware."""

    def __init__(self, raw: Path, partition: Partition) -> None:
        self._raw = raw
        self._start = partition.start
        self.number = partition.number
        listed = self._mtools("mdir", "-/", "-b", "-a", "::/EFI").decode(errors="replace").splitlines()
        names = (line.removeprefix("::") for line in listed)
        self.files = {name.lower(): name for name in names if _PLAIN_PATH.fullmatch(name)}
        """Each path as it is written, by its lower case. FAT ignores case."""

    def read(self, path: str) -> bytes:
        return self._mtools("mtype", f"::{path}")

    def _mtools(self, tool: str, *arguments: str) -> bytes:
        command = [program(tool, "mtools"), "-i", "/dev/stdin@@" + str(self._start), *arguments]
        # mtools objects to a filesystem whose size is no multiple of a track, and would read @@ in the file's name.
        environment = {**os.environ, "MTOOLS_SKIP_CHECK": "1"}
        with self._raw.open("rb") as image:
            try:
                return subprocess.run(
                    command, stdin=image, env=environment, capture_output=True, timeout=_MTOOLS_SECONDS, check=False
                ).stdout
            except subprocess.TimeoutExpired:
                return b""


def _uefi_loaders(esp: _Esp) -> Iterator[Loader]:
    """A distribution's own entry comes first. By the removable path, shim may make that entry and restart."""
    found = []
    for lower, path in sorted(esp.files.items()):
        if entry_list := _ENTRY_LIST.fullmatch(lower):
            # UTF-16, with or without a byte-order mark. The first field names a loader in the same folder.
            name = esp.read(path).decode("utf-16-le", errors="replace").removeprefix("\ufeff").partition(",")[0]
            if loader := esp.files.get(f"{PurePosixPath(lower).parent}/{name.lower()}"):
                found.append((loader, entry_list[1]))
    found += [(path, fit[1]) for lower, path in sorted(esp.files.items()) if (fit := _REMOVABLE.fullmatch(lower))]
    for path, suffix in found:
        architecture, chain = _ARCHITECTURES[suffix], _chain(esp, path, suffix)
        yield Loader(boot_mode="uefi", name=path, partition=esp.number, architecture=architecture, chain=chain)


def _chain(esp: _Esp, path: str, suffix: str) -> dict[str, dict[str, Any]]:
    """A file that is no UEFI program is left out. No firmware starts it, with Secure Boot or without."""
    chain: dict[str, dict[str, Any]] = {}
    with suppress(ValueError):
        chain[path] = dict(describe(esp.read(path)))
        grub = esp.files.get(f"{PurePosixPath(path.lower()).parent}/grub{suffix}.efi")
        if grub and "shim" in chain[path]["generations"]:
            chain[grub] = dict(describe(esp.read(grub)))
    return chain
