"""The partition at a disk's end from which an image reads its configuration at the first boot."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drydock.agent.installers.raw_writer import write_and_check
from drydock.agent.orders import CONFIG_DRIVE_SIZE
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell


def make_filesystem(shell: Shell, label: str, files: Mapping[str, bytes], sector_size: int) -> bytes:
    """It is FAT, since ISO 9660 does not mount from a disk with 4,096-byte sectors."""
    with tempfile.TemporaryDirectory() as scratch:
        drive, tree = Path(scratch, "drive"), Path(scratch, "tree")
        for name, content in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(content)
        shell.run("mkfs.vfat", "-C", "-S", str(sector_size), "-n", label, drive, str(CONFIG_DRIVE_SIZE // 1024))
        try:
            shell.run("mcopy", "-s", "-i", drive, *sorted(tree.iterdir()), "::")
        except OrderError as error:
            size, most = sum(map(len, files.values())) >> 20, CONFIG_DRIVE_SIZE >> 20
            raise OrderError(f"cannot put {size} MiB of files on the config drive of {most} MiB: {error}") from error
        return drive.read_bytes()


def add(shell: Shell, device: Path, filesystem: bytes, start: int) -> int:
    """Give a disk that has just taken an image a partition with this content, and return the partition's number."""
    try:
        with device.open("r+b", buffering=0) as stream:
            write_and_check(stream.fileno(), filesystem, start)
    except OSError as error:
        raise OrderError(f"cannot write the config drive to {device}: {error.strerror or error}") from error
    before = table_of(shell, device)
    # The caller has the kernel read the table once, when it is complete.
    sfdisk = ("sfdisk", "--quiet", "--lock", "--no-reread", "--no-tell-kernel", "--wipe=never")
    if before["label"] == "gpt":
        # The image's backup table is where the image ends, and until it moves the rest of the disk cannot be used.
        shell.run(*sfdisk, "--relocate", "gpt-bak-std", device)
    sector = before["sectorsize"]
    kind = 'type=linux, name="config-drive"' if before["label"] == "gpt" else "type=e"
    entry = f"start={start // sector}, size={len(filesystem) // sector}, {kind}\n"
    shell.run(*sfdisk, "--wipe-partitions=never", "--append", device, stdin=entry)
    for partition in table_of(shell, device)["partitions"]:
        if (partition["start"] * sector, partition["size"] * sector) == (start, len(filesystem)):
            return int(partition["node"].removeprefix(os.fspath(device)).lstrip("p"))
    raise OrderError(f"the partition table of {device} does not show the config drive that was just added")


def table_of(shell: Shell, device: Path) -> dict[str, Any]:
    listing = shell.run("sfdisk", "--json", device)
    # A warning about the misplaced backup table may come first.
    table: dict[str, Any] = json.loads(listing[listing.index("{") :])["partitiontable"]
    return table
