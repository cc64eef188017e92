"""The real machine, as a session sees it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from drydock.agent import clock, disks, hardware, lldp, rescue
from drydock.agent.block import preflight
from drydock.agent.checks import components
from drydock.agent.checks.network import check_network
from drydock.agent.erase.procedure import Erasure
from drydock.agent.erase.real import drives_of
from drydock.agent.erase.topology import raid_controllers
from drydock.agent.installers import kexec
from drydock.agent.installers.interface import Installer, Job
from drydock.agent.installers.root_filesystem import RootFilesystemInstaller
from drydock.agent.installers.whole_disk import WholeDiskInstaller
from drydock.agent.link import Link
from drydock.agent.orders import EraseOrder, Evidence, InstallOrder, Order, level_of
from drydock.agent.secure_boot import policy
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell


class RealMachine:
    """The machine that the ramdisk runs on, with its real disks and NICs."""

    def __init__(self, boot_mac: str, boot_ip: str, lldp_seconds: float) -> None:
        self._uplink = {"boot_mac": boot_mac, "boot_ip": boot_ip}
        self._listener = lldp.Listener([nic["name"] for nic in hardware.list_nics()], lldp_seconds)
        self._shell = Shell()

    def inventory(self) -> Mapping[str, Any]:
        shell = Shell()
        shell.run("udevadm", "settle", check=False)
        found = disks.survey(shell)
        health = components.health_of(shell, [disk["name"] for disk in found])
        found = [{**disk, "health": verdict} for disk, verdict in zip(found, health, strict=True)]
        parts = {"dimms": components.list_dimms(shell), "pci_devices": components.list_pci_devices(shell)}
        system = {**hardware.describe_system(), **hardware.bmc_port(shell)}
        return {**system, **parts, **self._uplink, "disks": found, "nics": self._nics()}

    def is_listening(self) -> bool:
        return not self._listener.has_ended.is_set()

    def await_nics(self) -> Sequence[Mapping[str, Any]]:
        self._listener.has_ended.wait()
        return self._nics()

    def _nics(self) -> list[dict[str, Any]]:
        heard = self._listener.heard
        return [
            {**nic, "neighbour": heard.get(nic["name"]), "speed_mbps": components.link_speed(nic["name"])}
            for nic in hardware.list_nics()
        ]

    def install(self, order: InstallOrder, link: Link) -> str:
        shell = self._shell
        with self._working(order, link) as progress:
            # Not every BMC can tell the service.
            order["secure_boot"] = order.get("secure_boot") or policy.is_enforced()
            installer = _installer_for(Job(order, shell, link, progress))
            preflight.check(shell, order)
            if order.get("check_network"):
                progress("Checking the node's links and addresses")
                check_network(shell, order["netplan"], hardware.list_nics(), link)
            installer.prepare()
            if not clock.save(shell):
                link.warnings.append("the hardware clock could not be set, so each boot may start at a wrong time")
            link.begin_writing("Writing the disks")
            installer.write()
            # The BMC cuts the power next, so everything must be on the disks by now.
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

    def jump(self) -> None:
        print("drydock: starting the new system with kexec")
        kexec.jump(self._shell)

    def power_off(self) -> None:
        self._shell.run("busybox", "poweroff", "-f", check=False)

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


def _installer_for(job: Job) -> Installer:
    return WholeDiskInstaller(job) if "whole_disk" in job.order else RootFilesystemInstaller(job)
