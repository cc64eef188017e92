"""The ways in which an operator's slip could cost a machine its data. None of them may."""

import secrets

import pytest
import requests

from drydock.objects.identity import Identity
from drydock.objects.machines import PowerState
from drydock.sim.faults import Fault
from tests.support.site import errors_of, eventually, named

DISRUPTIVE = ("destroy_nodes", "redeploy_nodes", "reboot_nodes", "power_off_nodes")


def swap_bmcs(documents):
    one, other = (named(documents, "BaremetalNode", name) for name in ("n1", "n2"))
    network = one["oob"]["network"]
    first, second = (next(a for a in node["addressing"] if a["network"] == network) for node in (one, other))
    first["address"], second["address"] = second["address"], first["address"]


def test_swapped_bmc_addresses_stop_every_action(open_site):
    site = open_site(2)
    site.deploy("n1")
    site.succeed("prepare_nodes", "n2")
    before = site.counters()
    site.edit_design(swap_bmcs)
    for action in ("verify_nodes", "prepare_nodes", "deploy_nodes", "power_on_nodes", *DISRUPTIVE):
        task = site.run(action, all_nodes=True, approve_wipes=["n1", "n2"])
        assert task["result"]["failures"] == ["n1", "n2"], action
        assert "controls the machine of node n2" in min(errors_of(task))
    assert site.counters() == before


@pytest.mark.slow
def test_a_new_node_cannot_take_the_machine_of_a_deployed_one(open_site):
    site = open_site(2)
    site.deploy("n1")
    before = site.counters()
    site.edit_design(swap_bmcs)
    for action in ("prepare_nodes", "destroy_nodes", "reboot_nodes"):
        assert "drydock node forget n1" in errors_of(site.run(action, "n2", approve_wipes=["n2"]))[0]
    assert site.counters() == before


@pytest.mark.slow
def test_a_replaced_machine_is_refused_until_the_node_is_forgotten(open_site):
    site = open_site(2)
    site.succeed("prepare_nodes", "n1")
    site.edit_design(swap_bmcs)
    assert "drydock node forget n1" in errors_of(site.run("deploy_nodes", "n1"))[0]
    assert site.request("DELETE", "/nodes/n1").status_code == 204
    site.deploy("n1")
    assert (site.machines["n1"].installs, site.machines["n2"].hostname) == (0, "n1")


@pytest.mark.slow
def test_an_empty_database_does_not_endanger_a_deployed_rack(open_site, new_database):
    site = open_site(2)
    site.deploy()
    site.stop()
    site.use_database(new_database())
    site.start()
    before = site.counters()
    for action in ("prepare_nodes", "deploy_nodes", "destroy_nodes", "redeploy_nodes") * 2:
        assert site.run(action, all_nodes=True)["result"]["failures"] == ["n1", "n2"], action
    assert site.counters() == before

    site.succeed("prepare_nodes", "n1", adopt=True)
    site.succeed("deploy_nodes", "n1")
    assert "approve_wipes" in errors_of(site.run("destroy_nodes", "n1"))[0]
    assert (site.state_of("n1"), site.counters()) == ("Deployed", before)

    task = site.run("destroy_nodes", all_nodes=True, approve_wipes=["n1"])
    assert (task["result"]["successes"], task["result"]["failures"]) == (["n1"], ["n2"])
    assert site.counters()["n2"] == before["n2"]


def test_data_on_a_machine_that_is_off_needs_approval(open_site):
    site = open_site(1)
    machine = site.machines["n1"]
    machine.load_foreign_system(running=False)
    site.succeed("prepare_nodes")
    for action in ("deploy_nodes", "destroy_nodes"):
        assert "holds data that Drydock did not write" in errors_of(site.run(action, "n1"))[0]
    assert (machine.installs, machine.erases, machine.hostname) == (0, 0, "foreign")
    site.succeed("deploy_nodes", approve_wipes=["n1"])
    assert machine.hostname == "n1"


def test_data_that_appeared_after_the_inspection_needs_approval(open_site):
    site = open_site(1)
    site.succeed("prepare_nodes")
    site.machines["n1"].load_foreign_system(running=False)
    assert "apply_node_storage failed" in errors_of(site.run("deploy_nodes"))[0]
    assert site.machines["n1"].installs == 0


def test_an_erased_machine_that_somebody_else_now_runs_is_left_alone(open_site):
    site = open_site(1)
    site.succeed("destroy_nodes", "n1")
    site.machines["n1"].load_foreign_system()
    before = site.counters()
    for action in ("prepare_nodes", "deploy_nodes", "destroy_nodes"):
        assert "approve_wipes" in errors_of(site.run(action, "n1"))[0]
    assert site.counters() == before


def test_a_protected_node_is_refused_even_with_approval(open_site):
    site = open_site(2)
    site.deploy("n1")

    def protect(documents):
        for name in ("n1", "n2"):
            named(documents, "BaremetalNode", name)["metadata"]["protected"] = True

    site.edit_design(protect)
    before = site.counters()
    for action, node in [*((action, "n1") for action in DISRUPTIVE), ("prepare_nodes", "n2")]:
        assert "protected" in errors_of(site.run(action, node, approve_wipes=[node]))[0]
    site.succeed("deploy_nodes", "n1")
    assert site.counters() == before


def test_a_design_that_cannot_be_installed_does_not_take_a_running_node_down(open_site):
    site = open_site(1)
    site.deploy()
    before = site.counters()

    def enlarge(documents):
        disk = named(documents, "HostProfile", "base")["storage"]["physical_devices"]["system-disk"]
        disk["partitions"][0]["size"] = "900t"

    site.edit_design(enlarge)
    assert site.run("redeploy_nodes", "n1")["result"]["status"] == "failure"
    assert (site.state_of("n1"), site.counters()) == ("Deployed", before)


def test_a_deployed_node_that_boots_from_the_network_is_sent_to_its_disk(open_site):
    site = open_site(1)
    machine = site.machines["n1"]
    site.deploy()
    site.stop()
    site.start()
    machine.power_off()
    machine.boot_override |= {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Continuous"}
    machine.power_on()
    assert eventually(lambda: machine.running != "firmware" and machine.running) == "system"


class Agent:
    """Speaks for a machine whose own boot never comes."""

    def __init__(self, site, inventory):
        self._url = site.url
        self._inventory = inventory.model_dump(mode="json")
        self._headers = {"X-Agent-Token": secrets.token_hex(32)}

    def hello(self, **changes):
        body = {"inventory": self._inventory | changes}
        return requests.post(f"{self._url}/agent/hello", json=body, headers=self._headers).status_code

    def order(self):
        return requests.get(f"{self._url}/agent/order", headers=self._headers)

    def report(self, kind):
        return requests.post(f"{self._url}/agent/report", json={"kind": kind}, headers=self._headers).status_code


@pytest.fixture
def awaited(open_site):
    """n1 and n2 are prepared, and a deploy waits for them to boot. n3 is unknown."""
    site = open_site(3)
    site.succeed("prepare_nodes", "n1", "n2")
    for machine in site.machines.values():
        machine.faults.add(Fault.NEVER_BOOTS)
    site.task_id = site.post("deploy_nodes", "n1", "n2")
    eventually(lambda: all(site.machines[name].power is PowerState.ON for name in ("n1", "n2")))
    return site


@pytest.mark.slow
def test_a_token_opens_one_node_for_one_boot_of_one_task(awaited):
    n1, impostor, n2, unknown = (Agent(awaited, awaited.machines[name].hardware) for name in ("n1", "n1", "n2", "n3"))
    assert (unknown.hello(), unknown.order().status_code, unknown.report("done")) == (403, 403, 403)
    assert [seen["uuid"] for seen in awaited.get("/discovered")] == [awaited.machines["n3"].hardware.uuid]

    assert (n1.hello(), n1.hello()) == (200, 200)
    assert (impostor.hello(), impostor.order().status_code) == (403, 403)
    assert n1.hello(**n2._inventory) == 403
    assert n2.hello() == 200
    assert [eventually(lambda agent=agent: agent.order().json())["hostname"] for agent in (n1, n2)] == ["n1", "n2"]

    awaited.request("POST", f"/tasks/{awaited.task_id}/cancel")
    awaited.wait(awaited.task_id)
    assert (n1.order().status_code, n1.report("done"), n1.hello()) == (403, 403, 403)


def test_a_machine_that_matches_two_nodes_gets_nothing_and_both_tasks_say_what_was_seen(awaited):
    n1, n2 = (awaited.machines[name].hardware for name in ("n1", "n2"))
    agent = Agent(awaited, n1.model_copy(update={"nics": n2.nics}))
    assert (agent.hello(), agent.order().status_code) == (403, 403)
    errors = errors_of(awaited.wait(awaited.task_id))
    assert len(errors) == 2
    assert all("matches several nodes: n1, n2" in error and n1.uuid in error for error in errors)


def test_a_redeploy_that_fails_before_any_write_brings_the_old_system_back(open_site):
    site = open_site(1)
    machine = site.machines["n1"]
    site.deploy()
    absent = {"type": "file", "path": "/etc/absent", "location": (site.directory / "rack" / "absent").as_uri()}
    site.edit_design(lambda documents: named(documents, "BootAction", "first-boot")["assets"].append(absent))
    assert "apply_node_platform failed" in errors_of(site.run("redeploy_nodes", "n1"))[0]
    assert (site.state_of("n1"), machine.installs) == ("Deployed", 1)
    assert eventually(lambda: machine.running != "firmware" and machine.running) == "system"


def test_a_boot_mac_shows_a_wrong_bmc_address_before_any_node_is_bound(open_site):
    site = open_site(2)
    site.machines["n2"].load_foreign_system()
    mac = site.machines["n1"].hardware.boot_mac
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1")["metadata"].update(boot_mac=mac))
    site.edit_design(swap_bmcs)
    for action in ("verify_nodes", "prepare_nodes", "destroy_nodes", "reboot_nodes", "power_off_nodes"):
        assert "without the node's boot_mac" in errors_of(site.run(action, "n1", approve_wipes=["n1"]))[0]
    assert site.machines["n2"].power_changes == 0


def test_a_machine_whose_bmc_names_nothing_is_known_by_the_bmc_address_that_it_reads(open_site, monkeypatch):
    monkeypatch.setattr("drydock.drivers.oob.redfish.driver.RedfishDriver.identify", lambda *_: Identity())
    site = open_site(2)
    for name, machine in site.machines.items():
        machine.hardware = machine.hardware.model_copy(update={"bmc_address": site.rack.bmcs[name].address})
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    task_id = site.post("prepare_nodes", "n1")
    eventually(lambda: site.machines["n1"].power is PowerState.ON)
    assert "drydock.trial=1" in requests.get(f"{site.url}/boot/ipxe?mac=52:54:00:00:00:99").text
    assert Agent(site, site.machines["n2"].hardware).hello() == 403
    assert Agent(site, site.machines["n1"].hardware).hello() == 200
    assert site.wait(task_id)["result"]["status"] == "success"

    assert "kernel" not in requests.get(f"{site.url}/boot/ipxe?mac=52:54:00:00:00:99").text
    site.machines["n1"].faults.clear()
    site.succeed("deploy_nodes", "n1")
    assert [
        record.name for record in site.service.store.nodes.bound_to(site.machines["n1"].hardware.identity.keys)
    ] == ["n1"]


def test_when_no_machine_matches_the_error_lists_what_booted(open_site, monkeypatch):
    monkeypatch.setattr(
        "drydock.drivers.oob.redfish.driver.RedfishDriver.identify", lambda *_: Identity.of(serial="X1")
    )
    site = open_site(1, config="[timeouts]\nidentify_node = 0.03")
    (error,) = errors_of(site.run("prepare_nodes"))
    assert "serial X1" in error and f"match no node booted meanwhile: UUID {site.machines['n1'].hardware.uuid}" in error
