"""Installs the image of a whole disk. No file in it is read or changed, so it may hold any operating system."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from drydock.agent import disks
from drydock.agent.installers import config_drive, twins, uefi_entries
from drydock.agent.installers.interface import Job
from drydock.agent.installers.pieces import Pieces
from drydock.agent.installers.raw_writer import write_image
from drydock.agent.secure_boot import policy
from drydock.agent.seed.drive import drive_files
from drydock.agent.session import OrderError
from drydock.agent.storage import Storage

# The spool is in memory, which the disk's write cache and zstd need too.
_LEFT_FREE = 256 * 2**20
_REPORT_SECONDS = 15.0


class WholeDiskInstaller:
    """Writes the image as it is, and adds a config drive. The image grows its own root up to that drive."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._plan = plan = job.order["whole_disk"]
        self._disk = job.order["disks"][plan["disk"]]
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts from `prepare` to the end of `write`.
        self._pieces = Pieces(job.link, job.order["image"], plan["piece_size"], plan["pieces"], self._spool)
        self._config_drive = b""

    def prepare(self) -> None:
        job, drive = self._job, self._job.order["config_drive"]
        try:
            self._check_sector_size()
            if job.order.get("secure_boot"):
                self._check_loaders()
            files = drive_files(drive, job.link.token)
            self._config_drive = config_drive.make_filesystem(
                job.shell, drive["label"], files, self._plan["sector_size"]
            )
            room = shutil.disk_usage(tempfile.gettempdir()).free - _LEFT_FREE
            self._pieces.check(room, self._reporter("Fetching and checking the image", job.order["image"]["size"]))
        except OrderError as error:
            raise OrderError(f"{error}. No disk was written") from error
        if not self._pieces.are_all_kept:
            job.shell.note("The image does not fit in memory, so the rest is fetched again while it is written")

    def write(self) -> None:
        job, shell, plan = self._job, self._job.shell, self._plan
        # The other disks go first: their new tables show if one is a second path to the image's disk.
        job.progress("Preparing the disks")
        storage = Storage(shell, job.order)
        storage.build()
        name = storage.clear(self._disk)
        device = Path("/dev", name)
        with self._spool:
            write_image(self._pieces, device, plan["size"], self._reporter("Writing the image", plan["size"]))
        job.progress("Adding the config drive")
        number = config_drive.add(shell, device, self._config_drive, plan["config_drive_start"])
        if job.order["boot_mode"] == "bios" and config_drive.table_of(shell, device)["label"] == "gpt":
            # Some BIOSes pass over a protective MBR with no active partition. sfdisk refuses to change a hybrid one.
            shell.run("sfdisk", "--quiet", "--lock", "--activate", device, "1", check=False)
        self._reread(name, number)
        job.link.warnings += twins.warnings_about(twins.list_filesystems(shell), disks.paths_of(shell, name))
        if job.order["boot_mode"] == "uefi":
            self._make_uefi_entry(device)

    def _check_loaders(self) -> None:
        if chain := self._plan["loader_chain"]:
            policy.read().check(dict(chain))
        else:
            self._job.link.warnings.append("the image has no known loader, so whether Secure Boot starts it is unknown")

    def _check_sector_size(self) -> None:
        """The service has judged by the inventory, and a namespace can be formatted anew at any time."""
        name = disks.confirm(self._job.shell, self._disk)
        found, wanted = int(self._job.shell.run("blockdev", "--getss", f"/dev/{name}")), self._plan["sector_size"]
        if found != wanted:
            raise OrderError(f"the image is made for sectors of {wanted} bytes, and {name} has sectors of {found}")

    def _reread(self, name: str, config_drive_number: int) -> None:
        shell, device = self._job.shell, f"/dev/{name}"
        shell.run("udevadm", "settle")
        # udev may be reading the table too. The lock keeps it off the disk meanwhile.
        shell.run("flock", device, "blockdev", "--rereadpt", device)
        shell.run("udevadm", "settle")
        if config_drive_number not in disks.partitions_of(name):
            raise OrderError(f"the kernel does not see the config drive on {device}")

    def _make_uefi_entry(self, device: Path) -> None:
        shell, loader = self._job.shell, self._plan["loader"]
        uefi_entries.remove_all(shell)
        if loader and not uefi_entries.add(shell, str(device), loader["partition"], loader["path"]):
            self._job.link.warnings.append(
                f"the firmware took no boot entry for {loader['path']}, so it must find the disk's loader by itself"
            )

    def _reporter(self, doing: str, total: int) -> Callable[[int], None]:
        """Each report renews the task's deadline, and ends the work if the task was cancelled."""
        self._job.progress(doing)
        due = time.monotonic() + _REPORT_SECONDS

        def report(done: int) -> None:
            nonlocal due
            if time.monotonic() > due:
                self._job.progress(f"{doing}: {100 * done // total}%")
                due = time.monotonic() + _REPORT_SECONDS

        return report
