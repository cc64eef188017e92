"""What an operator should know of a machine's disks, though it stops no task."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from drydock.agent.orders import ERASES_COPIES, KNOWS_PATHS
from drydock.design.layout.devices import each_once, find_disk, is_one_disk, may_be_one_disk, named_by_order
from drydock.design.layout.disks import kept_disks
from drydock.design.layout.whole_disk import image_device
from drydock.drivers.node.netboot.ownership import describe
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory
from drydock.objects.site import Node

_REBUILD = "Rebuild it with `drydock image build --only ramdisk`."


def about_names(node: Node, inventory: Inventory) -> Iterator[Say]:
    disks = each_once(inventory.disks)
    names = [name for name, prefix in named_by_order(node) if sum(one.name.startswith(prefix) for one in disks) > 1]
    if names:
        yield Say(
            f"Warning: the design knows {', '.join(names)} only by the kernel's name, and this machine has several "
            "disks that could get it, in an order that differs between boots and between identical servers. "
            "Use match, or a device alias with bus_type path."
        )


def about_inspection(node: Node, disks: Sequence[Disk], earlier: Sequence[Disk]) -> Iterator[Say]:
    """Name each entry of the design that has passed from a disk which is still there to another."""
    for name in node.physical_devices:
        with suppress(DrydockError):
            old, new = find_disk(node, name, earlier), find_disk(node, name, disks)
            same = [disk for disk in disks if (disk.serial, disk.wwn, disk.size) == (old.serial, old.wwn, old.size)]
            if same and new not in same:
                yield Say(
                    f"Warning: the design's {name} now means {describe([new])}. At the last inspection it meant what "
                    f"is now {describe(same[:1])}. Use match, or a device alias with bus_type path."
                )


def about_install(node: Node, inventory: Inventory, targets: Sequence[Disk], abilities: Collection[str]) -> list[Say]:
    said = list(about_names(node, inventory))
    shared = [disk for disk in targets if sum(is_one_disk(disk, other) for other in inventory.disks) > 1]
    if (name := image_device(node)) is not None and (disk := find_disk(node, name, inventory.disks)) in shared:
        said.append(
            Say(
                f"Warning: {describe([disk])} has several paths, and Drydock changes no file in a whole-disk image. "
                "Unless the image sets up multipath, it sees each partition twice."
            )
        )
    if shared and (node.volume_groups or node.raid_arrays) and KNOWS_PATHS not in abilities:
        said.append(
            Say(
                f"Warning: {describe(shared)} has several paths, and the ramdisk is too old to tell the new system's "
                f"LVM and RAID which to use. {_REBUILD}"
            )
        )
    return said


def about_erase(node: Node, inventory: Inventory, is_full: bool, abilities: Collection[str]) -> Iterator[Say]:
    named = [find_disk(node, name, inventory.disks) for name, device in node.physical_devices.items() if device.keep]
    if named:
        yield Say(f"Not erasing {describe(each_once(named))}: the design says to keep it.")
    for disk in kept_disks(node, inventory):
        if not any(is_one_disk(disk, kept) for kept in named):
            like = [kept for kept in named if may_be_one_disk(disk, kept)]
            yield Say(
                f"Warning: not erasing {describe([disk])} either. It has the size and an identifier of the kept "
                f"{describe(like)}, so it may be another path to that disk."
            )
    if not is_full and ERASES_COPIES not in abilities:
        yield Say(f"Warning: the ramdisk is too old to erase the copies that Ceph keeps of its label. {_REBUILD}")
