"""Where `drydock image add` gets a file, and how it tells what kind of image that is."""

import gzip
import lzma
import shutil
import subprocess
import zlib
from pathlib import Path

import requests

from drydock.net.http import root_cause, without_password
from drydock.objects.errors import DrydockError

_HEAD = 2048
_SIGNATURES = (("tar", 257, b"ustar"), ("squashfs", 0, b"hsqs"), ("ext4", 1080, b"\x53\xef"))
_WHOLE_DISKS = ((0, b"QFI\xfb"), (510, b"\x55\xaa"))


def download(url: str, destination: Path) -> None:
    try:
        with requests.get(url, stream=True, timeout=60) as response, destination.open("wb") as stream:
            if not response.ok:
                raise DrydockError(f"cannot fetch {without_password(url)}: HTTP {response.status_code}")
            stream.writelines(response.iter_content(2**20))
    except OSError as error:
        raise DrydockError(f"cannot fetch {without_password(url)}: {root_cause(error)}") from error


def format_of(path: Path) -> str:
    """Tell by content, so that a file that no node could unpack is refused now and not after a disk is erased."""
    try:
        head = _head(path)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise DrydockError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    for name, offset, signature in _SIGNATURES:
        if head.startswith(signature, offset):
            return name
    is_disk = any(head.startswith(signature, offset) for offset, signature in _WHOLE_DISKS)
    raise DrydockError(
        f"{path.name} is {'an image of a whole disk' if is_disk else 'of an unknown kind'}. Drydock lays out the disks "
        "itself, and takes a root filesystem as a tarball, a squashfs or an ext4 image"
    )


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        head = stream.read(_HEAD)
    if head.startswith(b"\x1f\x8b"):
        with gzip.open(path) as unzipped:
            return unzipped.read(_HEAD)
    if head.startswith(b"\xfd7zXZ"):
        with lzma.open(path) as unpacked:
            return unpacked.read(_HEAD)
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        if not shutil.which("zstd"):
            raise DrydockError(f"reading {path.name} needs zstd: apt-get install zstd")
        with subprocess.Popen(["zstd", "-dcq", "--", path], stdout=subprocess.PIPE) as zstd:
            return zstd.stdout.read(_HEAD) if zstd.stdout else b""
    return head
