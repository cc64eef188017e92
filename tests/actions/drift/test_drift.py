from datetime import datetime

import pytest

from drydock.objects.machines import Neighbour
from drydock.sim.faults import Fault
from tests.support.drift import check_drift, departures
from tests.support.site import design_of, errors_of, named

CABLING = {"eth7": {"switch": "tor1", "port": 12}, "eth8": {"switch": "tor2", "port": "Ethernet1"}}


def cabled_design():
    documents = design_of(1)
    named(documents, "BaremetalNode", "n1")["cabling"] = CABLING
    return documents


def refit(machine, **changes):
    machine.hardware = machine.hardware.model_copy(update=changes)


def change_nics(machine, **by_name):
    refit(machine, nics=tuple(nic.model_copy(update=by_name.get(nic.name)) for nic in machine.hardware.nics))


@pytest.mark.slow
def test_each_departure_is_found_and_nothing_is_written(open_site):
    site = open_site(5)
    site.deploy("n1", "n2", "n3", "n4")
    site.machines["n2"].power_off()
    refit(site.machines["n3"], serial="ANOTHER")

    def want_other_hardware(documents):
        node = named(documents, "BaremetalNode", "n4")
        node["metadata"]["boot_mac"] = "02:00:00:00:00:01"
        node["storage"] = {"physical_devices": {"sdz": {"keep": True}}}
        node["interfaces"] = {
            name: {"slaves": ["eth9"]} for name in named(documents, "HostProfile", "base")["interfaces"]
        }

    site.edit_design(want_other_hardware)
    before = site.counters(), site.service.store.nodes.all(), list(site.rack.promenade.calls)
    task, reports = check_drift(site)
    assert task["result"]["status"] == "success"
    assert {name: [found[:2] for found in departures(report)] for name, report in reports.items()} == {
        "n1": [],
        "n2": [("power", "machine")],
        "n3": [("machine", "BMC")],
        "n4": [("hardware", "boot_mac"), ("hardware", "disk sdz"), ("hardware", "NIC eth9")],
        "n5": [("state", "node")],
    }
    [link] = site.subtasks(task["task_id"])["n1"]["result"]["links"]
    assert link["rel"] == "detail_logs"
    assert task["result"]["links"] == []
    assert [entry["kind"] for entry in reports["n5"]["unchecked"]] == ["hardware", "label"]
    assert (site.counters(), site.service.store.nodes.all(), site.rack.promenade.calls) == before


def test_cabling_is_judged_by_what_the_inspection_heard_and_dated_then(open_site):
    site = open_site(cabled_design())
    machine, nodes = site.machines["n1"], site.service.store.nodes
    change_nics(machine, eth8={"neighbour": Neighbour(name="tor2", port="Ethernet2")})
    site.succeed("prepare_nodes")
    inspected = nodes.get("n1").inventory_at
    # Later boots do not listen.
    change_nics(machine, eth7={"neighbour": None}, eth8={"neighbour": None})
    site.succeed("deploy_nodes")
    report = check_drift(site)[1]["n1"]
    assert departures(report) == [("cabling", "NIC eth8", "tor2 port Ethernet1", "tor2 port Ethernet2")]
    assert datetime.fromisoformat(report["findings"][0]["observed_at"]).timestamp() == int(inspected)
    assert nodes.get("n1").inventory_at > nodes.get("n1").inspected_at == inspected


@pytest.mark.slow
def test_the_same_mac_under_a_new_name_is_the_same_nic(open_site):
    site = open_site(cabled_design())
    site.deploy()
    machine, inspected = site.machines["n1"], site.service.store.nodes.get("n1").inventory.nics
    moved = {"bus_addresses": ("pci@0000:99:00.0",)}
    change_nics(machine, eth7={"name": "eth8"}, eth8={"name": "enp9s0"}, eno1={"name": "enp1s0", **moved})
    site.succeed("redeploy_nodes", "n1")
    before = site.service.store.nodes.get("n1")
    assert departures(check_drift(site)[1]["n1"]) == []
    assert site.service.store.nodes.get("n1") == before
    assert before.inventory.nics == inspected


@pytest.mark.parametrize("fault", [Fault.DEAD_BMC, Fault.HUNG_BMC])
def test_a_silent_bmc_fails_its_node_and_hides_no_other_finding(open_site, fault):
    site = open_site(2, faults={"n1": fault}, config="[timeouts]\ndrydock_timeout = 0.02")
    task, reports = check_drift(site)
    assert (task["result"]["successes"], task["result"]["failures"]) == (["n2"], ["n1"])
    assert "power could not be checked" in errors_of(task)[0]
    assert departures(reports["n1"]) == [("state", "node", "Deployed", "unknown to Drydock")]
