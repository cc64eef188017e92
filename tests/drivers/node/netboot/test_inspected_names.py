import pytest

from drydock.drivers.node.netboot.disk_warnings import about_inspection
from drydock.drivers.node.netboot.orders import disks_to_erase, disks_to_write
from drydock.drivers.node.netboot.ownership import as_inspected, as_reinspected, refuse_reshuffled
from drydock.objects.errors import DrydockError
from tests.support.hardware import ROOT, disk, inventory, site_with

INSPECTED = [disk("sda", serial="SYSTEM"), disk("sdb", serial="DATA")]


def node():
    return site_with(storage={"physical_devices": {"sda": {"partitions": [ROOT]}, "sdb": {"keep": True}}})[1]


def test_swapped_kernel_names_change_neither_what_is_written_nor_what_is_kept():
    booted = inventory(as_inspected([disk("sda", serial="DATA"), disk("sdb", serial="SYSTEM")], INSPECTED))
    assert [found.serial for found in disks_to_write(node(), booted)] == ["SYSTEM"]
    assert [found.serial for found in disks_to_erase(node(), booted)] == ["SYSTEM"]


def test_a_replacement_in_the_same_place_takes_the_name():
    booted = inventory(as_inspected([disk("sda", serial="NEW"), disk("sdb", serial="DATA")], INSPECTED))
    assert [found.serial for found in disks_to_write(node(), booted)] == ["NEW"]


def test_when_the_system_disk_dies_the_data_disk_does_not_take_its_place():
    booted = inventory(as_inspected([disk("sda", serial="DATA")], INSPECTED))
    with pytest.raises(DrydockError, match="no disk matches sda"):
        disks_to_write(node(), booted)


def in_bay(name, bay, host=0, serial=None, **more):
    addresses = [f"scsi@{host}:0.0.0", f"path@pci-0000:00:17.0-ata-{bay}"]
    return disk(name, serial=serial, bus_addresses=addresses, model=f"bay {bay}", **more)


@pytest.mark.parametrize("serial", [None, "000000000000", "SHARED"])
def test_disks_that_no_serial_tells_apart_are_followed_by_their_place(serial):
    inspected = [in_bay("sda", 1, 0, serial), in_bay("sdb", 2, 1, serial)]
    booted = [in_bay("sda", 2, 0, serial), in_bay("sdb", 1, 7, serial)]
    named = as_inspected(booted, inspected)
    assert [(found.name, found.model) for found in named] == [("sdb", "bay 2"), ("sda", "bay 1")]
    assert as_inspected(booted, named) == named


def test_a_replacement_takes_the_name_of_its_bay_and_not_the_kernels():
    inspected = [in_bay("sda", 1, serial="SYSTEM"), in_bay("sdb", 2, serial="DATA")]
    booted = [in_bay("sda", 2, serial="DATA"), in_bay("sdb", 1, serial="NEW")]
    assert [found.serial for found in disks_to_write(node(), inventory(as_inspected(booted, inspected)))] == ["NEW"]


def test_a_stranger_in_another_bay_does_not_inherit_a_name():
    booted = [in_bay("sda", 5, serial="STRANGER")]
    named = as_inspected(booted, [in_bay("sda", 1, serial="SYSTEM")])
    assert [found.name for found in named] == ["sda-new"]
    assert as_inspected(booted, named) == named


def test_a_kept_disk_with_two_paths_is_followed():
    volume = {"serial": "LUN7", "wwn": "0x600a098038303053"}
    inspected = [disk("sda", serial="SYSTEM"), disk("sdb", **volume), disk("sdc", **volume)]
    booted = [disk("sda", **volume), disk("sdb", serial="SYSTEM"), disk("sdc", **volume)]
    assert [found.serial for found in disks_to_erase(node(), inventory(as_inspected(booted, inspected)))] == ["SYSTEM"]


def test_volumes_that_were_grown_keep_their_names():
    system, data = {"serial": "LUN1", "wwn": "0x600a01"}, {"serial": "LUN2", "wwn": "0x600a02"}
    booted = [disk("sda", 10**12, **data), disk("sdb", 10**12, **system)]
    named = as_inspected(booted, [disk("sda", **system), disk("sdb", **data)])
    assert [found.serial for found in disks_to_erase(node(), inventory(named))] == ["LUN1"]


def test_another_inspection_of_the_same_disks_does_not_move_a_keep():
    named = as_reinspected([disk("sda", serial="DATA"), disk("sdb", serial="SYSTEM")], INSPECTED)
    assert [found.serial for found in disks_to_write(node(), inventory(named))] == ["SYSTEM"]
    assert list(about_inspection(node(), named, INSPECTED)) == []


def test_an_inspection_of_disks_that_were_moved_takes_new_names_and_says_so():
    inspected = [in_bay("sda", 1, serial="SYSTEM"), in_bay("sdb", 2, serial="DATA")]
    booted = (in_bay("sda", 1, serial="DATA"), in_bay("sdb", 2, serial="SYSTEM"))
    assert as_reinspected(booted, inspected) == booted
    _, kept = about_inspection(node(), booted, inspected)
    assert "the design's sdb now means sdb (100 GB, serial SYSTEM)" in kept.text


def test_a_path_alias_works_once_the_ramdisk_is_new_enough_to_report_it():
    [found] = as_inspected([in_bay("sdb", 1, 4, "SYSTEM")], [disk(serial="SYSTEM", bus_addresses=["scsi@0:0.0.0"])])
    assert found.bus_addresses == ("scsi@0:0.0.0", "path@pci-0000:00:17.0-ata-1")


def test_nameless_disks_that_an_old_ramdisk_sees_reshuffled_are_not_guessed_at():
    def nameless(*hosts):
        named = zip(("sda", "sdb"), hosts, strict=True)
        return [disk(name, serial=None, blank=False, bus_addresses=[f"scsi@{host}:0.0.0"]) for name, host in named]

    refuse_reshuffled(node(), nameless(0, 1), nameless(0, 1))
    with pytest.raises(DrydockError, match=r"cannot tell which of sda .*, sdb .* is the design's sda"):
        refuse_reshuffled(node(), nameless(1, 0), nameless(0, 1))


def test_the_name_of_a_failed_path_to_a_kept_disk_does_not_pass_to_a_newcomer():
    volume = {"serial": "LUN7", "wwn": "0x600a098038303053"}
    booted = as_inspected(
        [disk("sda", **volume), disk("sdb", serial="NEW")], [disk(n, **volume) for n in ("sda", "sdb")]
    )
    with pytest.raises(DrydockError, match="no disk matches sdb"):
        disks_to_erase(node(), inventory(booted))


def test_an_order_names_each_disk_as_this_boot_does(open_site):
    site = open_site(1)
    site.succeed("prepare_nodes", "n1")
    machine = site.machines["n1"]
    system, data = machine.disks["sda"], machine.disks["sdb"]
    machine.disks = {
        "sda": data.model_copy(update={"name": "sda", "bus_addresses": ("scsi@4:2.1.0",)}),
        "sdb": system.model_copy(update={"name": "sdb", "bus_addresses": ("scsi@4:2.0.0",)}),
    }
    site.succeed("deploy_nodes", "n1")
    [boots] = [ordered for ordered in machine.orders[-1]["disks"] if ordered["boots"]]
    assert boots["serial"] == system.serial
    assert boots["name"] == "sdb"
    assert boots["bus_addresses"] == ["scsi@4:2.0.0"]
