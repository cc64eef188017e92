import requests
import yaml

from drydock.objects.documents import KINDS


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


def _ruled(result):
    return [line for line in result.stdout.splitlines() if line.startswith("|")]
