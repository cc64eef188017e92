"""Finds the disks that an order names, and erases them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from drydock.agent.block import signatures
from drydock.agent.block.sameness import Report, Sameness, compare, is_marked
from drydock.agent.hardware import SYS, content_id, is_blank, list_disks
from drydock.agent.orders import Disk
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell


def survey(shell: Shell) -> list[dict[str, Any]]:
    """List the disks for the inventory. A standby path cannot be read, so it holds what the active one does."""
    seen = list_disks(shell)
    paths = [_readable_path(disk["name"], seen) for disk in seen]
    return [
        {**disk, "blank": is_blank(shell, path), "content_id": content_id(shell, path)}
        for disk, path in zip(seen, paths, strict=True)
    ]


def locate(wanted: Sequence[Disk], seen: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return each wanted disk's name in this boot, or raise unless every one is found beyond doubt."""
    names = []
    for disk in wanted:
        matches = [other for other in seen if all(other[key] == disk[key] for key in ("serial", "wwn", "size"))]
        if len(matches) > 1 or not is_marked(disk):
            # No serial or WWN tells it apart. The order has this boot's names, so they must be unchanged.
            matches = [other for other in matches if all(other[key] == disk[key] for key in ("name", "bus_addresses"))]
        if len(matches) != 1 or matches[0]["name"] in names:
            found = "; ".join(map(_describe, seen)) or "no disks"
            raise OrderError(f"cannot tell which disk is {_describe(disk)}. The machine now has: {found}")
        names.append(matches[0]["name"])
    return names


def confirm(shell: Shell, disk: Disk) -> str:
    """Look for `disk` afresh. Called just before it is written, since a disk may be pulled or added at any time."""
    seen = list_disks(shell)
    return _readable_path(locate([disk], seen)[0], seen)


def other_paths(shell: Shell, name: str) -> list[str]:
    """Return the other names of a disk that has just been given a new table.

    No other disk can show that table's random ID, so this holds whatever the serials and WWNs say.
    """
    seen = list_disks(shell)
    disk = _named(name, seen)
    others = [other for other in seen if other is not disk and other["size"] == disk["size"]]
    if not others or not (table := _table_id(shell, name)):
        return []
    return [
        other["name"]
        for other in others
        if _table_id(shell, other["name"]) == table
        or (compare(disk, other) is Sameness.SAME and not _is_readable(other["name"]))
    ]


def paths_of(shell: Shell, name: str) -> list[str]:
    """Return every name of the disk, as far as serials and WWNs tell."""
    return [name, *_paths_like(name, list_disks(shell))]


def partitions_of(name: str) -> dict[int, str]:
    numbers = (SYS / "block" / name).glob("*/partition")
    return {int(number.read_text()): f"/dev/{number.parent.name}" for number in numbers}


def erase(shell: Shell, name: str) -> None:
    device = f"/dev/{name}"
    shell.note(f"Zeroing the signatures on {device}, and in its partitions and volumes")
    signatures.erase(Path(device))
    shell.run("udevadm", "settle")
    # The kernel keeps a table for each path, and one that is stale would show the new volumes twice.
    seen = list_disks(shell)
    size = _named(name, seen)["size"]
    for disk in seen:
        if disk["name"] == name or (
            disk["size"] == size and partitions_of(disk["name"]) and is_blank(shell, disk["name"])
        ):
            shell.run("blockdev", "--rereadpt", f"/dev/{disk['name']}", check=False)
    # libblkid may know of a place that was not zeroed.
    shell.run("wipefs", "--all", device)
    shell.run("udevadm", "settle")
    if not is_blank(shell, name):
        raise OrderError(f"{device} still holds a signature after it was erased")


def check_every_path_is_blank(shell: Shell, erased: Sequence[Disk]) -> None:
    """An erase names each disk once. Two disks with the same serial and WWN pass for one, until one is erased."""
    seen = list_disks(shell)
    for name in locate(erased, seen):
        for other in _paths_like(name, seen):
            if _is_readable(other) and not is_blank(shell, other):
                raise OrderError(
                    f"{other} has the serial and WWN of {name} but still holds data, so it is another disk. "
                    "Run the task again to erase it"
                )


def _named(name: str, seen: Sequence[Report]) -> Report:
    for disk in seen:
        if disk["name"] == name:
            return disk
    raise OrderError(f"the disk {name} has gone")


def _paths_like(name: str, seen: Sequence[Report]) -> list[str]:
    disk = _named(name, seen)
    return [other["name"] for other in seen if other is not disk and compare(disk, other) is Sameness.SAME]


def _readable_path(name: str, seen: Sequence[Report]) -> str:
    others = _paths_like(name, seen)
    return next(filter(_is_readable, (name, *others)), name) if others else name


def _is_readable(name: str) -> bool:
    try:
        with Path("/dev", name).open("rb") as stream:
            return bool(stream.read(1))
    except OSError:
        return False


def _table_id(shell: Shell, name: str) -> str:
    return shell.run("blkid", "--probe", "--match-tag=PTUUID", "--output=value", f"/dev/{name}", check=False).strip()


def _describe(disk: Mapping[str, Any]) -> str:
    return f"{disk['name']} ({disk['size']} bytes, serial {disk['serial'] or 'none'}, WWN {disk['wwn'] or 'none'})"
