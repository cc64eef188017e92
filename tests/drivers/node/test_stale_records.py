"""People use machines without telling Drydock. Every node driver must look before it believes its record."""

import pytest

from drydock.objects.machines import PowerState
from tests.support.site import errors_of, eventually, messages_of, named


def said(site, task, node):
    return "\n".join(messages_of(site.subtasks(task["task_id"])[node]))


@pytest.mark.slow
def test_a_machine_that_runs_although_nothing_is_installed_is_not_rebooted(open_with_driver):
    site = open_with_driver(4)
    site.machines["n3"].faults.add("install-fails")
    site.succeed("prepare_nodes")
    site.succeed("destroy_nodes", "n2")
    site.run("deploy_nodes", "n3")
    names = ("n1", "n2", "n3")
    assert [site.state_of(name) for name in names] == ["Ready", "Erased", "Failed deployment"]
    for machine in site.machines.values():
        machine.load_foreign_system()
    before = site.counters()

    for action in ("deploy_nodes", "redeploy_nodes", "destroy_nodes"):
        assert site.run(action, *names)["result"]["successes"] == [], action
    assert all("approve_wipes" in error for error in errors_of(site.run("prepare_nodes", "n1", "n2")))
    assert site.counters() == before

    site.succeed("power_off_nodes", "n1")
    assert site.machines["n1"].power is PowerState.OFF
    site.succeed("deploy_nodes", "n4", approve_wipes=["n4"])
    assert site.machines["n4"].hostname == "n4"


@pytest.mark.slow
def test_a_destroy_looks_at_the_disks_of_a_node_that_is_recorded_as_erased(open_with_driver):
    site = open_with_driver(2)
    site.succeed("prepare_nodes")
    site.succeed("destroy_nodes", all_nodes=True)
    site.machines["n1"].load_foreign_system(running=False)

    task = site.run("destroy_nodes", all_nodes=True)

    assert task["result"]["failures"] == ["n1"]
    assert "approve_wipes" in errors_of(task)[0]
    assert site.machines["n1"].hostname == "foreign"
    site.succeed("destroy_nodes", "n1", approve_wipes=["n1"])
    assert all(disk.blank for disk in site.machines["n1"].disks.values())


@pytest.mark.slow
def test_already_deployed_warns_of_a_machine_that_is_off(open_with_driver):
    site = open_with_driver(2)
    site.deploy()
    site.machines["n1"].power_off()
    task = site.succeed("deploy_nodes")
    assert "Warning: the machine's power is off" in said(site, task, "n1")
    assert "Warning" not in said(site, task, "n2")
    assert site.get("/nodes/n1")["power"] == "off"


@pytest.mark.slow
def test_an_adoption_adopts_or_fails_and_never_switches_the_power(open_with_driver):
    site = open_with_driver(5)
    site.machines["n2"].faults.add("install-fails")
    site.machines["n3"].faults.add("boot-action-fails")
    site.succeed("prepare_nodes", "n1", "n2", "n3", "n4")
    site.run("deploy_nodes", "n2", "n3")
    for name in ("n1", "n2"):
        site.machines[name].load_foreign_system()
    site.machines["n5"].load_foreign_system(running=False)
    before = site.counters()

    task = site.run("prepare_nodes", adopt=True, approve_wipes=["n4", "n5"])

    assert task["result"]["failures"] == ["n4", "n5"]
    assert all("power is off" in error for error in errors_of(task))
    assert {site.state_of(name) for name in ("n1", "n2", "n3")} == {"Deployed"}
    events = {event["context"]: event["user"] for event in site.get("/events") if " adopted by " in event["message"]}
    assert events == dict.fromkeys(("n1", "n2", "n3"), "admin")
    site.succeed("deploy_nodes", "n1", "n2", "n3")
    assert site.run("destroy_nodes", "n1", "n2")["result"]["successes"] == []
    assert site.counters() == before


@pytest.mark.parametrize("step", ["check_design", "name_machine"])
@pytest.mark.slow
def test_a_maas_redeploy_that_is_cancelled_before_the_install_leaves_the_old_system_running(
    open_maas_site, hold_step, step
):
    site, _ = open_maas_site(1)
    site.succeed("prepare_site")
    site.deploy()
    with hold_step(step) as held:
        task_id = site.post("redeploy_nodes", "n1")
        held.wait()
        site.request("POST", f"/tasks/{task_id}/cancel")
    site.wait(task_id)

    machine = site.machines["n1"]
    eventually(lambda: machine.running == "system")
    assert machine.installs == 1
    assert site.get("/nodes/n1")["power"] == "on"
    assert site.state_of("n1") == ("Deployed" if step == "check_design" else "Failed deployment")


@pytest.mark.slow
def test_a_machine_that_was_left_in_the_ramdisk_is_ours_only_while_its_agent_answers(open_site, monkeypatch):
    monkeypatch.setattr("drydock.agent.link._ALIVE_SECONDS", 0.1)
    site = open_site(
        2, config="[netboot]\nkeep_failed_ramdisk = true", faults={"n1": "install-fails", "n2": "install-fails"}
    )
    site.succeed("prepare_nodes")
    site.run("deploy_nodes")
    assert {machine.running for machine in site.machines.values()} == {"ramdisk"}
    assert "own ramdisk" in errors_of(site.run("prepare_nodes", "n1", adopt=True))[0]
    site.machines["n1"].faults.clear()
    site.machines["n2"].load_foreign_system()

    task = site.run("deploy_nodes")

    assert task["result"]["successes"] == ["n1"]
    assert "was not rebooted" in errors_of(task)[0]
    assert site.machines["n2"].running == "system"


@pytest.mark.parametrize("action", ["redeploy_nodes", "destroy_nodes"])
def test_an_order_that_the_agent_never_began_is_taken_back(open_site, monkeypatch, action):
    site = open_site(1)
    site.deploy()
    machine, before = site.machines["n1"], site.get("/nodes/n1")
    site.edit_design(lambda documents: documents.reverse())
    monkeypatch.setattr("drydock.agent.link._POLL_SECONDS", (600,))
    task_id = site.post(action, "n1")
    eventually(lambda: site.state_of("n1") != "Deployed")

    site.request("POST", f"/tasks/{task_id}/cancel")
    site.wait(task_id)

    eventually(lambda: machine.running == "system")
    after = site.get("/nodes/n1")
    for key in ("state", "power", "design_digest", "image"):
        assert after[key] == before[key], key


def test_an_approved_stranger_is_started_again_if_the_apply_stops_before_writing(open_site, hold_step):
    site = open_site(1)
    site.machines["n1"].load_foreign_system()
    plan = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()
    with hold_step("apply_node_storage") as held:
        task_id = site.post("apply_plan", plan_id=plan["plan_id"], approve_wipes=["n1"])
        held.wait()
        site.request("POST", f"/tasks/{task_id}/cancel")
    site.wait(task_id)
    eventually(lambda: site.machines["n1"].running == "system")
    assert site.machines["n1"].hostname == "foreign"


def test_the_old_system_comes_back_in_its_own_boot_mode_although_the_bmc_is_busy(open_site, hold_step):
    def design_mode(mode):
        site.edit_design(lambda documents: named(documents, "HardwareProfile", "1u-server").update(boot_mode=mode))

    site = open_site(1)
    machine = site.machines["n1"]
    design_mode("bios")
    site.deploy()
    design_mode("uefi")
    with hold_step("order_erase") as held:
        task_id = site.post("destroy_nodes", "n1")
        held.wait()
        assert machine.boot_override["BootSourceOverrideMode"] == "UEFI"
        site.rack.bmcs["n1"].server_errors = 6
        site.request("POST", f"/tasks/{task_id}/cancel")
    site.wait(task_id)
    eventually(lambda: machine.running == "system")
    assert machine.boot_override["BootSourceOverrideMode"] == "Legacy"
