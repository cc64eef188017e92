"""Boots the ramdisk from a BMC's virtual CD, for sites with no DHCP. A node's CD holds its address and no secret."""

import hashlib
import ipaddress
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from drydock.design.layout.networks import vlan_id
from drydock.drivers.node.netboot.boot_config import kernel_arguments
from drydock.drivers.node.netboot.files import replacing
from drydock.drivers.node.netboot.images import INITRD, KERNEL, ImageStore
from drydock.drivers.oob.interface import Oob, VirtualMedia, VirtualMediaCheck
from drydock.drivers.oob.settings import flag
from drydock.drivers.programs import run_program
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootMode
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
    def __init__(self, oob: Oob, images: ImageStore, service_url: str, extra_arguments: Sequence[str] = ()) -> None:
        self._oob = oob
        self._images = images
        self._service_url = service_url
        self._extra_arguments = extra_arguments

    def check(self, site: Site, node: Node) -> None:
        """Raise what `insert` would, while the machine still runs. Some drivers can be asked only by ejecting."""
        if uses_virtual_media(node):
            if missing := [package for path, package in _NEEDS.items() if not Path(path).exists()]:
                raise DrydockError(f"oob.virtual_media needs packages on the service's host: {' '.join(missing)}")
            uplink_arguments(site, node, self._service_url)
            if isinstance(self._oob, VirtualMediaCheck):
                self._oob.check_virtual_media(node.bmc)
            self.eject(node)

    def insert(self, site: Site, node: Node, lldp_seconds: int, mode: BootMode | None) -> None:
        arguments = kernel_arguments(self._service_url, node.boot_mac, lldp_seconds, self._extra_arguments)
        # `check` has removed any older one. This one was made by an earlier try, and the BMC may be reading it.
        if not (self._images.directory / _name(node)).exists():
            self._make_cd(_name(node), arguments + uplink_arguments(site, node, self._service_url))
        url = f"{self._service_url}/images/{_name(node)}"
        self._drive().boot_from_image(node.bmc, url, mode)

    def eject(self, node: Node) -> None:
        if uses_virtual_media(node):
            self._drive().eject_image(node.bmc)
            (self._images.directory / _name(node)).unlink(missing_ok=True)

    def _drive(self) -> VirtualMedia:
        if not isinstance(self._oob, VirtualMedia):
            raise DrydockError("the node's OOB driver has no virtual media")
        return self._oob

    def _make_cd(self, name: str, arguments: list[str]) -> None:
        """It boots under BIOS and UEFI alike."""
        with tempfile.TemporaryDirectory() as scratch:
            tree, iso = Path(scratch, "tree"), Path(scratch, "iso")
            (tree / "boot/grub").mkdir(parents=True)
            script = f"insmod all_video\nlinux /kernel {shlex.join(arguments)}\ninitrd /initrd\nboot\n"
            (tree / "boot/grub/grub.cfg").write_text(script)
            shutil.copyfile(self._images.directory / KERNEL, tree / "kernel")
            shutil.copyfile(self._images.directory / INITRD, tree / "initrd")
            command = ["grub-mkrescue", "--fonts=", "--locales=", "--themes=", f"--output={iso}", str(tree)]
            if (done := run_program(command, _BUILD_SECONDS)).returncode:
                raise DrydockError(f"grub-mkrescue failed: {done.stderr.strip()[-500:]}")
            with iso.open("rb") as made, replacing(self._images.directory / name) as served:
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
