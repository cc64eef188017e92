"""One disk under several names, and several disks under one serial. The reports are those of an old ramdisk."""

import pytest

from drydock.design.clusters.member_config import data_devices
from drydock.drivers.node.netboot import disk_warnings
from drydock.drivers.node.netboot.orders import disks_to_erase, disks_to_write, paths_to_erase
from drydock.drivers.node.netboot.ownership import foreign_disks
from drydock.objects.cluster_documents import DataDisks
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord, NodeState
from tests.support.hardware import ROOT, disk, inventory, site_with

SYSTEM, KEEP, MEMBER = {"partitions": [ROOT]}, {"keep": True}, {"raid_array": "md"}
LOCAL = disk("sda", bus_addresses=["scsi@0:2.0.0"])


def paths(wwn="0x600a098038303053", places=("1:0.0.1", "2:0.0.1"), **more):
    named = zip(("sdb", "sdc"), places, strict=True)
    return [disk(name, serial="LUN7", wwn=wwn, bus_addresses=[f"scsi@{place}"], **more) for name, place in named]


def node(**devices):
    arrays = {"md": {"level": 1, "filesystem": {"mountpoint": "/"}}} if MEMBER in devices.values() else {}
    return site_with(storage={"physical_devices": devices, "raid_arrays": arrays})[1]


def names(disks):
    return [one.name for one in disks]


def record(present, owned):
    known = {"inventory": inventory(present), "owned_disks": owned}
    return NodeRecord(name="n1", state=NodeState.DEPLOYED, identity=Identity(), bmc=None, **known)


@pytest.mark.parametrize("wwn", ["0x600a098038303053", None])
def test_a_kept_disk_is_kept_under_every_name(wwn):
    machine = inventory([LOCAL, *paths(wwn)])
    assert names(disks_to_erase(node(sda=SYSTEM, sdc=KEEP), machine)) == ["sda"]
    with pytest.raises(DrydockError, match=r"sdb and sdc .* the same disk"):
        disks_to_write(node(sdb=SYSTEM, sdc=KEEP), machine)


def test_a_disk_that_is_spared_out_of_doubt_is_named():
    kept, doubted = disk_warnings.about_erase(node(sdc=KEEP), inventory(paths(wwn=None)), True, ())
    assert kept.text.startswith("Not erasing sdc")
    assert doubted.text.startswith("Warning: not erasing sdb")


def test_a_kept_disk_with_no_serial_is_known_on_its_other_path_by_its_table():
    nameless = [one.model_copy(update={"serial": None}) for one in paths(None, blank=False, content_id="TABLE")]
    assert names(disks_to_erase(node(sda=SYSTEM, sdc=KEEP), inventory([LOCAL, *nameless]))) == ["sda"]


def test_a_system_that_would_be_spared_out_of_doubt_fails_the_erase_unless_its_table_tells():
    design, volumes = node(sdb=SYSTEM, sdc=KEEP), paths(None, ("0:2.0.0", "0:2.1.0"), blank=False)
    with pytest.raises(DrydockError, match="sdb cannot be erased"):
        disks_to_erase(design, inventory([LOCAL, *volumes]))
    told = [one.model_copy(update={"content_id": one.name}) for one in volumes]
    assert names(disks_to_erase(design, inventory([LOCAL, *told]))) == ["sda", "sdb"]


@pytest.mark.parametrize(
    ("wwn", "is_checked", "erased"),
    [
        ("0x5002538e1234abcd", False, ["sdb", "sdc"]),
        ("0x5002538e1234abcd", True, ["sdb"]),
        ("0x600a0980", False, ["sdb"]),
    ],
)
def test_disks_that_pass_for_one_are_each_erased_unless_the_agent_would_notice(wwn, is_checked, erased):
    machine = inventory(paths(wwn, blank=False))
    assert names(paths_to_erase(disks_to_erase(node(sdb=SYSTEM), machine), machine, is_checked)) == erased


def test_a_full_erase_reaches_both_disks_that_share_a_serial_and_a_wwn(open_site):
    site = open_site(1)
    machine, marks = site.machines["n1"], {"serial": "CLONE", "wwn": "0x5002538e1234abcd", "size": 10**12}
    machine.disks = {bay: one.model_copy(update=marks) for bay, one in machine.disks.items()}
    site.succeed("prepare_nodes", "n1")
    site.succeed("destroy_nodes", "n1", full_erase=True)
    assert [one["name"] for one in machine.orders[-1]["disks"]] == ["sda", "sdb"]


def test_both_paths_may_be_kept_by_name():
    assert names(disks_to_write(node(sda=SYSTEM, sdb=KEEP, sdc=KEEP), inventory([LOCAL, *paths()]))) == ["sda"]


def test_a_disk_is_erased_once_and_in_doubt_under_each_name():
    assert names(disks_to_erase(node(sda=SYSTEM), inventory([LOCAL, *paths()]))) == ["sda", "sdb"]
    assert names(disks_to_erase(node(sda=SYSTEM), inventory([LOCAL, *paths(wwn=None)]))) == ["sda", "sdb", "sdc"]


@pytest.mark.parametrize("wwn", ["0x600a098038303053", None])
def test_a_disk_is_not_mirrored_with_itself(wwn):
    with pytest.raises(DrydockError, match="the same disk"):
        disks_to_write(node(sdb=MEMBER, sdc=MEMBER), inventory(paths(wwn)))


def test_volumes_with_their_controllers_serial_can_be_mirrored():
    volumes = inventory(paths(wwn=None, places=("0:2.0.0", "0:2.1.0")))
    assert names(disks_to_write(node(sdb=MEMBER, sdc=MEMBER), volumes)) == ["sdb", "sdc"]


def test_a_match_finds_a_disk_with_two_paths_but_does_not_guess():
    design = node(root={"match": {"serial": "LUN7"}, **SYSTEM})
    assert names(disks_to_write(design, inventory([LOCAL, *paths()]))) == ["sdb"]
    with pytest.raises(DrydockError, match=r"2 disks match .* may be paths to one disk"):
        disks_to_write(design, inventory(paths(wwn=None)))


def test_a_second_path_is_no_spare_disk_for_a_cluster():
    with pytest.raises(DrydockError, match="spare disks are: none"):
        data_devices(node(sdb=SYSTEM), DataDisks(count=1), inventory(paths()))
    with pytest.raises(DrydockError, match="needs 2 data disk"):
        data_devices(node(sda=SYSTEM), DataDisks(count=2), inventory([LOCAL, *paths()]))


def test_what_was_written_through_one_path_is_owned_through_the_other():
    present = paths(blank=False)
    assert foreign_disks(present, record(present, owned=present[:1])) == []


def test_a_shared_serial_does_not_make_a_neighbours_data_ours():
    before = paths(wwn=None, places=("0:2.0.0", "0:2.1.0"), blank=False)
    present = paths(wwn=None, places=("6:2.1.0", "6:2.0.0"), blank=False)
    assert names(foreign_disks(present, record(present, owned=before[:1]))) == ["sdb"]


def test_a_bare_name_draws_a_warning_only_among_several_disks():
    [warning] = disk_warnings.about_names(node(sdb=SYSTEM), inventory([LOCAL, *paths()]))
    assert "knows sdb only by the kernel's name" in warning.text
    assert list(disk_warnings.about_names(node(sdb=SYSTEM), inventory(paths()))) == []


def test_an_old_ramdisk_is_said_to_leave_things_out():
    [erase] = disk_warnings.about_erase(node(sda=SYSTEM), inventory(), False, ())
    assert "too old to erase the copies" in erase.text
    *_, install = disk_warnings.about_install(
        node(sda=MEMBER, sdb=MEMBER), inventory([LOCAL, *paths()]), paths()[:1], ()
    )
    assert "has several paths, and the ramdisk is too old" in install.text
