"""Whether an image suits a node's design and its machine, and how a whole disk's image is then to be written."""

from drydock.agent import orders as wire
from drydock.design.layout.devices import describe
from drydock.design.layout.disks import DiskLayout
from drydock.design.layout.whole_disk import image_device, refuse_unhonoured
from drydock.drivers.node.netboot.images.disk_facts import DiskFacts
from drydock.drivers.node.netboot.images.store import Image
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootMode, Disk
from drydock.objects.site import Node
from drydock.objects.sizes import MIB

_MBR_SECTORS = 2**32


def check_suits_design(image: Image, node: Node) -> None:
    """Raise for what shows without the machine."""
    device = image_device(node)
    if image.disk is None:
        if device is not None:
            raise DrydockError(
                f"disk {device} has image: true, and the image {image.name} is a root filesystem, not a whole disk. "
                "Give the disk partitions, or name another image"
            )
        return
    if device is None:
        raise DrydockError(
            f"the image {image.name} is a whole disk, and brings its own partitions. "
            "Mark the disk that is to take it with image: true, and give that disk no partitions"
        )
    refuse_unhonoured(node)
    if image.disk.obstacle:
        raise DrydockError(f"the image {image.name} cannot be installed: {image.disk.obstacle}")
    if node.hardware.boot_mode:
        _check_boot_mode(image.name, image.disk, node.hardware.boot_mode)


def plan_whole_disk(image: Image, layout: DiskLayout, boot_mode: BootMode) -> wire.WholeDisk | None:
    """Return None for a root filesystem, and raise if a whole disk does not suit the machine."""
    facts, disk = image.disk, layout.image_disk
    if facts is None or disk is None:
        return None
    _check_boot_mode(image.name, facts, boot_mode)
    # An older ramdisk reports no sector size. The agent checks it again.
    if disk.sector_size not in (None, facts.sector_size):
        raise DrydockError(
            f"the image {image.name} is made for sectors of {facts.sector_size} bytes, and {describe(disk)} has "
            f"sectors of {disk.sector_size}. Use an image that is built for those, or another disk"
        )
    loader = facts.loader_for("uefi") if boot_mode == "uefi" else None
    return wire.WholeDisk(
        disk=[placed.disk for placed in layout.disks].index(disk),
        size=facts.size,
        sector_size=facts.sector_size,
        piece_size=facts.piece_size,
        pieces=list(facts.pieces),
        config_drive_start=_config_drive_start(image.name, facts, disk),
        loader={"partition": loader.partition or 1, "path": loader.name.replace("/", "\\")} if loader else None,
        loader_chain=list(loader.chain.items()) if loader else [],
    )


def _check_boot_mode(name: str, facts: DiskFacts, mode: BootMode) -> None:
    """An image with no known loader may still boot, and the first boot will tell."""
    if facts.boot_modes and mode not in facts.boot_modes:
        raise DrydockError(
            f"the image {name} has a boot loader only for {facts.boot_modes[0]}, and the machine's boot mode is "
            f"{mode}. Change the boot mode, or use another image"
        )


def _config_drive_start(name: str, facts: DiskFacts, disk: Disk) -> int:
    """It goes at the end, so that the image can grow its root over all that lies before it."""
    reach = min(disk.size, _MBR_SECTORS * facts.sector_size) if facts.table == "mbr" else disk.size
    # The last MiB is for the backup of the GPT.
    start = reach // MIB * MIB - MIB - wire.CONFIG_DRIVE_SIZE
    if start < facts.size:
        needed = -(-facts.size // MIB) + wire.CONFIG_DRIVE_SIZE // MIB + 1
        raise DrydockError(
            f"the image {name} does not fit: with its config drive it needs {needed} MiB, "
            f"and {describe(disk)} has {disk.size // MIB} MiB"
        )
    return start
