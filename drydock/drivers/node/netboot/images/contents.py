"""Looks inside a root image for an operating system, without mounting or extracting it."""

import re
import subprocess
import tarfile
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath

from drydock.drivers.node.netboot.images.programs import CannotLookError, program
from drydock.drivers.node.netboot.images.sources import is_compressed, unpack, unpacked
from drydock.objects.errors import DrydockError
from drydock.objects.wording import listed

# Any one will do, as a file or as a link. Both sides of a merged /usr are listed, so no link has to be followed.
_SIGNS = (
    *("etc/os-release", "usr/lib/os-release"),
    *("sbin/init", "usr/sbin/init", "lib/systemd/systemd", "usr/lib/systemd/systemd"),
    *("bin/sh", "usr/bin/sh"),
)
_FOLDERS_OF_SIGNS = {folder for sign in _SIGNS for folder in sign.split("/")[:-1]}
_DEEPEST_SIGN = max(sign.count("/") for sign in _SIGNS)
_NESTED_SIGNS = tuple(f"/{sign}" for sign in _SIGNS)
_DEBUGFS_ENTRY = re.compile(r"^/(?P<inode>\d+)/(?P<mode>\d+)/\d+/\d+/(?P<name>[^/]+)/", re.MULTILINE)
_ROOT_INODE = "2"
_NAMES_SHOWN = 5


def check_holds_system(path: Path, image_format: str) -> None:
    """Raise unless the image's top is the root of an operating system."""
    seen = []
    with closing(_LISTERS[image_format](path)) as listing:
        for entry in listing:
            name = str(PurePosixPath(entry.lstrip("/")))
            if name in _SIGNS:
                return
            seen.append(name)
    raise DrydockError(f"{path.name} holds no operating system at its top: {_cause(seen)}")


def holds_kernel(path: Path, image_format: str) -> bool:
    with closing(_LISTERS[image_format](path)) as listing:
        return any(str(PurePosixPath(entry.lstrip("/"))).startswith("boot/vmlinuz-") for entry in listing)


def _cause(names: list[str]) -> str:
    if "oci-layout" in names or ("manifest.json" in names and any(name.endswith(".tar") for name in names)):
        return "it holds a container image's layers, as `docker save` writes them. Use `docker export`"
    if roots := [name.removesuffix(sign) for name in names for sign in _NESTED_SIGNS if name.endswith(sign)]:
        return f"the root filesystem is in the folder {min(roots, key=len)!r}. Pack what is inside that folder"
    tops = sorted({name.partition("/")[0] for name in names} - {".", "lost+found"})
    if disks := [top for top in tops if top.endswith((".raw", ".img", ".qcow2"))]:
        return f"it holds the disk image {disks[0]!r}. Unpack the archive, and add that file"
    if not tops:
        return "it is empty"
    return f"it has no /etc/os-release, /sbin/init or /bin/sh, only {listed([*map(repr, tops)], _NAMES_SHOWN)}"


def _list_tar(path: Path) -> Generator[str, None, None]:
    try:
        with unpacked(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            yield from (member.name for member in archive)
    except tarfile.TarError as error:
        raise DrydockError(f"cannot read {path}: {error}") from error


def _list_squashfs(path: Path) -> Generator[str, None, None]:
    unsquashfs = program("unsquashfs", "squashfs-tools")
    with _uncompressed(path) as plain:
        listing = _output_of(unsquashfs, "-ls", "-dest", "top", plain)
    yield from (line.removeprefix("top/") for line in listing.splitlines() if line.startswith("top/"))


def _list_ext4(path: Path) -> Generator[str, None, None]:
    """Each folder takes a run of debugfs, so this lists only those where a sign may be, at the top or one below it."""
    debugfs = program("debugfs", "e2fsprogs")
    with _uncompressed(path) as plain:
        folders = [(PurePosixPath(), _ROOT_INODE)]
        for folder, inode in folders:
            # By inode, so that no name from the image becomes part of a command.
            for entry in _DEBUGFS_ENTRY.finditer(_output_of(debugfs, "-c", "-R", f"ls -p <{inode}>", plain)):
                if entry["name"] in (".", "..") or entry["inode"] == "0":
                    continue
                yield str(folder / entry["name"])
                may_lead_to_sign = entry["name"] in _FOLDERS_OF_SIGNS and len(folder.parts) <= _DEEPEST_SIGN
                if entry["mode"].startswith("04") and (may_lead_to_sign or not folder.parts):
                    folders.append((folder / entry["name"], entry["inode"]))


_LISTERS = {"tar": _list_tar, "squashfs": _list_squashfs, "ext4": _list_ext4}


def _output_of(tool: str, *arguments: str | Path) -> str:
    """A failure may only mean that the image has a feature which is newer than the program."""
    ran = subprocess.run([tool, *arguments], capture_output=True, encoding="utf-8", errors="replace", check=False)
    # debugfs exits with 0 whatever happens.
    if ran.returncode or not ran.stdout.strip():
        raise CannotLookError(f"{Path(tool).name} cannot read it: {' '.join(ran.stderr.split())!r}")
    return ran.stdout


@contextmanager
def _uncompressed(path: Path) -> Iterator[Path]:
    if not is_compressed(path):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            unpack(path, plain := Path(scratch, "plain"))
        except OSError as error:
            raise CannotLookError(f"cannot unpack it in {tempfile.gettempdir()}: {error.strerror}") from error
        yield plain
