"""What a design may not ask of a node that takes a whole-disk image. Validation and the installer share these faults.

The image is written as its publisher made it, and no file in it is changed.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from drydock.design.layout.storage_limits import holders, mountpoint_of
from drydock.objects.documents import FieldPath
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import Partition
from drydock.objects.site import Node

_DEVICES = ("storage", "physical_devices")
_OTHER_USES = {"volume_group": "a volume_group", "raid_array": "a raid_array", "keep": "keep: true"}
# The image runs from these, or its first boot fills them before it mounts anything.
_FILLED = (
    *("/bin", "/boot/efi", "/etc/ssh", "/etc/systemd", "/lib", "/lib64", "/sbin"),
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/sbin", "/usr/share"),
    *("/var/lib/cloud", "/var/lib/drydock"),
)
# Each has drydock-signal in a place of its own. Ignition also makes the accounts, with their keys, before any mount.
_FILLED_BY_FORMAT = {"cloud-init": ("/usr/local/bin",), "ignition": ("/home", "/opt/bin")}

_Fault = tuple[FieldPath, str]


def image_device(node: Node) -> str | None:
    """Return the design's name for the disk that takes a whole-disk image, if the node has one."""
    return next((name for name, device in node.physical_devices.items() if device.image), None)


def whole_disk_faults(node: Node) -> Iterator[_Fault]:
    if (name := image_device(node)) is None:
        return
    yield from _storage_faults(node, name)
    if node.kernel_params:
        given, first = ", ".join(node.kernel_params), next(iter(node.kernel_params))
        yield (
            ("platform", "kernel_params"),
            f"a whole-disk image fixes its kernel parameters, so {given} cannot apply. Set them in the image or "
            f"through user data. A key such as '!{first}' removes an inherited one",
        )
    if node.kernel:
        yield ("platform", "kernel"), "a whole-disk image brings its own kernel. '!' removes an inherited choice"


def refuse_unhonoured(node: Node) -> None:
    for path, detail in whole_disk_faults(node):
        raise DrydockError(f"{'.'.join(map(str, path))}: {detail}")


def _storage_faults(node: Node, image_disk: str) -> Iterator[_Fault]:
    device = node.physical_devices[image_disk]
    if device.partitions:
        yield (
            (*_DEVICES, image_disk, "partitions"),
            "the disk has both partitions and image: true, and a whole-disk image brings its own. "
            f"A name such as '!{device.partitions[0].name}' removes an inherited partition",
        )
    for key, words in _OTHER_USES.items():
        if getattr(device, key):
            yield (*_DEVICES, image_disk, key), f"the disk has both {words} and image: true"
    for name, other in node.physical_devices.items():
        if name != image_disk and other.image:
            yield (*_DEVICES, name, "image"), f"only one disk can take the image, and {image_disk} does"
        elif name != image_disk and other.labels.get("bootdrive") == "true":
            yield (*_DEVICES, name, "labels"), f"it cannot be the bootdrive: the node boots the image on {image_disk}"
    for place, holder in holders(node):
        if place.field[:3] == (*_DEVICES, image_disk):
            continue
        if isinstance(holder, Partition) and holder.bootable:
            yield (*place.field, "bootable"), f"it gets no boot loader: the node boots the image on {image_disk}"
        if holder.filesystem and (mountpoint := mountpoint_of(holder.filesystem)) and _would_hide(node, mountpoint):
            yield (
                (*place.field, "filesystem", "mountpoint"),
                f"the whole-disk image on {image_disk} brings {mountpoint}, which an empty filesystem would hide",
            )


def _would_hide(node: Node, mountpoint: str) -> bool:
    filled = (*_FILLED, *_FILLED_BY_FORMAT.get(node.user_data_format, ()))
    return any(PurePosixPath(folder).is_relative_to(mountpoint) for folder in filled)
