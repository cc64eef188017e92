"""What a node boots the ramdisk from, where iPXE will not do: a virtual CD of its own, or a script for signed GRUB.

A CD needs no DHCP. It holds the node's address and no secret.
"""

import hashlib
import ipaddress
import shlex
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from drydock.design.layout.networks import vlan_id
from drydock.drivers.node.netboot.boot_config import kernel_arguments
from drydock.drivers.node.netboot.files import replacing
from drydock.drivers.node.netboot.images import INITRD, KERNEL, ImageStore
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.secure_boot.cd import add_signed_loaders
from drydock.drivers.node.netboot.secure_boot.choice import SIGNED_PXE, choose_loaders, macs_of
from drydock.drivers.node.netboot.secure_boot.tftp import SignedPxe
from drydock.drivers.node.records import record_of
from drydock.drivers.oob.interface import Oob, VirtualMedia, VirtualMediaCheck
from drydock.drivers.oob.settings import flag
from drydock.drivers.programs import run_program
from drydock.drivers.steps import StepContext
from drydock.net.limits import seconds_left
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootDevice, BootMode, NodeRecord
from drydock.objects.site import Node, Site

_NEEDS = {
    "/usr/bin/grub-mkrescue": "grub-common",
    "/usr/lib/grub/i386-pc": "grub-pc-bin",
    "/usr/lib/grub/x86_64-efi": "grub-efi-amd64-bin",
    "/usr/bin/xorriso": "xorriso",
    "/usr/bin/mformat": "mtools",
}
_BUILD_SECONDS = 120


def uses_virtual_media(node: Node) -> bool:
    return flag(node.bmc, "virtual_media", False)


class Media:
    def __init__(self, oob: Oob, images: ImageStore, settings: Settings) -> None:
        self._oob = oob
        self._images = images
        self._settings = settings
        self._pxe = SignedPxe(settings.boot_dir, images.directory)

    def check(self, context: StepContext, record: NodeRecord) -> dict[str, Any]:
        """Raise what `insert` would, while the machine still runs, and return the progress that `insert` needs.

        Some drivers can be asked only by ejecting.
        """
        node = context.node
        progress = choose_loaders(context, self._oob, record, self._settings, by_cd=uses_virtual_media(node))
        if uses_virtual_media(node):
            if missing := [package for path, package in _NEEDS.items() if not Path(path).exists()]:
                raise DrydockError(f"oob.virtual_media needs packages on the service's host: {' '.join(missing)}")
            uplink_arguments(context.site, node, self._settings.url)
            if isinstance(self._oob, VirtualMediaCheck):
                self._oob.check_virtual_media(node.bmc)
            self.eject(node)
        return progress

    def insert(self, context: StepContext, lldp_seconds: int, mode: BootMode | None) -> None:
        """Make the node's next boot that of the ramdisk."""
        node, url, extra = context.node, self._settings.url, self._settings.kernel_arguments
        if not uses_virtual_media(node):
            if SIGNED_PXE.of(context):
                self._pxe.offer(
                    node.name, macs_of(record_of(context)), kernel_arguments(url, None, lldp_seconds, extra)
                )
            self._oob.set_boot_device(node.bmc, BootDevice.NETWORK, mode)
            return
        # `check` has removed any older one. This one was made by an earlier try, and the BMC may be reading it.
        if not (self._images.directory / _name(node)).exists():
            arguments = kernel_arguments(url, node.boot_mac, lldp_seconds, extra)
            make_cd(self._images, _name(node), arguments + uplink_arguments(context.site, node, url))
        self._drive().boot_from_image(node.bmc, f"{url}/images/{_name(node)}", mode)

    def withdraw_script(self, node: Node) -> None:
        self._pxe.withdraw(node.name)

    def eject(self, node: Node) -> None:
        self.withdraw_script(node)
        if uses_virtual_media(node):
            self._drive().eject_image(node.bmc)
            seconds_left()  # After a lost lease, the file may be one that another orchestrator has made.
            (self._images.directory / _name(node)).unlink(missing_ok=True)

    def _drive(self) -> VirtualMedia:
        if not isinstance(self._oob, VirtualMedia):
            raise DrydockError("the node's OOB driver has no virtual media")
        return self._oob


def make_cd(images: ImageStore, name: str, arguments: list[str]) -> None:
    """It boots under BIOS and UEFI alike."""
    with tempfile.TemporaryDirectory() as scratch:
        tree, iso = Path(scratch, "tree"), Path(scratch, "iso")
        (tree / "boot/grub").mkdir(parents=True)
        script = f"insmod all_video\nlinux /kernel {shlex.join(arguments)}\ninitrd /initrd\nboot\n"
        (tree / "boot/grub/grub.cfg").write_text(script)
        shutil.copyfile(images.directory / KERNEL, tree / "kernel")
        shutil.copyfile(images.directory / INITRD, tree / "initrd")
        command = ["grub-mkrescue", "--fonts=", "--locales=", "--themes=", f"--output={iso}", str(tree)]
        if images.has_signed_loaders():
            command += add_signed_loaders(tree, images.directory)
        if (done := run_program(command, _BUILD_SECONDS)).returncode:
            raise DrydockError(f"grub-mkrescue failed: {done.stderr.strip()[-500:]}")
        with iso.open("rb") as made, replacing(images.directory / name) as served:
            shutil.copyfileobj(made, served)


def uplink_arguments(site: Site, node: Node, service_url: str) -> list[str]:
    """Give the ramdisk the node's own address: on the service's network if it has one there, else on its primary."""
    links = {
        name: site.links[str(interface.device_link)]
        for interface in node.interfaces.values()
        if interface.device_link in site.links
        for name in interface.networks
        if name in site.networks and node.address_on(name)
    }
    subnets = {name: ipaddress.ip_network(site.networks[name].cidr, strict=False) for name in links}
    chosen = node.primary_network or ""
    with suppress(ValueError):
        service = ipaddress.ip_address(urlsplit(service_url).hostname or "")
        chosen = next((name for name, subnet in subnets.items() if service in subnet), chosen)
    entry = node.address_on(chosen)
    if entry is None or chosen not in links:
        raise DrydockError("virtual media needs the node to have an address on the service's or its primary network")
    network = site.networks[chosen]
    settings: dict[str, object] = {"vlan": vlan_id(site, chosen, links[chosen])}
    if entry.is_static:
        settings |= {
            "ip": f"{entry.address}/{subnets[chosen].prefixlen}",
            "gateway": next((route.gateway for route in network.routes if route.is_default), None),
            "dns": next(iter(network.dns.server_list), None),
        }
    return [f"drydock.{key}={value}" for key, value in settings.items() if value]


def _name(node: Node) -> str:
    # Some BMCs accept only a URL that ends in .iso.
    return f"media/{hashlib.sha256(node.name.encode()).hexdigest()}.iso"
