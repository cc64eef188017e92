"""Whatever could stop an order's storage from being built, and can be known before the first write."""

import itertools
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence

from drydock.agent import disks
from drydock.agent.block import filesystems
from drydock.agent.block.sameness import Report, Sameness, compare
from drydock.agent.hardware import list_disks
from drydock.agent.orders import InstallOrder, array_size
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell


def check(shell: Shell, order: InstallOrder) -> None:
    try:
        _check_tools(order)
        seen = list_disks(shell)
        by_name = {disk["name"]: disk for disk in seen}
        targets = [by_name[name] for name in disks.locate(order["disks"], seen)]
        for one, other in itertools.combinations(targets, 2):
            if compare(one, other) is Sameness.SAME:
                raise OrderError(f"{one['name']} and {other['name']} are two paths to the same disk")
        _check_group_names(shell, order, targets, seen)
        sizes = _sizes(order)
        for filesystem in order["filesystems"]:
            filesystems.try_out(shell, filesystem, sizes[filesystem["device"]])
    except OrderError as error:
        raise OrderError(f"{error}. No disk was written") from error


def _check_tools(order: InstallOrder) -> None:
    if missing := sorted({tool for tool in _tools(order) if not shutil.which(tool)}):
        raise OrderError(
            f"the ramdisk lacks {', '.join(missing)}: rebuild it with `drydock image build --only ramdisk`"
        )


def _tools(order: InstallOrder) -> Iterator[str]:
    yield from ("blkid", "blockdev", "mount", "sfdisk", "udevadm", "wipefs")
    yield from ["mcopy", "mkfs.vfat", "zstd"] if "whole_disk" in order else []
    yield from ["mdadm"] if order["raid_arrays"] else []
    yield from ["lvcreate", "pvs", "vgcreate"] if order["volume_groups"] else []
    yield from ("mkswap" if one["type"] == "swap" else f"mkfs.{one['type']}" for one in order["filesystems"])


def _check_group_names(shell: Shell, order: InstallOrder, targets: Sequence[Report], seen: Sequence[Report]) -> None:
    """Two volume groups of one name would leave the installed system unable to activate either."""
    wanted = {group["name"] for group in order["volume_groups"]}
    if not wanted:
        return
    names = [disk["name"] for disk in seen if any(compare(disk, one) is not Sameness.DIFFERENT for one in targets)]
    ours = {path for name in names for path in (f"/dev/{name}", *disks.partitions_of(name).values())}
    report = shell.run("pvs", "--readonly", "--reportformat=json", "--options=pv_name,vg_name")
    for volume in json.loads(report)["report"][0]["pv"]:
        if volume["vg_name"] in wanted and volume["pv_name"].startswith("/") and volume["pv_name"] not in ours:
            raise OrderError(
                f"{volume['pv_name']} is not part of this install but holds a volume group named "
                f"{volume['vg_name']}: erase that disk, or give the new group another name"
            )


def _sizes(order: InstallOrder) -> Mapping[str, int]:
    sizes = {partition["id"]: partition["size"] for disk in order["disks"] for partition in disk["partitions"]}
    for array in order["raid_arrays"]:
        sizes[array["id"]] = array_size(array["level"], len(array["members"]), array["member_size"])
    return sizes | {volume["id"]: volume["size"] for group in order["volume_groups"] for volume in group["volumes"]}
