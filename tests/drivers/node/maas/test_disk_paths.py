from drydock.drivers.node.maas.node_storage import _lay_out
from tests.support.hardware import ROOT, disk, inventory, site_with


def test_a_disk_that_maas_lists_once_for_each_path_is_found_by_its_serial():
    _, node = site_with(storage={"physical_devices": {"root": {"match": {"serial": "LUN7"}, "partitions": [ROOT]}}})
    paths = [disk(name, serial="LUN7", wwn="0x600a098038303053", blank=False) for name in ("sda", "sdb")]
    [placed] = _lay_out(node, inventory(paths, boot_mode="uefi")).disks
    assert placed.disk.name == "sda"
