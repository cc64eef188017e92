"""Checks a qcow2 image and turns it into a raw one. The header is as QEMU's docs/interop/qcow2.txt describes it."""

import json
import re
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

from drydock.drivers.node.netboot.images.programs import program
from drydock.objects.errors import DrydockError

MAGIC = b"QFI\xfb"

_HEADER = struct.Struct(">4xIQ8xQI36xQ")
_MARKED_CORRUPT, _EXTERNAL_DATA_FILE = 1 << 1, 1 << 2
_ONLY_LEAKS = 3
_FLATTEN = "Where you trust it, `qemu-img convert -O raw` makes an image that stands alone"


def disk_size(head: bytes) -> int:
    """Return the size of the disk in the image, or raise if qemu-img must not be given the file.

    qemu-img would open any file that the header names, and copy that file of this host to the nodes.
    """
    if len(head) < _HEADER.size:
        raise DrydockError("it is truncated: it ends within its qcow2 header")
    version, backing_file, size, encryption, features = _HEADER.unpack_from(head)
    if version not in (2, 3):
        raise DrydockError(f"it is a qcow image of version {version}, and only qcow2's versions 2 and 3 are taken")
    if backing_file:
        raise DrydockError(f"it has a backing file, so it holds only a part of a disk. {_FLATTEN}")
    if encryption:
        raise DrydockError("it is encrypted, and Drydock takes no image that uses qcow2's encryption")
    # Version 2 has no feature bits, and other data in their place.
    if version == 3 and features & _EXTERNAL_DATA_FILE:
        raise DrydockError(f"it keeps its content in an external data file. {_FLATTEN}")
    if version == 3 and features & _MARKED_CORRUPT:
        raise DrydockError("QEMU has marked it as corrupt")
    return int(size)


def convert(image: Path, raw: Path, on_progress: Callable[[float], None]) -> None:
    """`image` must have passed `disk_size`. `on_progress` is given the share that is done."""
    qemu_img = program("qemu-img", "qemu-utils")
    # An absolute path cannot be taken for an option or for one of QEMU's protocols.
    source = ("-f", "qcow2", str(image.absolute()))
    _check_is_whole(qemu_img, source, image.stat().st_size)
    command = [qemu_img, "convert", "-p", "-O", "raw", *source, str(raw.absolute())]
    said = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as run:
        for line in run.stdout or ():
            if percent := re.fullmatch(r"\s*\(([\d.]+)/100%\)\s*", line):
                on_progress(float(percent[1]) / 100)
            else:
                said += line.split()
    if run.returncode:
        cause = "it is truncated or damaged" if "while reading" in " ".join(said) else "qemu-img cannot convert it"
        raise DrydockError(f"{cause}: {' '.join(said)}")


def _check_is_whole(qemu_img: str, source: tuple[str, ...], file_size: int) -> None:
    """QEMU reads zeros past the end of a file, so a conversion of one that was cut short can succeed."""
    checked = _run(qemu_img, "check", *source)
    if checked.returncode not in (0, _ONLY_LEAKS):
        raise DrydockError(f"it is truncated or damaged: qemu-img check says {_first_line(checked)!r}")
    # The check overlooks a file that ends within its last cluster.
    mapped = _run(qemu_img, "map", "--output=json", *source)
    if mapped.returncode:
        raise DrydockError(f"it is truncated or damaged: qemu-img map says {_first_line(mapped)!r}")
    extents = [one for one in json.loads(mapped.stdout) if one["data"] and "offset" in one]
    if (needed := max((one["offset"] + one["length"] for one in extents), default=0)) > file_size:
        raise DrydockError(f"it is truncated: it has {file_size} bytes, and its tables refer to {needed}")


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def _first_line(done: subprocess.CompletedProcess[str]) -> str:
    return (done.stderr + done.stdout).strip().partition("\n")[0]
