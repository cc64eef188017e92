"""Inspection and rescue on the simulated rack."""

import pytest

from drydock.agent import link
from drydock.objects.machines import PowerState
from drydock.sim.boot import Boot
from drydock.sim.faults import Fault
from drydock.sim.vendors.catalogue import VENDORS
from drydock.sim.vendors.vendor import Source
from drydock.store.records import mailboxes
from tests.support.clusters import Cluster, active, design_with_cluster
from tests.support.maas import maas_site
from tests.support.plans import edit_node, plan
from tests.support.repairs import KEY, said, with_keys
from tests.support.site import errors_of, eventually, named


def test_a_rescued_node_is_left_alone_until_it_is_returned_to_its_system(open_site):
    site = open_site(with_keys(2))
    site.deploy("n1")
    machine, before = site.machines["n1"], site.get("/nodes/n1")
    site.edit_design(lambda documents: named(documents, "HardwareProfile", "1u-server").update(boot_mode="bios"))
    assert (
        site.request("POST", "/tasks", json={"action": "rescue_nodes", "design_ref": site.design_ref}).status_code
        == 400
    )

    task = site.succeed("rescue_nodes", "n1", "n2")
    site.stop()
    site.start()
    node = site.get("/nodes/n1")
    assert (node["state"], node["rescue"]["is_up"], machine.running) == ("Rescue mode", True, "ramdisk")
    assert all(node["rescue"][key] in said(site, task, "n1") for key in ("address", "host_key", "fingerprint"))
    assert machine.ramdisk_keys == [KEY]

    counters, made = site.counters(), plan(site)
    assert (made["changes"], ["rescue mode" in note["note"] for note in made["notes"]]) == ([], [True, True])
    actions = ("prepare", "deploy", "redeploy", "destroy", "inspect", "reboot", "power_on")
    refused = [site.post(f"{action}_nodes", "n1", approve_wipes=["n1"]) for action in actions]
    for task_id in (*refused, site.post("prepare_nodes", "n1", adopt=True)):
        assert "`drydock node unrescue` ends that" in errors_of(site.wait(task_id))[0]
    site.request("PUT", "/nodes/n1/lock", json={"reason": "salvaging"})
    assert "salvaging" in errors_of(site.run("unrescue_nodes", "n1"))[0]
    site.request("DELETE", "/nodes/n1/lock")
    assert site.counters() == counters

    site.succeed("unrescue_nodes")
    eventually(lambda: machine.running == "system", "the system, in the mode that it was installed in")
    assert site.get("/nodes/n1") | {"history": None} == before | {"history": None}
    assert (machine.installs, machine.erases) == (1, 0)
    assert (site.state_of("n2"), site.machines["n2"].power) == ("New", PowerState.OFF)


@pytest.mark.slow
def test_a_second_rescue_starts_the_ramdisk_only_if_it_is_down(open_site):
    site = open_site(with_keys(1))
    machine = site.machines["n1"]
    machine.load_foreign_system()
    assert "drydock node adopt n1" in errors_of(site.run("rescue_nodes", "n1"))[0]
    site.succeed("prepare_nodes", adopt=True)
    site.succeed("rescue_nodes", "n1")
    first = site.get("/nodes/n1")["rescue"]
    assert "Already in rescue mode" in said(site, site.succeed("rescue_nodes", "n1"), "n1")
    assert machine.boots == 1

    site.succeed("power_off_nodes")
    assert site.get("/nodes/n1")["rescue"] == first | dict.fromkeys(("address", "host_key", "fingerprint")) | {
        "is_up": False
    }
    site.succeed("rescue_nodes", "n1")
    assert site.get("/nodes/n1")["rescue"]["host_key"] not in (None, first["host_key"])

    site.succeed("unrescue_nodes", leave_off=True)
    assert (site.state_of("n1"), machine.power) == ("Deployed", PowerState.OFF)
    # Having seen an adopted node's disks does not make them Drydock's.
    site.succeed("inspect_nodes")
    assert "holds data that Drydock did not write" in errors_of(site.run("destroy_nodes", "n1"))[0]


@pytest.mark.slow
def test_a_rescued_machine_that_restarts_from_the_network_is_back_in_the_ramdisk(open_site, monkeypatch):
    site = open_site(with_keys(1))
    site.deploy()
    site.succeed("rescue_nodes", "n1")
    machine, first = site.machines["n1"], site.get("/nodes/n1")["rescue"]
    hello = {"inventory": machine.hardware.model_dump(mode="json")}
    twin = site.http.post(f"{site.url}/agent/hello", json=hello, headers={"X-Agent-Token": "0" * 64})
    assert (twin.status_code, site.get("/nodes/n1")["rescue"]) == (503, first)

    monkeypatch.setattr(mailboxes, "_SILENT_SECONDS", 0)
    monkeypatch.setattr(machine, "_choose_source", lambda: Source.NETWORK)
    machine.power_off()
    machine.ramdisk_keys = []
    machine.power_on()
    eventually(lambda: site.get("/nodes/n1")["rescue"]["host_key"] not in (None, first["host_key"]), "a new host key")
    again = site.get("/nodes/n1")["rescue"]
    assert (again["is_up"], again["since"], machine.ramdisk_keys) == (True, first["since"], [KEY])
    boots = machine.boots
    assert again["host_key"] in said(site, site.succeed("rescue_nodes", "n1"), "n1")
    assert machine.boots == boots

    site.succeed("unrescue_nodes")
    eventually(lambda: machine.running == "system", "its system, although it asks the network first")


@pytest.mark.slow
def test_a_rescue_that_does_not_come_about_leaves_the_system_running(open_site, monkeypatch):
    site = open_site(with_keys(1))
    site.deploy()
    machine = site.machines["n1"]

    def check_fails(task_id, cause):
        assert cause in errors_of(site.wait(task_id))[0]
        eventually(lambda: machine.running == "system", "the system to be back")
        assert (site.state_of("n1"), site.get("/nodes/n1")["rescue"]) == ("Deployed", None)

    with monkeypatch.context() as patch:
        patch.setattr(link, "VERSION", 1)
        check_fails(site.post("rescue_nodes", "n1"), "the ramdisk is too old")
    with monkeypatch.context() as patch:
        patch.setattr(Boot, "open_ssh", lambda self, keys: "$(reboot) ssh-ed25519 " + "A" * 68)
        check_fails(site.post("rescue_nodes", "n1"), "no valid address")
    with monkeypatch.context() as patch:
        patch.setattr(Boot, "rescue", lambda self: self._link.pause(600))
        machine.ramdisk_keys = []
        task_id = site.post("rescue_nodes", "n1")
        eventually(lambda: machine.ramdisk_keys, "the order")
        site.request("POST", f"/tasks/{task_id}/cancel")
        check_fails(task_id, "cancelled")

    boots = machine.boots
    site.edit_design(lambda documents: named(documents, "Region", "example").update(authorized_keys=[]))
    check_fails(site.post("rescue_nodes", "n1"), "no authorized_keys")
    assert machine.boots == boots


def test_an_inspection_says_what_has_changed_and_returns_a_deployed_node_to_service(open_site):
    site = open_site(2)
    site.deploy("n1")
    machine, planned = site.machines["n1"], plan(site)["changes"]
    machine.remove_dimm("A2")
    machine.faults.add(Fault.DISK_FAILING)

    story = said(site, site.succeed("inspect_nodes"), "n1")
    assert "Gone since the last inventory: DIMM A2 (32768 MiB" in story
    assert "fails its SMART check" in story
    assert len(site.get("/nodes/n1")["inventory"]["dimms"]) == 7
    eventually(lambda: machine.running == "system", "the system to be back")
    assert (site.state_of("n1"), machine.installs) == ("Deployed", 1)
    assert (site.state_of("n2"), site.machines["n2"].power) == ("Ready", PowerState.OFF)
    assert [one["node"] for one in plan(site)["changes"]] == [one["node"] for one in planned] == ["n2"]


@pytest.mark.slow
def test_an_install_says_where_to_log_in_if_that_is_switched_on(open_site):
    site = open_site(with_keys(1), config="[netboot]\nramdisk_ssh = true", install_seconds=600)
    site.succeed("prepare_nodes")
    task = {"task_id": site.post("deploy_nodes")}
    eventually(lambda: site.machines["n1"].installs, "the install")
    eventually(lambda: "The ramdisk is open: ssh root@203.0.113." in said(site, task, "n1"), "the address")
    assert site.machines["n1"].ramdisk_keys == [KEY]


@pytest.mark.slow
def test_only_an_inspection_tells_the_ramdisk_to_listen_for_the_switches(open_site):
    site = open_site(with_keys(1))
    site.deploy()
    machine = site.machines["n1"]
    machine.faults.add(Fault.NEVER_BOOTS)
    for action, seconds in (("inspect_nodes", 35), ("rescue_nodes", 0)):
        task_id = site.post(action, "n1")
        eventually(lambda: site.service.store.mailboxes.is_expected("n1"), "the machine to be expected")
        script = site.http.get(f"{site.url}/boot/ipxe", params={"mac": machine.hardware.boot_mac}).text
        assert f"drydock.lldp={seconds} " in script
        site.request("POST", f"/tasks/{task_id}/cancel")
        site.wait(task_id)


@pytest.mark.slow
def test_a_cluster_passes_over_a_rescued_node(open_site):
    documents = design_with_cluster(2, {"name": "all", "count": 1})
    named(documents, "Region", "example")["authorized_keys"] = [KEY]
    cluster = Cluster(open_site(documents))
    cluster.site.succeed("rescue_nodes", "n1")
    cluster.succeed()
    assert cluster.members() == active("n2")


@pytest.mark.slow
def test_maas_refuses_before_there_is_a_task(open_site):
    with maas_site(open_site, 1) as (site, _):
        for action in ("inspect_nodes", "rescue_nodes", "unrescue_nodes"):
            body = {"action": action, "design_ref": site.design_ref, "all_nodes": True}
            reply = site.request("POST", "/tasks", json=body)
            assert (reply.status_code, "With MAAS" in reply.text) == (400, True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("virtual_media", [False, True])
def test_each_makers_machine_comes_back(open_site, virtual_media):
    documents = with_keys(len(VENDORS))
    site = open_site(documents, vendor="mixed")
    for number in range(1, len(VENDORS) + 1):
        edit_node(site, f"n{number}", lambda node: node["oob"].update(virtual_media=str(virtual_media).lower()))
    site.deploy()
    for action, running in (("rescue_nodes", "ramdisk"), ("unrescue_nodes", "system"), ("inspect_nodes", "system")):
        site.succeed(action, *site.machines)
        eventually(lambda running=running: {one.running for one in site.machines.values()} == {running}, running)
    assert plan(site)["changes"] == []
