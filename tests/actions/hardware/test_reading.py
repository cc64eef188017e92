"""Hardware readings in the service: drift, a node's record, and the log of a failed install."""

import pytest

from drydock.actions.hardware.log_check import new_entries
from drydock.objects.hardware.reading import Bios, HardwareReading, Health, LogEntry, Part
from drydock.sim.components.firmware import Firmware
from drydock.sim.components.health import Health as SimulatedHealth
from drydock.sim.faults import Fault
from tests.support.drift import check_drift, departures
from tests.support.site import errors_of


@pytest.mark.slow
def test_drift_reads_each_maker_and_finds_the_sick_machine(open_site):
    site = open_site(6, vendor="mixed", faults={"n4": Fault.MEMORY_FAILING})
    site.machines["n1"].components[Firmware].versions["nic"] = "22.0.1"
    for number in range(120):
        site.machines["n2"].components[SimulatedHealth].log("OK", f"Event {number}")
    assert site.request("GET", "/nodes/n1/hardware").status_code == 404
    _, reports = check_drift(site)
    sick = {name: one[2:] for name, report in reports.items() for one in departures(report) if one[0] == "health"}
    assert sick == {"n4": ("OK", "Critical (Memory: Critical)")}
    readings = {name: site.get(f"/nodes/{name}/hardware") for name in site.machines}
    for name, reading in readings.items():
        assert (reading["unread"], len(reading["firmware"]), reading["secure_boot"]) == ({}, 3, False), name
    assert readings["n1"]["firmware"][2]["version"] == "22.0.1"
    assert readings["n2"]["log"][0]["message"] == "Event 119"
    serials = [drive["serial"] for drive in readings["n1"]["storage"][0]["drives"]]
    assert serials == [disk.serial for disk in site.machines["n1"].disks.values()]


@pytest.mark.slow
def test_a_failed_install_quotes_only_the_new_critical_entries_even_if_the_clock_is_wrong(open_site):
    faults = {"n1": [Fault.INSTALL_FAILS, Fault.MEMORY_FAILING], "n2": Fault.INSTALL_FAILS}
    site = open_site(3, vendor="lenovo", faults=faults)
    for name, years in (("n1", -9), ("n2", 4)):
        log = site.machines[name].components[SimulatedHealth]
        log.clock_offset = years * 3e7 - 600
        log.log("Critical", "An old fan failure.")
        log.clock_offset += 600
    site.succeed("prepare_nodes")
    first, second = sorted(errors_of(site.run("deploy_nodes")))
    assert "input/output error" in first
    assert "Uncorrectable memory error on DIMM A1." in first
    assert "fan" not in first
    assert "log" not in second
    assert site.get("/nodes/n1")["hardware"]["log"][0]["severity"] == "Critical"
    assert site.get("/nodes/n3")["hardware"] is None
    site.request("DELETE", "/nodes/n1")
    assert site.request("GET", "/nodes/n1/hardware").status_code == 404


@pytest.mark.parametrize(
    ("times", "known", "new"),
    [
        (["10:00", "11:55"], None, [1]),
        (["10:00", None], None, []),
        (["10:00", None], 1, [1]),
        (["10:00", "11:00"], 1, []),
        (["10:00", "11:55", "00:00"], None, [2, 1]),
        (["23:00", "11:55"], 1, [1]),
    ],
    ids=["dated", "undated", "undated and unknown", "before the task", "clock reset", "clock once fast"],
)
def test_which_entries_are_new(times, known, new):
    """The task began at 11:50 by the BMC's clock, and `known` entries had been read before."""
    log = [LogEntry(id=str(n), created=at and f"2020-01-01T{at}", message="") for n, at in enumerate(times)]
    reading = HardwareReading(log=log[::-1], bmc_time="2020-01-01T12:00")
    assert [int(one.id) for one in new_entries(reading, known and log[:known], 1000, 1600)] == new


def test_a_part_that_fails_keeps_its_last_value_and_time():
    first = HardwareReading(bios=Bios(attributes={"A": 1, "Password": "x"}), health=Health(status="OK")).taken_at(1)
    later = HardwareReading(health=Health(status="Warning"), faults={Part.BIOS: "HTTP 500"})
    merged = first.updated(later.taken_at(2, frozenset({Part.BIOS, Part.HEALTH})))
    assert (merged.bios.attributes, merged.read_at[Part.BIOS], merged.faults) == ({"A": 1}, 1, {"bios": "HTTP 500"})
    assert (merged.health.status, merged.read_at[Part.HEALTH]) == ("Warning", 2)
    assert merged.updated(first).faults == {}
