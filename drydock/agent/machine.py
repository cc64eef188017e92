"""The real machine, as a session sees it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from drydock.agent import apt, boot_loader, clock, disks, firmware, hardware, image, lldp, rescue, system
from drydock.agent.block import multipath, preflight
from drydock.agent.checks import components
from drydock.agent.checks.network import check_network
from drydock.agent.checks.packages import check_image
from drydock.agent.erase.procedure import Erasure
from drydock.agent.erase.real import drives_of
from drydock.agent.erase.topology import raid_controllers
from drydock.agent.link import Link
from drydock.agent.orders import EraseOrder, Evidence, InstallOrder, Order, level_of
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.storage import Storage
from drydock.agent.target import Target

_ARCHIVE = Path("/tmp/image")
_ROOT = Path("/target")
_MIRROR_SECONDS = 600


class RealMachine:
    """The machine that the ramdisk runs on, with its real disks and NICs."""

    def __init__(self, boot_mac: str, boot_ip: str, lldp_seconds: float) -> None:
        self._uplink = {"boot_mac": boot_mac, "boot_ip": boot_ip}
        self._lldp_seconds = lldp_seconds
        self._shell = Shell()

    def inventory(self) -> Mapping[str, Any]:
        shell = Shell()
        shell.run("udevadm", "settle", check=False)
        found = disks.survey(shell)
        nics = hardware.list_nics()
        heard = lldp.listen([nic["name"] for nic in nics], self._lldp_seconds)
        nics = [
            {**nic, "neighbour": heard.get(nic["name"]), "speed_mbps": components.link_speed(nic["name"])}
            for nic in nics
        ]
        health = components.health_of(shell, [disk["name"] for disk in found])
        found = [{**disk, "health": verdict} for disk, verdict in zip(found, health, strict=True)]
        parts = {"dimms": components.list_dimms(shell), "pci_devices": components.list_pci_devices(shell)}
        system = {**hardware.describe_system(), **hardware.bmc_port(shell)}
        return {**system, **parts, **self._uplink, "disks": found, "nics": nics}

    def install(self, order: InstallOrder, link: Link) -> str:
        shell, target = self._shell, Target(self._shell, _ROOT)
        with self._working(order, link) as progress:
            storage = Storage(shell, order)
            preflight.check(shell, order)
            if order.get("check_network"):
                progress("Checking the node's links and addresses")
                check_network(shell, order["netplan"], hardware.list_nics(), link)
            progress("Fetching the image")
            image.fetch(link, order["image"], _ARCHIVE)
            progress("Checking the image and its packages")
            check_image(shell, order, _ARCHIVE, link)
            if not clock.save(shell):
                link.warnings.append("the hardware clock could not be set, so each boot may start at a wrong time")
            link.begin_writing("Writing the disks")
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
            # The BMC cuts the power next, so everything must be on the disks by now.
            shell.run("umount", "--recursive", _ROOT)
            shell.run("sync")
        return shell.log

    def erase(self, order: EraseOrder, link: Link) -> str:
        shell = self._shell
        with self._working(order, link) as progress:
            erasure = Erasure(drives_of(shell, order["disks"]), progress)
            if erased := erasure.run(level_of(order), lambda: link.begin_writing("Erasing the disks")):
                unwritable = hardware.list_unwritable_disks(shell)
                link.result = Evidence(disks=erased, raid_controllers=raid_controllers(), unwritable=unwritable)
            disks.check_every_path_is_blank(shell, order["disks"])
        return shell.log

    def open_ssh(self, keys: list[str]) -> str:
        return f"{self._uplink['boot_ip']} {rescue.open_ssh(self._shell, keys)}"

    def rescue(self) -> str:
        rescue.await_repairs()
        return self._shell.log

    @contextmanager
    def _working(self, order: Order, link: Link) -> Iterator[Callable[[str], None]]:
        """Each report of progress also asks whether the task still wants this: if not, it raises DismissedError."""

        def progress(message: str) -> None:
            print(f"drydock: {message}")
            self._shell.note(message)
            link.report("progress", message)

        try:
            with link.sending_log(lambda: self._shell.log):
                yield progress
        except (OrderError, OSError) as error:
            print(f"drydock: {error}")
            if keys := order.get("rescue_keys"):
                with suppress(OrderError):
                    self.open_ssh(keys)
            raise OrderError(str(error), self._shell.log) from error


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
