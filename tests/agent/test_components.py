"""DIMMs, PCI devices, link speeds and health, from text in the forms that the real programs write."""

import json

import pytest

from drydock.agent.checks import components
from drydock.objects.machines import Dimm, DiskHealth, PciDevice


class Answering:
    """A shell in which each command's last word chooses its output."""

    def __init__(self, outputs):
        self._outputs = outputs

    def run(self, *command, check):
        assert not check
        return self._outputs.get(command[-1], "")


def memory_device(**fields):
    lines = "".join(f"\t{key.replace('_', ' ')}: {value}\n" for key, value in fields.items())
    return f"Handle 0x1100, DMI type 17, 84 bytes\nMemory Device\n{lines}\n"


def dimms_in(*devices):
    return [Dimm(**one) for one in components.list_dimms(Answering({"17": "# dmidecode 3.4\n\n" + "".join(devices)}))]


def test_only_the_filled_slots_are_listed_with_the_speed_that_they_run_at():
    speeds = {"Speed": "3200 MT/s", "Configured_Memory_Speed": "2933 MT/s"}
    assert dimms_in(
        memory_device(Size="32 GB", Locator="A1", Type="DDR4", Part_Number="M393A4 \x01  ", **speeds),
        memory_device(Size="No Module Installed", Locator="A2", Speed="Unknown"),
        memory_device(Size="16384 MB", Locator="B1", Speed="Unknown", Serial_Number="Not Specified"),
        memory_device(Size="4096 kB", Locator="SYSTEM ROM", Type="Flash"),
    ) == [
        Dimm(slot="A1", size_mib=32768, type="DDR4", speed_mts=2933, part_number="M393A4"),
        Dimm(slot="B1", size_mib=16384),
    ]


def test_slots_of_one_name_are_told_apart_by_their_bank():
    devices = (memory_device(Size="8 GB", Locator="DIMM 0", Bank_Locator=f"P0 CHANNEL {one}") for one in "AB")
    assert [dimm.slot for dimm in dimms_in(*devices)] == ["P0 CHANNEL A DIMM 0", "P0 CHANNEL B DIMM 0"]


def test_cards_are_listed_and_the_chipset_is_not():
    listing = "".join(
        f"Slot:\t{slot}\nClass:\t{kind}\nVendor:\t{vendor}\nDevice:\t{device}\nRev:\ta1\n\n"
        for slot, kind, vendor, device in [
            ("0000:00:00.0", "Host bridge [0600]", "Intel Corporation [8086]", "Device [09a2]"),
            ("0000:17:00.0", "3D controller [0302]", "NVIDIA Corporation [10de]", "GA100 [A100 PCIe 80GB] [20b5]"),
            ("0000:31:00.0", "Processing accelerators [1200]", "Vendor [1da3]", "Device [1020]"),
        ]
    )
    assert [PciDevice(**one) for one in components.list_pci_devices(Answering({"-D": listing}))] == [
        PciDevice(
            address="0000:17:00.0",
            kind="gpu",
            id="10de:20b5",
            vendor="NVIDIA Corporation",
            model="GA100 [A100 PCIe 80GB]",
        ),
        PciDevice(address="0000:31:00.0", kind="accelerator", id="1da3:1020"),
    ]


def test_each_kind_of_drive_reports_its_health_and_one_without_smart_has_none():
    replies = {
        "nvme0n1": {
            "smart_status": {"passed": True},
            "power_on_time": {"hours": 7},
            "nvme_smart_health_information_log": {"percentage_used": 3, "media_errors": 0},
        },
        "sda": {"smart_status": {"passed": False}, "ata_smart_attributes": {"table": [{"id": 5, "raw": {"value": 9}}]}},
        "sdb": {"smart_status": {"passed": True}, "scsi_grown_defect_list": 2, "power_on_time": {"hours": -1}},
        "vda": {"smartctl": {"exit_status": 1}},
    }
    shell = Answering({f"/dev/{name}": json.dumps(reply) for name, reply in replies.items()})
    assert [one and DiskHealth(**one) for one in components.health_of(shell, [*replies, "silent"])] == [
        DiskHealth(passed=True, power_on_hours=7, wear_percent=3, media_errors=0),
        DiskHealth(passed=False, media_errors=9),
        DiskHealth(passed=True, media_errors=2),
        None,
        None,
    ]


@pytest.mark.parametrize(("carrier", "speed", "expected"), [("1", "25000", 25000), ("0", "-1", 0), ("1", "-1", None)])
def test_no_link_differs_from_an_unknown_speed(tmp_path, carrier, speed, expected):
    (nic := tmp_path / "class/net/eno1").mkdir(parents=True)
    (nic / "carrier").write_text(carrier)
    (nic / "speed").write_text(speed)
    assert components.link_speed("eno1", tmp_path) == expected
