"""Installs a root filesystem: the agent lays out the disks, unpacks the image and configures the system itself."""

from collections.abc import Callable
from pathlib import Path

from drydock.agent import apt, boot_loader, firmware, image, system
from drydock.agent.block import multipath
from drydock.agent.checks.packages import check_image
from drydock.agent.installers import kexec
from drydock.agent.installers.interface import Job
from drydock.agent.link import Link
from drydock.agent.orders import InstallOrder
from drydock.agent.storage import Storage
from drydock.agent.target import Target

_ARCHIVE = Path("/tmp/image")
_ROOT = Path("/target")
_MIRROR_SECONDS = 600


class RootFilesystemInstaller:
    """Takes a tarball, a squashfs or an ext4 image of a Debian-family system."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def prepare(self) -> None:
        job = self._job
        job.progress("Fetching the image")
        image.fetch(job.link, job.order["image"], _ARCHIVE)
        job.progress("Checking the image and its packages")
        check_image(job.shell, job.order, _ARCHIVE, job.link)

    def write(self) -> None:
        order, shell, link, progress = self._job.order, self._job.shell, self._job.link, self._job.progress
        storage, target = Storage(shell, order), Target(shell, _ROOT)
        progress("Partitioning and formatting")
        storage.build()
        storage.mount(_ROOT)
        progress("Unpacking the image")
        image.unpack(shell, _ARCHIVE, order["image"]["format"], _ROOT)
        _ARCHIVE.unlink()
        progress("Configuring the system")
        target.lend_kernel_filesystems()
        target.write("/etc/fstab", storage.fstab())
        apt.configure(target, order)
        _add_packages(target, order, link, progress)
        multipath.configure(target, storage.shared_disks)
        system.configure(target, order, link)
        progress("Installing the boot loader")
        boot_loader.install(target, order, storage)
        if order.get("kexec"):
            kexec.load(target, link)
        shell.run("umount", "--recursive", _ROOT)


def _add_packages(target: Target, order: InstallOrder, link: Link, progress: Callable[[str], None]) -> None:
    missing, wants_firmware = apt.missing_packages(target, order), firmware.is_wanted(target)
    if not missing and not wants_firmware:
        return
    with apt.from_ramdisk(target):
        # The firmware goes first, so that a new kernel's initramfs is made only once.
        if wants_firmware:
            progress("Installing NIC firmware and CPU microcode")
            if warning := firmware.install(target, link.pause):
                link.warnings.append(warning)
        if missing:
            arguments = ["--no-install-recommends", *missing]
            progress(f"Fetching what the image lacks: {', '.join(missing)}")
            if warning := apt.download(target.run, link.pause, arguments, _MIRROR_SECONDS):
                link.warnings.append(warning)
            progress(f"Installing what the image lacks: {', '.join(missing)}")
            apt.install(target.run, arguments)
