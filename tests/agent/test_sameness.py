import pytest

from drydock.agent.block.sameness import Sameness, compare

WWN = "0x600a098038303053453f463045727a6f"
SAME, MAYBE, DIFFERENT = Sameness.SAME, Sameness.MAYBE, Sameness.DIFFERENT


def at(address):
    return {"bus_addresses": [f"scsi@{address}"]}


CASES = {
    "two paths to a volume": ({}, {}, SAME),
    "two targets of one adapter": ({}, at("1:0.1.1"), SAME),
    "no serial": ({"serial": None}, {}, SAME),
    "both ports of an NVMe disk": ({"name": "nvme0n1", "bus_addresses": []}, {"name": "nvme1n1"}, SAME),
    "a serial and no WWN": ({"wwn": None}, {}, MAYBE),
    "a standby path that an old ramdisk could not read": ({}, {"blank": False}, MAYBE),
    "a volume's WWN with two serials": ({}, {"serial": "OTHER"}, MAYBE),
    "two LUNs of a target with one WWN": ({}, at("1:0.0.2"), MAYBE),
    "two sizes": ({}, {"size": 2}, DIFFERENT),
    "a RAID controller's serial": ({}, {"wwn": WWN[:-1] + "0"}, DIFFERENT),
    "a batch with one WWN": ({"wwn": "0x5002538e1234abcd"}, {"serial": "OTHER"}, DIFFERENT),
    "clones on SATA ports": ({"transport": "sata"}, {}, DIFFERENT),
    "two USB bridges": ({"transport": "usb", "wwn": None}, {}, DIFFERENT),
    "the bays of one bridge": ({"wwn": None}, at("1:0.0.2"), DIFFERENT),
    "one serial, and only one holds data": ({"wwn": None}, {"blank": False}, DIFFERENT),
    "namespaces": ({"name": "nvme0n1", "wwn": None}, {"name": "nvme0n2"}, DIFFERENT),
    "nothing to go by": ({"serial": None, "wwn": None}, {}, DIFFERENT),
    "a WWN in two spellings": ({}, {"wwn": f"naa.{WWN[2:].upper()}"}, SAME),
    "one WWN and two tables": ({"content_id": "A"}, {"content_id": "B"}, MAYBE),
    "one serial and two tables": ({"wwn": None, "content_id": "A"}, {"content_id": "B"}, DIFFERENT),
    "nothing but one table": ({"serial": None, "wwn": None, "content_id": "A"}, {}, MAYBE),
    "a copy on a disk with its own serial": ({"wwn": None, "content_id": "A"}, {"serial": "OTHER"}, DIFFERENT),
    "placeholders": ({"serial": "0123456789ABCDEF", "wwn": "0x5000000000000001"}, {}, DIFFERENT),
    "zeros": ({"serial": "000000000000", "wwn": "0x0000000000000000"}, {}, DIFFERENT),
}


@pytest.mark.parametrize(("both", "second", "verdict"), CASES.values(), ids=CASES)
def test_the_evidence_is_weighed(both, second, verdict):
    one = {"name": "sda", "size": 1, "blank": True, "serial": "LUN7", "wwn": WWN, **at("1:0.0.1"), **both}
    other = {**one, "name": "sdb", **at("2:0.0.1"), **second}
    assert compare(one, other) is verdict
    assert compare(other, one) is verdict
