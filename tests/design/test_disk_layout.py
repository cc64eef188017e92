import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.design.layout.disks import choose_disks, lay_out_disks
from drydock.objects.errors import DrydockError
from drydock.objects.sizes import GIB, MIB
from tests.support.hardware import GB, ROOT, disk, inventory, site_with

BOOTDISK = {"device_aliases": {"bootdisk": {"bus_type": "scsi", "address": "0:2.0.0"}}}


def node_with(devices, hardware=None, **storage):
    return site_with(hardware, storage={"physical_devices": devices, **storage})[1]


def partitions(*wanted, **machine):
    [placed] = lay_out_disks(node_with({"sda": {"partitions": list(wanted)}}), inventory(**machine)).disks
    return {partition.name: partition for partition in placed.partitions}


def test_an_alias_follows_its_bus_address_and_not_the_kernel_name():
    disks = [disk("sda", bus_addresses=["scsi@0:2.1.0"]), disk("sdb", bus_addresses=["scsi@0:2.0.0"])]
    node = node_with({"bootdisk": {"partitions": [ROOT]}}, BOOTDISK)
    assert choose_disks(node, inventory(disks)) == {"bootdisk": disks[1]}


def test_an_alias_that_matches_nothing_lists_the_disks_and_is_not_taken_for_a_name():
    node = node_with({"bootdisk": {"partitions": [ROOT]}}, BOOTDISK)
    with pytest.raises(DrydockError, match=r"no disk matches bootdisk \(scsi@0:2.0.0\).*serial S-bootdisk"):
        choose_disks(node, inventory([disk("bootdisk")]))


def test_two_names_for_one_disk_are_refused():
    node = node_with({"bootdisk": {"partitions": [ROOT]}, "sda": {"volume_group": "vg"}}, BOOTDISK)
    with pytest.raises(DrydockError, match="bootdisk and sda are the same disk"):
        choose_disks(node, inventory([disk(bus_addresses=["scsi@0:2.0.0"])]))


def test_decimal_binary_and_share_sizes():
    placed = partitions(ROOT, *({"name": n, "size": s} for n, s in (("a", "1GB"), ("b", "1GiB"), ("c", "10%"))))
    assert [placed[name].size // MIB for name in "abc"] == [954, 1024, 9536]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(size=st.integers(30 * GB, 20_000 * GB), share=st.integers(1, 25), mode=st.sampled_from(["bios", "uefi"]))
def test_partitions_are_aligned_and_fill_the_disk_up_to_the_second_gpt(size, share, mode):
    wanted = [ROOT, {"name": "share", "size": f"{share}%"}, {"name": "rest", "size": ">1g"}]
    placed = list(partitions(*wanted, disks=[disk(size=size)], boot_mode=mode).values())
    assert all(partition.start % MIB == partition.size % MIB == 0 for partition in placed)
    assert all(first.start + first.size == second.start for first, second in itertools.pairwise(placed))
    assert MIB <= size - placed[-1].start - placed[-1].size < 2 * MIB


@pytest.mark.parametrize(("mode", "role"), [("bios", "bios_boot"), ("uefi", "esp")])
def test_the_boot_disk_gets_a_loader_partition_that_leaves_the_numbering_alone(mode, role):
    assert {p.number: p.role for p in partitions(ROOT, boot_mode=mode).values()} == {128: role, 1: "linux"}


def test_an_esp_in_the_design_is_used():
    esp = {"name": "efi", "size": "1g", "filesystem": {"mountpoint": "/boot/efi", "fstype": "vfat"}}
    assert [partition.role for partition in partitions(esp, ROOT, boot_mode="uefi").values()] == ["esp", "linux"]


def test_root_on_a_volume_group_of_a_disk_and_a_partition():
    rest = {"name": "rest", "size": ">1g"}
    node = node_with(
        {"sda": {"volume_group": "vg"}, "sdb": {"partitions": [{"name": "pv", "size": "1GiB", "volume_group": "vg"}]}},
        volume_groups={"vg": {"logical_volumes": [{**ROOT, "size": "20GiB"}, rest]}},
    )
    layout = lay_out_disks(node, inventory([disk("sda", 30 * GIB), disk("sdb"), disk("sdc")]))
    assert [(placed.disk.name, placed.boots) for placed in layout.disks] == [("sda", True), ("sdb", True)]
    # Each physical volume loses an extent to LVM's header.
    assert [volume.size // MIB for volume in layout.groups[0].volumes] == [20480, 10236 + 1020]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"size": ">90g"}, "does not fit: >90g is 85831 MiB, and 76290 of 95367 MiB are left"),
        ({"size": "0%"}, "would be empty"),
        ({"size": "lots"}, "is not a size"),
        ({"size": None}, "has no size"),
        ({"name": 'a", start=1'}, "has the name"),
        ({"filesystem": {"mountpoint": "/"}}, "more than one filesystem is mounted at /"),
        ({"filesystem": {"mountpoint": "/a/../.."}}, "has the mountpoint"),
        ({"filesystem": {"mountpoint": "/a", "mount_options": "ro\n"}}, "has the mount_options"),
        ({"filesystem": {"fstype": "zfs"}}, "Choose one of"),
        ({"filesystem": {"fstype": "xfs", "fs_label": "thirteen-long"}}, "at most 12"),
        ({"filesystem": {"fs_uuid": "1234"}}, "must be a UUID"),
    ],
)
def test_what_would_fail_on_the_machine_fails_here(extra, cause):
    with pytest.raises(DrydockError, match=cause):
        partitions(ROOT, {"name": "data", "size": "1g", **extra})


def test_a_layout_needs_a_root():
    with pytest.raises(DrydockError, match="has the mountpoint /"):
        partitions({"name": "data", "size": "1g"})


def test_a_machine_in_the_wrong_boot_mode_is_not_installed():
    with pytest.raises(DrydockError, match="booted in bios mode"):
        lay_out_disks(site_with({"boot_mode": "uefi"})[1], inventory())


MIXED = [
    disk("sda", 4000 * GB, rotational=True, wwn="0x5000c500a1b2c3d4"),
    disk("sdb", 480 * GB),
    disk("nvme0n1", 1920 * GB),
]


@pytest.mark.parametrize(
    ("match", "name"),
    [
        ({"serial": "S-sdb"}, "sdb"),
        ({"wwn": "5000C500A1B2C3D4"}, "sda"),
        ({"kind": "hdd"}, "sda"),
        ({"kind": "nvme"}, "nvme0n1"),
        ({"kind": "ssd", "max_size": "480g"}, "sdb"),
        ({"min_size": "1t", "max_size": "2t"}, "nvme0n1"),
    ],
)
def test_a_disk_is_chosen_by_what_it_is(match, name):
    node = node_with({"sda": {"match": match, "partitions": [ROOT]}})
    assert choose_disks(node, inventory(MIXED))["sda"].name == name


@pytest.mark.parametrize(
    ("match", "cause"),
    [
        ({"kind": "ssd"}, r"2 disks match system \(kind ssd\).*sdb.*nvme0n1"),
        ({"serial": "other"}, "no disk matches system .*sda.*sdb.*nvme0n1"),
        ({"serial": ""}, "it needs a serial"),
        ({"min_size": "5%"}, "not a plain size"),
    ],
)
def test_a_match_never_falls_back_to_some_disk(match, cause):
    with pytest.raises(DrydockError, match=cause):
        choose_disks(node_with({"system": {"match": match, "partitions": [ROOT]}}), inventory(MIXED))


def test_a_kept_disk_is_not_written_under_any_name():
    node = node_with({"sdb": {"partitions": [ROOT]}, "data": {"match": {"serial": "D"}, "keep": True}})
    assert list(choose_disks(node, inventory([disk("sda", serial="D"), disk("sdb")]))) == ["sdb"]
    with pytest.raises(DrydockError, match="sdb and data are the same disk"):
        choose_disks(node, inventory([disk("sda"), disk("sdb", serial="D")]))


@pytest.mark.parametrize(("level", "disks_of_data"), [(0, 4), (1, 1), (5, 3), (6, 2), (10, 2)])
def test_root_on_lvm_on_an_array_boots_from_every_member(level, disks_of_data):
    names = ["sda", "sdb", "sdc", "sdd"]
    node = node_with(
        {name: {"raid_array": "md"} for name in names},
        raid_arrays={"md": {"level": level, "volume_group": "vg"}},
        volume_groups={"vg": {"logical_volumes": [{**ROOT, "size": ">1g"}]}},
    )
    layout = lay_out_disks(node, inventory([disk(name, 30 * GIB) for name in names], boot_mode="uefi"))
    assert [[partition.role for partition in placed.partitions] for placed in layout.disks] == [["esp", "raid"]] * 4
    assert layout.groups[0].volumes[0].size / (30 * GIB) == pytest.approx(disks_of_data, rel=0.01)
    assert [filesystem.mountpoint for filesystem in layout.filesystems] == ["/", "/boot/efi", None, None, None]


@pytest.mark.parametrize(
    ("devices", "array", "cause"),
    [
        ({"sda": {"raid_array": "md"}}, {"level": 1}, "RAID 1 needs 2 disks or partitions, and the array has 1"),
        ({"sda": {"raid_array": "md"}}, {"level": 2}, "the level must be one of 0, 1, 5, 6, 10"),
        ({"sda": {"raid_array": "typo"}}, {"level": 1}, "there is no RAID array 'typo'"),
        ({"sda": {"keep": True, "partitions": [ROOT]}}, {"level": 1}, "both partitions and keep: true"),
    ],
)
def test_contradictions_are_named(devices, array, cause):
    with pytest.raises(DrydockError, match=cause):
        lay_out_disks(node_with(devices, raid_arrays={"md": array}), inventory())


def test_only_uefi_boots_from_sectors_of_4096_bytes():
    disks = [disk(sector_size=4096)]
    assert "root" in partitions(ROOT, disks=disks, boot_mode="uefi")
    with pytest.raises(DrydockError, match=r"a BIOS cannot boot from sda .* sectors of 4096 bytes"):
        partitions(ROOT, disks=disks, boot_mode="bios")


def test_a_volume_group_cannot_mix_sector_sizes():
    members = {name: {"volume_group": "vg"} for name in ("sda", "sdb")}
    node = node_with(members, volume_groups={"vg": {"logical_volumes": [ROOT]}})
    with pytest.raises(DrydockError, match="sectors of 512 and of 4096 bytes"):
        lay_out_disks(node, inventory([disk("sda", sector_size=512), disk("sdb", sector_size=4096)]))
