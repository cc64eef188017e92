import json

import pytest
import requests
import yaml

from drydock.objects.documents import KINDS
from drydock.sim.faults import Fault
from tests.support.repairs import KEY, with_keys
from tests.support.site import eventually, named


def test_list_show_and_forget(site, drydock):
    site.succeed("prepare_nodes", "n1")
    heading, row = ([cell.strip() for cell in line.split("|")[1:-1]] for line in _ruled(drydock("node", "list")))
    assert heading == ["Node Name", "Status", "CPUs", "Memory", "PXE MAC", "Mgmt IP", "IPMI IP", "Power State"]
    assert row[:2] == ["n1", "Ready"]
    assert drydock.json("node", "list", "-o", "json") == site.get("/nodes")
    assert drydock.json("node", "show", "n1")["history"][0]["action"] == "prepare_node"
    assert yaml.safe_load(drydock("node", "builddata", "n1").stdout)[0]["node_name"] == "n1"
    before = site.counters()
    drydock("node", "forget", "n1")
    assert (site.get("/nodes"), site.counters()) == ([], before)
    for name in ("n1", "", "..", "../tasks", "a?b#c"):
        drydock("node", "forget", name, status=1)
    assert site.get("/tasks")


@pytest.mark.slow
def test_a_lock_is_shown_and_holds_until_it_is_lifted(site, drydock, on_a_terminal):
    site.deploy("n1")
    drydock("node", "lock", "n1", status=2)
    for name in ("n1", "spare"):
        assert drydock("node", "lock", name, "--reason", "holds [b]the[/b] database").stderr == ""
    heading, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in _ruled(drydock("node", "list")))
    assert heading[-1] == "Lock"
    assert [row[:2] for row in rows] == [["n1", "Deployed"], ["spare", "Unknown"]]
    assert rows[0][-1].startswith("holds [b]the[/b] database (admin, 20")
    shown = on_a_terminal("node", "show", "n1")
    assert rows[0][-1] in shown
    assert site.get("/nodes/n1")["image"]["sha256"] in shown
    assert rows[1][-1] in drydock("node", "show", "spare", status=1).stderr

    assert "the[/b] database" in drydock("node", "power", "off", "n1", "-d", site.design_ref, status=1).stdout
    assert "409" in drydock("node", "forget", "n1", status=1).stderr
    drydock("node", "unlock", "n1")
    assert "not locked" in drydock("node", "unlock", "n1", status=1).stderr
    drydock("node", "power", "off", "n1", "-d", site.design_ref)


def test_a_lock_names_the_task_that_holds_the_node(site, drydock):
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    site.post("prepare_nodes", "n1")
    eventually(lambda: site.machines["n1"].boots)
    result = drydock("node", "lock", "n1", "--reason", "repair", "--json")
    holder = json.loads(result.stdout)["held_by"]
    assert site.task(holder)["action"].startswith("prepare_node")
    assert f"Task {holder} holds the node now" in result.stderr


def test_power_touches_the_named_nodes_alone(site, drydock):
    drydock("node", "power", "on", "n1", "n3", "-d", site.design_ref)
    drydock("node", "power", "off", "n3", "-d", site.design_ref)
    assert [machine.power for machine in site.machines.values()] == ["on", "off", "off"]
    drydock("node", "power", "off", "-d", site.design_ref, status=2)
    drydock("node", "power", "off", "", "-d", site.design_ref, status=1)
    assert site.machines["n1"].power == "on"


def test_adopt_leaves_the_machine_alone(site, drydock):
    site.machines["n1"].load_foreign_system()
    drydock("node", "adopt", "n1", "-d", site.design_ref)
    assert (site.state_of("n1"), site.counters()["n1"]) == ("Deployed", (0, 0, 0))


def test_discovered_machines_become_documents(site, drydock):
    assert drydock("node", "discovered", "--yaml").stdout == ""
    # Unquoted, YAML would read this MAC as a number.
    told = {"mac": "52:54:00:12:34:56", "serial": "S1\nkind: Rack"}
    requests.get(f"{site.url}/boot/ipxe", params=told, timeout=30).raise_for_status()
    assert drydock.json("node", "discovered")[0]["macs"] == [told["mac"]]
    (document,) = yaml.safe_load_all(drydock("node", "discovered", "--yaml").stdout)
    assert document["kind"] == "BaremetalNode"
    assert KINDS["BaremetalNode"].model_validate(document["spec"]).metadata.boot_mac == told["mac"]
    inventory = {
        "serial": "00E12345",
        "boot_mode": "uefi",
        "cpu_count": 1,
        "memory_mib": 1,
        "disks": [],
        "boot_mac": told["mac"],
    }
    inventory |= {
        "nics": [{"name": "eno1", "mac": told["mac"]}],
        "bmc_address": "192.0.2.9",
        "bmc_mac": "00:00:5E:00:53:01",
    }
    requests.post(
        f"{site.url}/agent/hello", json={"inventory": inventory}, headers={"X-Agent-Token": "a" * 64}, timeout=30
    )
    requests.get(f"{site.url}/boot/ipxe", params=told | {"serial": "00E12345"}, timeout=30).raise_for_status()
    spec = yaml.safe_load(drydock("node", "discovered", "--yaml").stdout)["spec"]
    assert (spec["metadata"]["serial"], spec["addressing"][1]["address"]) == ("00E12345", "192.0.2.9")
    assert spec["oob"] == {"mac": "00:00:5e:00:53:01", "old_credential_file": "discovered-1.password"}


def _ruled(result):
    return [line for line in result.stdout.splitlines() if line.startswith("|")]


@pytest.mark.slow
def test_accept_and_rescue_say_what_they_did(open_site, command_for):
    site = open_site(with_keys(1))
    site.deploy()
    drydock, design = command_for(site), ("-d", site.design_ref)
    site.edit_design(lambda documents: named(documents, "Region", "example")["authorized_keys"].append(f"{KEY}2"))
    assert "n1: Accepted: region.authorized_keys" in drydock("node", "accept", "n1", *design).stderr

    rescued = drydock("node", "rescue", "n1", *design)
    login = json.loads(rescued.stdout)["rescue"]["n1"]
    assert f"n1: In rescue mode: ssh root@{login['address']} (host key {login['host_key']}" in rescued.stderr
    drydock("node", "unrescue", "n1", "--leave-off", *design)
    assert (site.state_of("n1"), site.machines["n1"].power) == ("Deployed", "off")
