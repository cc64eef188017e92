"""The orders that the agent carries out. Every choice is made here, where a fault costs nothing."""

import base64
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from drydock.design.layout.disks import choose_disks, kept_disks, lay_out_disks
from drydock.design.layout.networks import lay_out_network
from drydock.drivers.node.netboot.images import Image
from drydock.drivers.node.netboot.system_settings import PlatformSettings, system_settings
from drydock.objects.boot_actions import RenderedAssets, RenderedFile
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory
from drydock.objects.site import Node, Site

__all__ = [
    "PlatformSettings",
    "check_network",
    "check_storage",
    "disks_to_erase",
    "disks_to_write",
    "erase_order",
    "install_order",
]

_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*(:[a-z0-9-]+)?(=[A-Za-z0-9.+:~*-]+)?")


def disks_to_write(node: Node, inventory: Inventory) -> tuple[Disk, ...]:
    return tuple(choose_disks(node, inventory).values())


def disks_to_erase(node: Node, inventory: Inventory) -> tuple[Disk, ...]:
    kept = kept_disks(node, inventory)
    return tuple(disk for disk in inventory.disks if disk not in kept)


def check_storage(node: Node, inventory: Inventory) -> None:
    lay_out_disks(node, inventory)


def check_network(site: Site, node: Node, inventory: Inventory) -> None:
    lay_out_network(site, node, inventory)


def install_order(
    site: Site, node: Node, inventory: Inventory, image: Image, assets: RenderedAssets, platform: PlatformSettings
) -> dict[str, Any]:
    layout = lay_out_disks(node, inventory)
    return {
        "kind": "install",
        "hostname": node.name,
        "fqdn": node.fqdn,
        "boot_mode": inventory.boot_mode,
        "image": {"path": image.url_path, "sha256": image.sha256, "size": image.size, "format": image.format},
        "disks": [
            {**_identity(placed.disk), "boots": placed.boots, "partitions": list(map(asdict, placed.partitions))}
            for placed in layout.disks
        ],
        "raid_arrays": [{**asdict(array), "members": list(array.members)} for array in layout.arrays],
        "volume_groups": [
            {"name": group.name, "members": list(group.members), "volumes": list(map(asdict, group.volumes))}
            for group in layout.groups
        ],
        "filesystems": list(map(asdict, layout.filesystems)),
        "netplan": lay_out_network(site, node, inventory),
        "kernel_arguments": _kernel_arguments(node),
        "files": list(map(_file, assets.files)),
        "units": list(map(_file, assets.units)),
        "packages": _packages(assets),
        **system_settings(site.region, platform),
    }


def erase_order(disks: Sequence[Disk], full: bool = False) -> dict[str, Any]:
    """A quick erase removes partition tables and signatures. A full one also overwrites every byte."""
    return {"kind": "erase", "full": full, "disks": list(map(_identity, disks))}


def _identity(disk: Disk) -> dict[str, Any]:
    return disk.model_dump(mode="json", include={"name", "size", "serial", "wwn", "bus_addresses"})


def _file(file: RenderedFile) -> dict[str, Any]:
    return {"path": file.path, "mode": file.mode, "base64": base64.b64encode(file.content).decode()}


def _kernel_arguments(node: Node) -> list[str]:
    for argument in node.kernel_arguments:
        if not argument.isprintable():
            raise DrydockError(f"the kernel parameter {argument!r} holds a control character")
    return node.kernel_arguments


def _packages(assets: RenderedAssets) -> list[str]:
    packages = [f"{name}={version}" if version else name for name, version in assets.packages.items()]
    for package in packages:
        # apt reads a trailing hyphen as "remove".
        if not _PACKAGE.fullmatch(package) or package.endswith("-"):
            raise DrydockError(f"{package!r} in a package list is not a package name and version")
    return packages
