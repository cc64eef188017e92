"""What every node driver promises, through the API and on the simulated rack. MAAS is a stand-in."""

import pytest

from drydock.objects.machines import PowerState
from drydock.sim.faults import Fault
from tests.support.site import errors_of, eventually, named


def results(task):
    return sorted(task["result"]["successes"]), sorted(task["result"]["failures"])


@pytest.mark.slow
def test_a_life_from_blank_to_erased(open_with_driver):
    site = open_with_driver(2)
    machine = site.machines["n1"]
    site.succeed("verify_site")
    assert "prepare_nodes first" in errors_of(site.run("deploy_nodes", "n1"))[0]

    site.succeed("prepare_nodes", "n1")
    assert (site.state_of("n1"), machine.power, machine.installs) == ("Ready", PowerState.OFF, 0)
    assert len(site.get("/nodes/n1")["inventory"]["disks"]) == 2

    site.succeed("deploy_nodes", "n1")
    assert (site.state_of("n1"), machine.hostname, machine.running) == ("Deployed", "n1", "system")
    assert [(one["hostname"], one["status_name"]) for one in site.get("/nodes")] == [("n1", "Deployed")]
    assert any(data["generator"].startswith("deploy:") for data in site.get("/nodes/n1/builddata"))
    digest, counters = site.get("/nodes/n1")["design_digest"], site.counters()

    # Neither a repeat, nor a changed design, nor one that cannot be installed disturbs the running system.
    def resize_root(size):
        site.edit_design(
            lambda documents: named(documents, "HostProfile", "base")["storage"]["physical_devices"]["system-disk"][
                "partitions"
            ][0].update(size=size)
        )

    resize_root("900t")
    site.deploy("n1")
    assert "does not fit" in errors_of(site.run("redeploy_nodes", "n1"))[0]
    assert (site.counters(), site.state_of("n1"), site.get("/nodes/n1")["design_digest"]) == (
        counters,
        "Deployed",
        digest,
    )

    resize_root("60g")
    site.succeed("redeploy_nodes", "n1")
    assert machine.installs == 2
    assert site.get("/nodes/n1")["design_digest"] not in (None, digest)

    site.succeed("destroy_nodes", "n1")
    assert (site.state_of("n1"), machine.erases, machine.power, machine.hostname) == ("Erased", 1, PowerState.OFF, None)
    assert site.get("/nodes") == []
    assert site.counters()["n2"] == (0, 0, 0)


@pytest.mark.slow
def test_each_fault_fails_its_own_node(open_with_driver):
    site = open_with_driver(3)
    site.machines["n2"].faults.add(Fault.INSTALL_FAILS)
    site.machines["n3"].faults.add(Fault.BOOT_ACTION_FAILS)
    site.succeed("prepare_nodes")

    assert results(site.run("deploy_nodes")) == (["n1"], ["n2", "n3"])
    assert [site.state_of(name) for name in ("n2", "n3")] == ["Failed deployment", "Failed boot actions"]
    assert [site.machines[name].power for name in ("n2", "n3")] == [PowerState.OFF, PowerState.ON]

    site.machines["n2"].faults.clear()
    assert results(site.run("deploy_nodes")) == (["n1", "n2"], ["n3"])
    assert site.machines["n3"].installs == 1


def test_a_machine_that_never_appears_times_out_and_is_switched_off(open_with_driver):
    site = open_with_driver(1, "\n[timeouts]\nidentify_node = 0.003")
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)

    assert "identify_node failed: timed out" in errors_of(site.run("prepare_nodes"))[0]
    assert (site.state_of("n1"), site.machines["n1"].power) == ("Failed commissioning", PowerState.OFF)


def test_a_cancel_stops_the_installer_and_a_restart_does_not(open_with_driver):
    site = open_with_driver(1)
    machine = site.machines["n1"]
    site.succeed("prepare_nodes")
    site.hold_installs(True)
    task = site.post("deploy_nodes")
    eventually(lambda: machine.installs)

    assert site.request("POST", f"/tasks/{task}/cancel").ok
    assert site.wait(task)["status"] == "terminated"
    eventually(lambda: machine.power is PowerState.OFF, seconds=5)
    assert site.state_of("n1") == "Failed deployment"

    site.hold_installs(False)
    task = site.post("deploy_nodes")
    eventually(lambda: machine.installs == 2)
    site.stop()
    site.start()
    assert results(site.wait(task)) == (["n1"], [])
    assert machine.installs == 2


@pytest.mark.slow
def test_machines_that_are_not_ours_to_touch(open_with_driver):
    site = open_with_driver(4)
    for name in ("n1", "n2"):
        site.machines[name].load_foreign_system()
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n3")["metadata"].update(protected=True))

    assert results(site.run("prepare_nodes")) == (["n4"], ["n1", "n2", "n3"])
    site.succeed("prepare_nodes", "n2", adopt=True)
    site.succeed("deploy_nodes", "n2")
    assert site.get("/nodes/n2")["design_digest"]
    assert results(site.run("destroy_nodes", "n2", "n3")) == ([], ["n2", "n3"])
    counters = site.counters()
    assert [counters[name] for name in ("n1", "n2", "n3")] == [(0, 0, 0)] * 3

    # A mistyped BMC address: n4 and n1 change places.
    def swap(documents):
        one, other = (named(documents, "BaremetalNode", name)["addressing"] for name in ("n1", "n4"))
        one[-1], other[-1] = other[-1], one[-1]

    site.edit_design(swap)
    for action in ("deploy_nodes", "destroy_nodes"):
        assert results(site.run(action, "n1", "n4", approve_wipes=["n1", "n4"])) == ([], ["n1", "n4"])
    assert site.counters() == counters

    site.edit_design(swap)
    site.succeed("prepare_nodes", "n1", approve_wipes=["n1"])
    assert site.state_of("n1") == "Ready"


@pytest.mark.slow
def test_a_plan_installs_and_removes(open_with_driver):
    site = open_with_driver(2)

    def apply():
        plan = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()
        site.succeed("apply_plan", plan_id=plan["plan_id"], approve_wipes=[one["node"] for one in plan["changes"]])
        return {one["node"]: one["change"] for one in plan["changes"]}

    assert apply() == {"n1": "install", "n2": "install"}
    site.edit_design(lambda documents: documents.remove(next(d for d in documents if d["metadata"]["name"] == "n2")))
    assert apply() == {"n2": "remove"}
    assert [site.counters()[name][1:] for name in ("n1", "n2")] == [(1, 0), (1, 1)]
