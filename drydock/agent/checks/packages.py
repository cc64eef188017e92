"""Tries the image out in memory, so that what would fail the install is found while the old system is still there."""

import base64
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from drydock.agent import apt, boot_loader, image
from drydock.agent.link import Link
from drydock.agent.orders import InstallOrder
from drydock.agent.secure_boot import packaged
from drydock.agent.seed import root as seed
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.target import Target

_MIB = 2**20
# The ramdisk has no swap, and a tmpfs that is too large ends with the kernel killing the agent.
_FOR_PROGRAMS = 256 * _MIB
_FOR_PACKAGE_LISTS = 192 * _MIB
_BULK = (
    *("boot/initrd.img-*", "lib/firmware", "lib/modules", "usr/src", "var/lib/snapd"),
    *(f"usr/share/{name}" for name in ("doc", "locale", "man")),
)
_OF_RAMDISK = ("/dev/", "/proc/", "/run/", "/sys/", "/etc/resolv.conf")
_MIRROR_SECONDS = 180
# The mirror answered, and the installed system would get the same answer. 401, 403 and 407 may depend on who asks.
_FAULT_OF_REPOSITORY = re.compile(r"(?!.*\b40[137] ).*(not have a Release file|not signed|not valid yet|is expired)")
_UNCHECKED = "the image's packages were not checked before the disks were written"
_ADVICE = (
    "The ramdisk needs a route and a name server on its network, or the Region's proxy, "
    "or a mirror among the Region's repositories"
)


class _CannotTryError(Exception):
    """The image cannot be tried out on this machine, which says nothing against it."""


def check_image(shell: Shell, order: InstallOrder, archive: Path, link: Link) -> None:
    try:
        with _scratch_copy(shell, archive, order["image"]["format"]) as target:
            if not target.has("/lib/systemd/systemd"):
                raise OrderError("the image is not a root filesystem with systemd: it has no /lib/systemd/systemd")
            boot_loader.check(target, order)
            seed.check(target, order)
            if (missing := apt.missing_packages(target, order)) or order["packages"]:
                if shutil.disk_usage(target.root).free < _FOR_PACKAGE_LISTS:
                    raise _CannotTryError("the machine has too little memory for the package lists")
                target.lend_kernel_filesystems()
                check_packages(target, order, missing, link)
            if order.get("secure_boot"):
                packaged.unpack_missing(target)
                packaged.check(target)
    except _CannotTryError as error:
        link.warnings.append(f"{_UNCHECKED}: {error}")
    except OrderError as error:
        if "No space left on device" in str(error):
            link.warnings.append(f"{_UNCHECKED}: the machine has too little memory")
            return
        raise OrderError(f"{str(error).rstrip('.')}. No disk was written") from error


def check_packages(target: Target, order: InstallOrder, missing: list[str], link: Link) -> None:
    """Ask the image's own apt, set up as it will be, for the `missing` packages and for those of the first boot."""
    apt.configure(target, order)
    with apt.from_ramdisk(target):
        if missing:
            try:
                apt.check(target.run, link.pause, ["--no-install-recommends", *missing], _MIRROR_SECONDS)
            except OrderError as error:
                raise OrderError(f"the image lacks {', '.join(missing)}, and {_with_advice(error)}") from error
        if order["packages"]:
            _check_first_boot(target, order, link)


def _check_first_boot(target: Target, order: InstallOrder, link: Link) -> None:
    # A boot action's files may add a repository or its key.
    for file in order["files"]:
        if not file["path"].startswith(_OF_RAMDISK):
            target.write(file["path"], base64.b64decode(file["base64"]), file["mode"])
    try:
        apt.check(target.run, link.pause, order["packages"], seconds=0)
    except OrderError as error:
        if not isinstance(error, apt.MirrorError) or _FAULT_OF_REPOSITORY.match(str(error)):
            raise OrderError(f"the boot actions need packages, and {_with_advice(error)}") from error
        # The installed system has networks of its own, and may reach what the ramdisk cannot.
        link.warnings.append(f"the boot actions' packages could not be checked from the ramdisk's network: {error}")


def _with_advice(error: OrderError) -> str:
    cause = str(error).rstrip(".")
    if re.search("not valid yet|is expired", cause):
        return f"{cause}. The machine has taken its time from the service, so check the clock of the service's host"
    is_unreached = isinstance(error, apt.MirrorError) and not _FAULT_OF_REPOSITORY.match(cause)
    return f"{cause}. {_ADVICE}" if is_unreached else cause


@contextmanager
def _scratch_copy(shell: Shell, archive: Path, image_format: str) -> Iterator[Target]:
    """Yield a copy of the image that can be written to and is then thrown away."""
    scratch = archive.with_name("scratch")
    root, upper, work = (scratch / name for name in ("root", "upper", "work"))
    with ExitStack() as stack:
        tree = None if image_format == "tar" else stack.enter_context(image.mounted(shell, archive, image_format))
        scratch.mkdir()
        shell.run("mount", "-t", "tmpfs", "-o", f"size={max(_free_memory() - _FOR_PROGRAMS, _MIB)}", "tmpfs", scratch)
        stack.callback(shell.run, "umount", "--recursive", scratch, check=False)
        for folder in (root, upper, work):
            folder.mkdir()
        try:
            if tree:
                layers = f"lowerdir={tree},upperdir={upper},workdir={work}"
                shell.run("mount", "-t", "overlay", "-o", layers, "overlay", root)
            else:
                image.extract(shell, archive, root, _BULK)
        except OrderError as error:
            if shutil.disk_usage(scratch).free < _MIB:
                raise _CannotTryError("the machine has too little memory to unpack it") from error
            # A hard link may point to a file that was left out.
            if tree or "Cannot hard link" in str(error):
                raise _CannotTryError(error) from error
            raise
        yield Target(shell, root)


def _free_memory() -> int:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    return int(fields["MemAvailable"].split()[0]) * 1024
