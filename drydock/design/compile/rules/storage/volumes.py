"""A node's partitions and logical volumes, as the storage rules walk them."""

import posixpath
from collections.abc import Iterator

from drydock.objects.documents import FieldPath
from drydock.objects.hosts import LogicalVolume, Partition
from drydock.objects.site import Node
from drydock.objects.sizes import Size

Volume = Partition | LogicalVolume


def pools(node: Node) -> Iterator[tuple[FieldPath, tuple[Volume, ...]]]:
    """Yield each list of volumes that divide one disk or one volume group."""
    for name, device in node.physical_devices.items():
        yield ("storage", "physical_devices", name, "partitions"), device.partitions
    for name, group in node.volume_groups.items():
        yield ("storage", "volume_groups", name, "logical_volumes"), group.logical_volumes


def volumes(node: Node) -> Iterator[tuple[FieldPath, Volume]]:
    for field, members in pools(node):
        for volume in members:
            yield (*field, volume.name), volume
    for name, array in node.raid_arrays.items():
        # To the rules an array is a volume with no size of its own.
        yield ("storage", "raid_arrays", name), LogicalVolume(name=name, filesystem=array.filesystem)


def mountpoint(volume: Volume) -> str | None:
    """Return the directory in its normal form, or None for swap and for a volume that is not mounted."""
    path = volume.filesystem.mountpoint if volume.filesystem else None
    return posixpath.normpath("/" + path.lstrip("/")) if path and path.startswith("/") else None


def size_of(volume: Volume) -> Size | None:
    try:
        return Size.parse(volume.size or "")
    except ValueError:
        return None
