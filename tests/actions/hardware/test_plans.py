"""The plan's `configure` change, and hardware in a plan's install."""

import pytest

from drydock.sim.faults import Fault
from tests.support.bios import EVERY_VENDOR, adopt_running, applied, bios_of, design_hardware, efforts, failure_of
from tests.support.plans import apply, edit_node, kinds, plan, post_apply
from tests.support.site import messages_of


@pytest.mark.slow
def test_a_plan_shows_the_values_and_needs_consent_to_reboot(open_site):
    site = open_site(3, vendor="supermicro")
    adopt_running(site)
    assert plan(site)["changes"] == []
    design_hardware(site, bios={"smt": "on"})
    assert "bios.smt: unknown -> on" in plan(site)["changes"][0]["reasons"]
    site.succeed("configure_nodes")
    assert plan(site)["changes"] == []

    # The registry's own name for Disable, which the machine never reads back.
    design_hardware(site, bios={"Hyper_Threading_ALL__F27F": "1"})
    edit_node(site, "n1", lambda node: node["metadata"].update(owner_data={"tier": "gold"}))
    site.request("PUT", "/nodes/n3/lock", json={"reason": "in use"})
    drifted = site.subtasks(site.succeed("check_drift", "n2")["task_id"])["n2"]
    assert any("F27F: expected Disable;" in message for message in messages_of(drifted))
    made = plan(site)

    change = made["changes"][1]
    assert kinds(made) == dict.fromkeys(site.machines, "configure")
    assert (change["wipes"], change["reboots"], change["disks"]) == (False, 1, [])
    assert change["fields"] == [{"field": "bios.Hyper_Threading_ALL__F27F", "before": "Enable", "after": "Disable"}]
    assert change["read_at"] and any("before this plan" in reason for reason in change["reasons"])
    refused = post_apply(site, made)
    assert refused.status_code == 409 and "approve_reboots" in refused.text
    task = apply(site, made, approve_reboots=True, rollout={"canary": 1})
    assert task["result"]["failures"] == ["n3"], failure_of(task, "n1")
    assert efforts(site) == {"n1": (1, 1), "n2": (1, 1), "n3": (0, 0)}
    assert kinds(plan(site)) == {"n3": "configure"}


@pytest.mark.slow
def test_an_install_shares_its_boot_and_stops_for_somebody_elses_change(open_site):
    site = open_site(4)
    site.deploy("n1")
    site.machines["n2"].faults.add(Fault.SECURE_BOOT)
    site.machines["n3"].faults.add(Fault.FOREIGN_BIOS_CHANGE)
    site.machines["n4"].load_foreign_system()
    design_hardware(site, bios={"smt": "off"}, secure_boot=False)

    task = apply(site, plan(site), approve=[], install_blank=True, approve_reboots=True)

    assert sorted(task["result"]["successes"]) == ["n1", "n2"], task
    assert site.machines["n2"].boots == 2, "as for an install alone"
    assert applied(site, "n2") == ["LogicalProc=Disabled", "secure_boot=False"]
    assert "somebody else's change" in failure_of(task, "n3")
    assert efforts(site)["n3"] == efforts(site)["n4"] == (0, 0)
    assert kinds(plan(site)) == {"n3": "install", "n4": "install"}


@pytest.mark.exhaustive
def test_every_vendor_is_installed_and_reinstalled_with_secure_boot(open_site):
    site = open_site(6, vendor=EVERY_VENDOR)
    design_hardware(site, bios={"sriov": "on"}, secure_boot=True)
    assert apply(site, plan(site))["result"]["failures"] == []
    assert {machine.boots for machine in site.machines.values()} == {3}, "Secure Boot alone takes one of its own"

    design_hardware(site, bios={"sriov": "on", "smt": "off"})
    for name in site.machines:
        edit_node(site, name, lambda node: node.update(platform={"kernel_params": {"quiet": "true"}}))
    made = plan(site)
    assert {(change["change"], change["reboots"]) for change in made["changes"]} == {("reinstall", 0)}
    assert apply(site, made)["result"]["failures"] == []

    assert {(one.boots, one.installs) for one in site.machines.values()} == {(5, 2)}, "it stays on for a reinstall"
    assert all(bios_of(site, name).secure_boot for name in site.machines)
    assert plan(site)["changes"] == []


@pytest.mark.exhaustive
def test_a_dells_job_for_our_own_boot_mode_is_no_foreign_change(open_site):
    site = open_site(1, vendor="dell")
    design_hardware(site, bios={"smt": "off"}, boot_mode="bios")
    assert apply(site, plan(site))["result"]["failures"] == []
    assert (applied(site, "n1"), site.machines["n1"].boots) == (["BootMode=Bios", "LogicalProc=Disabled"], 2)


@pytest.mark.exhaustive
def test_with_maas_the_settings_come_first(open_maas_site):
    site, _ = open_maas_site(1)
    design_hardware(site, bios={"smt": "off"})
    task = apply(site, plan(site))
    assert task["result"]["failures"] == [], failure_of(task, "n1")
    assert (applied(site, "n1"), plan(site)["changes"]) == (["LogicalProc=Disabled"], [])


@pytest.mark.slow
def test_settings_that_are_left_to_apply_take_a_waiting_ramdisk_through_a_restart(open_site):
    site = open_site(1, config="[netboot]\nkeep_ramdisk_minutes = 30\n")
    site.succeed("prepare_nodes")
    design_hardware(site, bios={"smt": "off"})
    assert apply(site, plan(site))["result"]["successes"] == ["n1"]
    assert (applied(site, "n1"), site.machines["n1"].boots) == (["LogicalProc=Disabled"], 3)
