"""`configure_nodes` against the simulated vendors."""

import threading

import pytest

from drydock.objects.machines import PowerState
from drydock.sim.board import ENABLED, TARGET
from drydock.sim.components.jobs import Jobs
from drydock.sim.faults import Fault
from tests.support.bios import EVERY_VENDOR, adopt_running, applied, bios_of, design_hardware, efforts, failure_of
from tests.support.site import PATIENCE_SECONDS, eventually


@pytest.mark.slow
def test_every_vendor_converges_with_one_reboot_and_a_second_run_does_nothing(open_site):
    site = open_site(6, vendor=EVERY_VENDOR, post_seconds=0.2)
    adopt_running(site)
    design_hardware(site, bios={"smt": False, "SR-IOV": "on"}, secure_boot=True)

    site.succeed("configure_nodes")

    assert {name: applied(site, name) for name in site.machines} == {
        "n1": ["LogicalProc=Disabled", "SriovGlobalEnable=Enabled", "secure_boot=True"],
        "n2": ["ProcHyperthreading=Disabled", "Sriov=Enabled", "secure_boot=True"],
        "n3": ["Processors_HyperThreading=Disabled", "DevicesandIOPorts_SRIOV=Enabled", "secure_boot=True"],
        "n4": ["Hyper_Threading_ALL__F27F=Disable", "SR_IOVSupport_0047=Enabled", "secure_boot=True"],
        "n5": [
            "ProcessorHyperThreadingDisable=Disabled",
            "SriovSupport=Enabled",
            "SRIOVEnable=Enable",
            "secure_boot=True",
        ],
        "n6": ["Hyper-Threading=Disabled", "SriovSupport=Enabled", "secure_boot=True"],
    }
    assert {(machine.boots, machine.power) for machine in site.machines.values()} == {(1, PowerState.ON)}
    before = efforts(site)
    site.request("PUT", "/nodes/n1/lock", json={"reason": "in use"})
    site.succeed("configure_nodes")
    assert efforts(site) == before


@pytest.mark.slow
def test_what_must_not_be_configured_is_left_untouched(open_site):
    site = open_site(8)
    adopt_running(site, "n2", "n3", "n4", "n5", "n6")
    site.machines["n1"].load_foreign_system()
    site.request("PUT", "/nodes/n2/lock", json={"reason": "in use"})
    bios_of(site, "n3").stage({"PowerProfile": "Performance"})
    bios_of(site, "n4").stage({"BootTimeout": 9})
    bios_of(site, "n5").pending_secure_boot = True
    site.machines["n6"].boot_override |= {TARGET: "BiosSetup", ENABLED: "Once"}
    # Neither Drydock's own override nor the design's own value is somebody else's change.
    site.machines["n7"].boot_override |= {TARGET: "Pxe", ENABLED: "Once"}
    bios_of(site, "n8").stage({"BootTimeout": 7})
    design_hardware(site, bios={"BootTimeout": "07", "QuietBoot": "off", "AssetTag": "007"})

    task = site.run("configure_nodes")

    assert sorted(task["result"]["successes"]) == ["n7", "n8"]
    for name, words in {
        "n1": "drydock node adopt n1",
        "n2": "locked",
        "n3": "PowerProfile: Balanced -> Performance",
        "n4": "BootTimeout: 5 -> 9",
        "n5": "Secure Boot on",
        "n6": "a single boot from BiosSetup",
    }.items():
        assert words in failure_of(task, name)
        assert efforts(site)[name] == (0, 0)
    assert bios_of(site, "n3").pending == {"PowerProfile": "Performance"}
    values = bios_of(site, "n7").attributes
    assert [values[name] for name in ("BootTimeout", "QuietBoot", "AssetTag")] == [7, False, "007"]
    assert site.machines["n7"].power is PowerState.OFF, "it was found off"

    design_hardware(site, bios={"LogicalProcs": "off", "MemorySize": "1", "PowerProfile": "Perfomance", "smt": "off"})
    before = efforts(site)
    failure = failure_of(site.run("configure_nodes", "n7"), "n7")
    assert "did you mean 'LogicalProc'" in failure
    assert "MemorySize is read-only" in failure
    assert "did you mean 'Performance'" in failure
    assert efforts(site) == before


@pytest.mark.slow
def test_a_dells_jobs(open_site):
    site = open_site(5, vendor="dell", post_seconds=0.3)
    adopt_running(site)
    site.machines["n2"].components[Jobs].add("RAIDConfiguration", lambda: None)
    bios_of(site, "n3").stage({"SysProfile": "Custom"}, with_job=False)
    site.machines["n4"].faults.add(Fault.BIOS_DROPS_CHANGES)
    bios_of(site, "n5").stage({"SHA256SetupPassword": "ab" * 32})
    design_hardware(site, bios={"SysProfile": "Custom", "ProcCStates": "off"})

    task = site.run("configure_nodes")

    for name in ("n1", "n3"):
        assert applied(site, name) == ["SysProfile=Custom", "ProcCStates=Disabled"], failure_of(task, name)
        assert site.machines[name].boots == 2
    assert "RAIDConfiguration" in failure_of(task, "n2")
    assert "failed: The firmware could not apply" in failure_of(task, "n4"), "it showed the values while the job ran"
    assert site.machines["n4"].power is PowerState.ON
    assert "SHA256SetupPassword" in failure_of(task, "n5")
    assert not any(digits in str(site.get("/tasks")) + str(site.get("/nodes/n5")) for digits in ("abab", "5e5e"))
    assert efforts(site)["n2"] == efforts(site)["n5"] == (0, 0)


def _when(machine, hook, act):
    """Call `act` each time that the machine's BIOS hears of `hook`."""
    part = machine.components[Jobs]
    inner = getattr(part, hook)
    setattr(part, hook, lambda *arguments: (inner(*arguments), act())[0])


def test_a_change_that_somebody_stages_meanwhile_rides_on_no_reboot(open_site):
    site = open_site(2)
    adopt_running(site)
    theirs, first, second = {"PowerProfile": "Performance"}, bios_of(site, "n1"), bios_of(site, "n2")
    _when(site.machines["n1"], "intercept", lambda: first.writes == 1 and first.stage(theirs))
    _when(site.machines["n2"], "powered_off", lambda: second.stage(theirs))
    design_hardware(site, bios={"smt": "off"})

    task = site.run("configure_nodes")

    assert site.machines["n1"].power_changes == 0
    assert "the machine was left off" in failure_of(task, "n2")
    for name in site.machines:
        assert "somebody else's change is pending" in failure_of(task, name)
        assert site.machines[name].boots == 0
        assert bios_of(site, name).changes_pending == theirs, "ours was taken back, and theirs was not"


@pytest.mark.exhaustive
def test_a_cancel_takes_back_what_is_pending_on_every_vendor(open_site):
    site = open_site(6, vendor=EVERY_VENDOR)
    adopt_running(site)
    cancelled = threading.Event()
    for machine in site.machines.values():
        _when(machine, "powered_off", lambda: cancelled.wait(PATIENCE_SECONDS))
    design_hardware(site, bios={"smt": "off"}, secure_boot=True)
    task_id = site.post("configure_nodes")
    eventually(lambda: all(bmc.resets for bmc in site.rack.bmcs.values()))

    site.request("POST", f"/tasks/{task_id}/cancel")
    cancelled.set()
    site.wait(task_id)

    for name, machine in site.machines.items():
        assert (bios_of(site, name).changes_pending, applied(site, name), machine.power) == ({}, [], PowerState.ON)


def test_the_canary_is_a_node_that_differs_and_a_value_that_the_firmware_drops_stops_the_rollout(open_site):
    site = open_site(3, vendor="lenovo")
    adopt_running(site)
    bios_of(site, "n1").attributes["Processors_HyperThreading"] = "Disabled"
    site.machines["n2"].faults.add(Fault.BIOS_DROPS_CHANGES)
    design_hardware(site, bios={"smt": "off"})
    site.succeed("configure_nodes", "n1")

    task = site.run("configure_nodes", rollout={"canary": 1}, graceful=True)

    assert "is Enabled. The firmware says: Base.1.8.PropertyValueConflict" in failure_of(task, "n2")
    assert site.rack.bmcs["n2"].resets == ["GracefulShutdown", "On"]
    assert "a canary failed" in failure_of(task, "n3")
    assert efforts(site) == {"n1": (0, 0), "n2": (1, 1), "n3": (0, 0)}


@pytest.mark.exhaustive
def test_a_cancel_in_the_self_test_lets_the_firmware_finish_before_the_power_is_cut(open_site):
    site = open_site(6, vendor=EVERY_VENDOR, post_seconds=4)
    design_hardware(site, bios={"smt": "off"})
    tasks = {name: site.post("configure_nodes", name) for name in site.machines}

    def cancel_those_that_have_started():
        for name in [name for name in waiting if site.machines[name].boots]:
            waiting.remove(name)
            site.request("POST", f"/tasks/{tasks[name]}/cancel")
        return not waiting

    waiting = set(tasks)
    eventually(cancel_those_that_have_started)

    for name, machine in site.machines.items():
        site.wait(tasks[name])
        assert (len(applied(site, name)), bios_of(site, name).changes_pending) == (1, {}), name
        assert (machine.boots, machine.power) == (1, PowerState.OFF), name


@pytest.mark.exhaustive
def test_a_setting_that_appears_only_after_another_takes_a_second_pass(open_site):
    site = open_site(1, vendor="supermicro")
    design_hardware(site, bios={"WatchDogAction_0034": "NMI", "WatchDogFunction_0033": "on"})
    site.succeed("configure_nodes")
    assert applied(site, "n1") == ["WatchDogFunction_0033=Enabled", "WatchDogAction_0034=NMI"]
