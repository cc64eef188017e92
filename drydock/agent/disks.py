"""Finds the disks that an order names, and erases them."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from drydock.agent.hardware import SYS, is_blank, list_disks
from drydock.agent.orders import Disk
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_MIB = 2**20
_ZEROED_AT_ONCE = 64 * 2**30


def locate(wanted: Sequence[Disk], seen: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return each wanted disk's name in this boot, or raise unless every one is found beyond doubt."""
    names = []
    for disk in wanted:
        matches = [other for other in seen if all(other[key] == disk[key] for key in ("serial", "wwn", "size"))]
        if len(matches) > 1 or not (disk["serial"] or disk["wwn"]):
            # No serial or WWN tells the disk apart, so its name and bus address must be unchanged.
            matches = [other for other in matches if all(other[key] == disk[key] for key in ("name", "bus_addresses"))]
        if len(matches) != 1 or matches[0]["name"] in names:
            found = "; ".join(map(_describe, seen)) or "no disks"
            raise OrderError(f"cannot tell which disk is {_describe(disk)}. The machine now has: {found}")
        names.append(matches[0]["name"])
    return names


def confirm(shell: Shell, disk: Disk) -> str:
    """Look for `disk` afresh. Called just before it is written, since a disk may be pulled or added at any time."""
    return locate([disk], list_disks(shell))[0]


def partitions_of(name: str) -> dict[int, str]:
    numbers = (SYS / "block" / name).glob("*/partition")
    return {int(number.read_text()): f"/dev/{number.parent.name}" for number in numbers}


def erase(shell: Shell, name: str) -> None:
    """Remove the signatures in each partition and then the table, so that a new layout brings no old volume back."""
    device = f"/dev/{name}"
    shell.run("wipefs", "--all", *partitions_of(name).values(), device)
    _zero_both_ends(Path(device))
    shell.run("udevadm", "settle")
    shell.run("blockdev", "--rereadpt", device, check=False)
    if not is_blank(shell, name):
        raise OrderError(f"{device} still holds a signature after it was erased")


def overwrite(shell: Shell, name: str, size: int, progress: Callable[[str], None]) -> None:
    for offset in range(0, size, _ZEROED_AT_ONCE):
        progress(f"Overwriting {name}: {100 * offset // size}%")
        length = min(_ZEROED_AT_ONCE, size - offset)
        shell.run("blkdiscard", "--zeroout", f"--offset={offset}", f"--length={length}", f"/dev/{name}")
    shell.run("blockdev", "--flushbufs", f"/dev/{name}")


def _zero_both_ends(device: Path) -> None:
    """Boot code has no signature that wipefs knows, and firmware would go on trying to run it."""
    with device.open("r+b") as stream:
        stream.write(bytes(_MIB))
        stream.seek(-_MIB, os.SEEK_END)
        stream.write(bytes(_MIB))
        stream.flush()
        os.fsync(stream.fileno())


def _describe(disk: Mapping[str, Any]) -> str:
    return f"{disk['name']} ({disk['size']} bytes, serial {disk['serial'] or 'none'}, WWN {disk['wwn'] or 'none'})"
