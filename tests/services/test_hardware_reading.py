"""Hardware readings from BMCs that we did not write."""

from contextlib import closing

from drydock.drivers.oob import ipmi
from drydock.drivers.programs import run_program
from drydock.objects.hardware.reading import ALL_PARTS
from tests.support.bmc_emulators import UUID, ipmi_sim, sushy_tools
from tests.support.plugins import build_driver

NO_EVENTS = " ".join(["0" * 15] * 4)
# A full sensor record, as in section 43.1 of the specification: sensor 1 gives degrees Celsius, and is called Inlet.
INLET = bytes.fromhex("0000 51 01 30 2000 01 0701 67 68 0101 000000000000 000100 00 01").ljust(47, b"\0") + b"\xc5Inlet"
SICK = f"""\
sel_add 0x20 2 0 0 0 0 0x20 0 4 0x0c 1 0x6f 1 0xff 0xff
sel_add 0x20 2 0 0 0 0 0x20 0 4 0x0c 1 0x6f 0 0xff 0xff
sel_add 0x20 2 0 0 0 0 0x20 0 4 0x08 2 0xef 1 0xff 0xff
main_sdr_add 0x20 {" ".join(map(hex, INLET))}
sensor_add 0x20 0 1 0x01 0x01
sensor_set_threshold 0x20 0 1 settable 111000 0xa0 0x50 0x40 0 0 0
sensor_set_event_support 0x20 0 1 enable scanning per-state {NO_EVENTS}
sensor_set_value 0x20 0 1 0x5a 0
"""


def read(emulator):
    with closing(build_driver(emulator.driver_class)) as driver:
        return driver.read_hardware(emulator.bmc, ALL_PARTS)


def test_ipmi_gives_sensors_the_log_and_its_own_version(tmp_path):
    with ipmi_sim(tmp_path, commands=SICK) as emulator:
        reading = read(emulator)
    assert reading.faults == {}
    assert str(reading.health) == "Critical (Inlet (90 degrees C): Critical)"
    assert [(entry.severity, entry.message) for entry in reading.log] == [
        ("OK", "Power Supply #0x02, Failure detected, Deasserted"),
        ("Warning", "Memory #0x01, Correctable ECC, Asserted"),
        ("Critical", "Memory #0x01, Uncorrectable ECC, Asserted"),
    ]
    assert [image.version for image in reading.firmware] == ["9.08"]
    assert reading.bios is reading.storage is reading.secure_boot is None


def test_ipmitool_is_not_asked_for_sensors_that_it_would_first_rebuild(tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr(ipmi, "run_program", lambda command, *more: sent.append(command) or run_program(command, *more))
    with ipmi_sim(tmp_path) as emulator:
        reading = read(emulator)
    assert (reading.faults, reading.health.status, reading.log) == ({}, "OK", ())
    assert [command for command in sent if "sdr" in command] == []


def test_sushy_tools_gives_health_secure_boot_and_drives(tmp_path):
    storage = {UUID: [{"Id": "1", "Name": "Local", "StorageControllers": [], "Drives": ["D1"]}]}
    drives = {(UUID, "1"): [{"Id": "D1", "Name": "Drive", "CapacityBytes": 10**12, "Protocol": "SAS"}]}
    with sushy_tools(tmp_path, STORAGE=storage, DRIVES=drives, VOLUMES={(UUID, "1"): []}) as emulator:
        reading = read(emulator)
    assert (reading.faults, reading.health.status, reading.secure_boot.enabled) == ({}, "OK", False)
    assert [image.id for image in reading.firmware] == ["BMC"]
    assert [(drive.id, drive.size, drive.protocol) for drive in reading.storage[0].drives] == [("D1", 10**12, "sas")]
