"""A design's `raid`, held against controllers."""

from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from drydock.design.layout.raid import disks_of_volumes, operations
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.storage import Controller, Drive, Volume
from drydock.objects.hosts import HardwareProfile, PhysicalDevice
from drydock.objects.machines import Disk
from tests.support.site_documents import design_with

TB = 10**12
MIRROR = {"level": "1"}


def node(devices=(), **raid):
    devices = {name: PhysicalDevice.model_validate(device) for name, device in dict(devices).items()}
    return SimpleNamespace(hardware=HardwareProfile.model_validate({"raid": raid}), physical_devices=devices)


def controller(count, *volumes, **odd):
    """Drives d0, d1 and so on are alike, but for what `odd` says of them."""
    usual = {"size": TB, "media": "ssd", "protocol": "sas"}
    drives = [Drive(id=f"d{n}", serial=f"S{n}", **usual | odd.get(f"d{n}", {})) for n in range(count)]
    return [Controller(id="c", levels=("RAID0", "RAID1", "RAID5"), drives=drives, volumes=volumes)]


def volume(level, *numbers, **facts):
    return Volume(id=f"v{numbers[0]}", level=level, drives=[f"d{n}" for n in numbers], **facts)


def steps(wanted, storage):
    return [(one.kind, *(int(drive.id[1:]) for drive in one.drives)) for one in operations(wanted, storage)]


@pytest.mark.parametrize(
    ("storage", "expected"),
    [
        (controller(12), [("create", 0, 1)]),
        (controller(4, volume("RAID1", 2, 3, name="theirs")), []),
        (controller(3, volume("RAID1", 2, health="Warning")), []),
        (controller(4, volume("RAID1", 0, 1), d1={"size": None, "media": None}), []),
        (controller(4, volume("RAID0", 0, 1)), [("create", 2, 3)]),
        (controller(3, volume("RAID5", 0, 1, 2)), [("delete", 0, 1, 2), ("create", 0, 1)]),
        (controller(2, volume(None, 0, is_raw=True), d0={"is_pass_through": True}), [("convert", 0), ("create", 0, 1)]),
        (controller(5, d0={"is_spare": True}, d1={"is_foreign": True}, d2={"health": "Critical"}), [("create", 3, 4)]),
        (controller(4, d0={"size": TB // 2}, d1={"protocol": "sata"}), [("create", 2, 3)]),
    ],
    ids=["blank", "kept", "degraded", "dead drive", "free first", "in the way", "raw", "unfit", "alike"],
)
def test_what_a_mirror_of_ssds_takes(storage, expected):
    assert steps(node(os=MIRROR | {"drives": {"kind": "ssd"}}), storage) == expected


def test_a_loose_volume_does_not_take_what_a_strict_one_needs():
    wanted = node(any=MIRROR, small=MIRROR | {"drives": {"max_size": "600g"}})
    small = {"d0": {"size": TB // 2}, "d1": {"size": TB // 2}}
    assert steps(wanted, controller(4, **small)) == [("create", 0, 1), ("create", 2, 3)]
    assert steps(wanted, controller(4, volume("RAID1", 0, 1), volume("RAID1", 2, 3), **small)) == []


@pytest.mark.parametrize(
    ("storage", "devices", "message"),
    [
        ([Controller(id="c")], {}, "lists no RAID controller"),
        (controller(2, volume(None, 0, 1)), {}, r"d0 \(1000 GB, ssd, sas, in use\)"),
        (controller(2, Volume(id="v", level="RAID5")), {}, "no controller can make raid.os"),
        (controller(2, d0={"is_foreign": True}), {}, "import or clear it"),
        (controller(2), {"sdb": {"keep": True}}, "keeps the disk sdb"),
        (controller(2), {"a": {"keep": True, "match": {"serial": "S1"}}}, "no controller can make"),
        (
            controller(3, volume("RAID0", 0, 1, wwn="6A")),
            {"a": {"keep": True, "match": {"wwn": "0x6a"}}},
            "no controller",
        ),
        (controller(3, volume("RAID0", 0, 1)), {"a": {"keep": True, "match": {"volume": "os"}}}, "keeps the disk a"),
    ],
)
def test_nothing_is_planned_that_would_cost_what_must_stay(storage, devices, message):
    with pytest.raises(DrydockError, match=message):
        operations(node(devices, os=MIRROR), storage)


def test_a_volume_to_keep_is_made_if_nothing_else_could_be_it():
    wanted = node({"a": {"keep": True, "match": {"volume": "data"}}}, os=MIRROR, data={"level": "0"})
    assert steps(wanted, controller(4, volume("RAID1", 0, 1))) == [("create", 2, 3)]


KEEPS_DATA = {"a": {"keep": True, "match": {"volume": "data"}}}


@pytest.mark.parametrize(("name", "data"), [("Virtual Disk 0", MIRROR), ("data", {"level": "0"})])
def test_a_volume_that_may_be_the_one_to_keep_is_not_taken_for_another(name, data):
    with pytest.raises(DrydockError, match=f"keeps the volume data, and {name} could be that as well as raid.os"):
        operations(node(KEEPS_DATA, os=MIRROR, data=data), controller(4, volume("RAID1", 0, 1, name=name)))


@pytest.mark.parametrize(
    ("system", "names", "expected"),
    [
        (MIRROR, (None, None), {"sdy": "data"}),
        (MIRROR, ("data", None), {"sdx": "data", "sdy": "os"}),
        (MIRROR, (None, "os"), {"sdx": "data", "sdy": "os"}),
        (MIRROR | {"drives": {"kind": "ssd"}}, (None, None), {"sdx": "os", "sdy": "data"}),
    ],
)
def test_bays_alone_do_not_say_which_of_two_like_volumes_may_be_overwritten(system, names, expected):
    volumes = volume("RAID1", 0, 1, name=names[0], wwn="6x"), volume("RAID1", 2, 3, name=names[1], wwn="6y")
    storage = controller(4, *volumes, d2={"media": "hdd"}, d3={"media": "hdd"})
    disks = [Disk(name=f"sd{n}", size=TB, blank=False, wwn=f"0x6{n}") for n in "xy"]
    assert disks_of_volumes(node(KEEPS_DATA, os=system, data=MIRROR), storage, disks) == expected


def test_a_sick_volume_that_is_far_too_small_is_not_taken_for_a_degraded_one():
    wanted = node(data={"level": "5", "drives": {"count": 6}})
    assert steps(wanted, controller(6, volume("RAID5", 0, 1, 2, 3, 4, health="Warning"))) == []
    assert steps(wanted, controller(6, volume("RAID5", 0, 1, 2, health="Warning")))[0] == ("delete", 0, 1, 2)


def test_a_volume_is_found_by_its_wwn_or_by_a_size_of_its_own():
    wanted = node(a=MIRROR, b=MIRROR)
    disks = [
        Disk(name=f"sd{n}", size=size, blank=True, wwn=f"0x6{n}", serial=n)
        for n, size in zip("xyz", (7, 7, 9), strict=True)
    ]

    def found(first, second):
        return disks_of_volumes(
            wanted, controller(4, volume("RAID1", 0, 1, **first), volume("RAID1", 2, 3, **second)), disks
        )

    assert found({"size": 7, "wwn": "6Y"}, {"size": 9}) == {"sdy": "a", "sdz": "b"}
    assert found({"size": 7}, {"size": 8}) == {}
    assert found({"size": 9}, {"size": 9}) == {}


@pytest.mark.parametrize(
    ("raid", "message"),
    [
        ({"os": {"level": "7"}}, "must be one of 0, 1, 5"),
        ({"os": {"level": "raid5"}}, "needs a drives.count of 3"),
        ({"os": {"level": "1+0", "drives": {"count": 5}}}, "an even"),
        ({"os": MIRROR | {"drives": {"min_size": "50%"}}}, "plain size"),
        ({"a name that is far too long": MIRROR}, "up to 15"),
    ],
)
def test_a_bad_volume_is_refused(raid, message):
    with pytest.raises(ValidationError, match=message):
        node(**raid)


def test_a_disk_must_name_a_volume_that_is_declared():
    root = {"name": "root", "size": "30g", "bootable": True, "filesystem": {"mountpoint": "/"}}
    storage = {"physical_devices": {"boot": {"match": {"volume": "sytem"}, "partitions": [root]}}}
    design = design_with({"HardwareProfile/r720 raid": {"system": {"level": 1}}, "HostProfile/worker storage": storage})
    assert any("no volume 'sytem'" in error.message and "system" in error.message for error in design.errors)
