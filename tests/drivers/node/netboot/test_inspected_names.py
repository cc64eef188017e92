import pytest

from drydock.drivers.node.netboot.orders import disks_to_erase, disks_to_write
from drydock.drivers.node.netboot.ownership import as_inspected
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
