"""Builds the agent's orders. Every choice is made here, so that a bad design fails before any disk is written."""

import base64
import re
from collections.abc import Sequence

from drydock.agent import orders as wire
from drydock.agent.block.sameness import is_one_volume
from drydock.design.layout.devices import is_one_disk
from drydock.design.layout.disks import (
    PlacedArray,
    PlacedFilesystem,
    PlacedGroup,
    PlacedPartition,
    choose_disks,
    erasable_disks,
    lay_out_disks,
)
from drydock.design.layout.networks import lay_out_network
from drydock.drivers.node.netboot.images import Image
from drydock.drivers.node.netboot.images.fit import check_suits_design, plan_whole_disk
from drydock.drivers.node.netboot.system_settings import PlatformSettings, system_settings
from drydock.objects.boot_actions import RenderedAssets, RenderedFile
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory
from drydock.objects.site import Node, Site

_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*(:[a-z0-9-]+)?(=[A-Za-z0-9.+:~*-]+)?")
# A whole disk may have dnf, whose names and versions also hold capitals and underscores.
_ANY_PACKAGE = re.compile(r"(?a)[A-Za-z0-9][\w+.-]*(:[a-z0-9-]+)?(=[\w.+:~*-]+)?")


def disks_to_write(node: Node, inventory: Inventory) -> tuple[Disk, ...]:
    return tuple(choose_disks(node, inventory).values())


def disks_to_erase(node: Node, inventory: Inventory) -> tuple[Disk, ...]:
    return tuple(erasable_disks(node, inventory))


def paths_to_erase(disks: Sequence[Disk], inventory: Inventory, is_checked: bool) -> tuple[Disk, ...]:
    """Two disks with one serial and WWN pass for one. Unless the agent would find that out, each name is erased."""
    doubted = (
        other
        for other in (() if is_checked else inventory.disks)
        for disk in disks
        if other not in disks and is_one_disk(disk, other) and not is_one_volume(vars(disk), vars(other))
    )
    return tuple(dict.fromkeys([*disks, *doubted]))


def check_storage(node: Node, inventory: Inventory, image: Image) -> None:
    plan_whole_disk(image, lay_out_disks(node, inventory), inventory.boot_mode)


def check_network(site: Site, node: Node, inventory: Inventory) -> None:
    lay_out_network(site, node, inventory)


def install_order(
    site: Site,
    node: Node,
    inventory: Inventory,
    image: Image,
    assets: RenderedAssets,
    platform: PlatformSettings,
    signals: wire.Signals,
    terms: wire.Terms,
    checks_network: bool = True,
) -> wire.InstallOrder:
    check_suits_design(image, node)
    layout = lay_out_disks(node, inventory)
    netplan = lay_out_network(site, node, inventory)
    if "bridges" in netplan["network"]:
        terms = {**terms, "version": max(terms["version"], wire.BRIDGES_VERSION)}
    served_sha256 = image.disk.sha256 if image.disk else image.sha256
    order: wire.InstallOrder = {
        **terms,
        "kind": "install",
        "hostname": node.name,
        "fqdn": node.fqdn,
        "boot_mode": inventory.boot_mode,
        "image": {"path": image.url_path, "sha256": served_sha256, "size": image.size, "format": image.format},
        "disks": [
            {**_identity(placed.disk), "boots": placed.boots, "partitions": list(map(_partition, placed.partitions))}
            for placed in layout.disks
        ],
        "raid_arrays": list(map(_array, layout.arrays)),
        "volume_groups": list(map(_group, layout.groups)),
        "filesystems": list(map(_filesystem, layout.filesystems)),
        "netplan": netplan,
        "check_network": checks_network,
        "kernel_arguments": _kernel_arguments(node),
        "files": list(map(_file, assets.files)),
        "units": list(map(_file, assets.units)),
        "packages": _packages(assets, _ANY_PACKAGE if image.disk else _PACKAGE),
        "signals": signals,
        **system_settings(site.region, platform),  # type: ignore[typeddict-item]
    }
    if whole_disk := plan_whole_disk(image, layout, inventory.boot_mode):
        order["whole_disk"], order["version"] = whole_disk, wire.IMAGES_VERSION
    return order


def erase_order(disks: Sequence[Disk], full: bool, terms: wire.Terms) -> wire.EraseOrder:
    return {**terms, "kind": "erase", "full": full, "purge": False, "disks": list(map(_identity, disks))}


def _identity(disk: Disk) -> wire.Disk:
    addresses = list(disk.bus_addresses)
    return wire.Disk(name=disk.name, size=disk.size, serial=disk.serial, wwn=disk.wwn, bus_addresses=addresses)


def _partition(p: PlacedPartition) -> wire.Partition:
    return wire.Partition(id=p.id, number=p.number, name=p.name, start=p.start, size=p.size, role=p.role, uuid=p.uuid)


def _array(array: PlacedArray) -> wire.RaidArray:
    return wire.RaidArray(
        id=array.id,
        name=array.name,
        level=array.level,
        members=list(array.members),
        data_offset=array.data_offset,
        member_size=array.member_size,
    )


def _group(group: PlacedGroup) -> wire.VolumeGroup:
    volumes = [wire.Volume(id=volume.id, name=volume.name, size=volume.size) for volume in group.volumes]
    return wire.VolumeGroup(name=group.name, members=list(group.members), volumes=volumes)


def _filesystem(fs: PlacedFilesystem) -> wire.Filesystem:
    return wire.Filesystem(
        device=fs.device, type=fs.type, mountpoint=fs.mountpoint, options=fs.options, uuid=fs.uuid, label=fs.label
    )


def _file(file: RenderedFile) -> wire.File:
    return {"path": file.path, "mode": file.mode, "base64": base64.b64encode(file.content).decode()}


def _kernel_arguments(node: Node) -> list[str]:
    for argument in node.kernel_arguments:
        if not argument.isprintable():
            raise DrydockError(f"the kernel parameter {argument!r} holds a control character")
    return node.kernel_arguments


def _packages(assets: RenderedAssets, form: re.Pattern[str]) -> list[str]:
    packages = [f"{name}={version}" if version else name for name, version in assets.packages.items()]
    for package in packages:
        # apt reads a trailing hyphen as "remove".
        if not form.fullmatch(package) or package.endswith("-"):
            raise DrydockError(f"{package!r} in a package list is not a package name and version")
    return packages
