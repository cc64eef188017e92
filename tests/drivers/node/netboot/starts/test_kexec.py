"""The jump from the ramdisk into the new system, and the restart that stands in for it."""

import threading
from unittest.mock import Mock

import pytest

from drydock.drivers.node.netboot import handover
from drydock.drivers.node.netboot.starts.kexec import HAS_JUMPED, await_jump, with_kexec
from drydock.objects.errors import TransientError
from drydock.sim.boot import Boot
from drydock.sim.faults import Fault
from tests.support.plans import apply, plan
from tests.support.site import errors_of, eventually, messages_of, named

KEXEC = "[netboot]\nkexec = true\n"


def applied(site):
    task = apply(site, plan(site))
    assert task["result"]["status"] == "success"
    return {name: "\n".join(messages_of(one)) for name, one in site.subtasks(task["task_id"]).items()}


def set_kexec(kind, name, value):
    return lambda documents: named(documents, kind, name).setdefault("platform", {}).update(kexec=value)


def test_a_blank_machine_runs_its_system_after_one_start_and_boots_it_later(open_site):
    site = open_site(1, config=KEXEC)
    assert "boot loader has not been tried" in applied(site)["n1"]
    machine = site.machines["n1"]
    assert (machine.boots, machine.running, site.state_of("n1")) == (1, "system", "Deployed")
    assert machine.boot_override["BootSourceOverrideTarget"] == "Hdd"
    assert site.service.store.mailboxes.ramdisk_of("n1") is None


@pytest.mark.slow
def test_a_profile_overrides_the_option_and_a_change_of_it_plans_nothing(open_site):
    site = open_site(2)
    site.edit_design(set_kexec("HostProfile", "base", True))
    site.edit_design(set_kexec("BaremetalNode", "n2", False))
    applied(site)
    assert [machine.boots for machine in site.machines.values()] == [1, 2]
    site.edit_design(set_kexec("HostProfile", "base", False))
    assert plan(site)["changes"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said"), [(Fault.KEXEC_LOCKED_DOWN, "kexec could not load"), (Fault.KEXEC_HANGS, "silent for 1 s")]
)
def test_the_firmware_starts_the_system_where_kexec_cannot(open_site, fault, said):
    site = open_site(1, config=KEXEC + "kexec_seconds = 1\n")
    machine = site.machines["n1"]
    machine.faults.add(fault)
    assert said in applied(site)["n1"]
    assert (machine.boots, machine.installs, machine.running) == (2, 1, "system")


def report_late(site, monkeypatch, fault=None):
    """Have the system start only once the service has given it up, and is about to call the BMC."""
    is_given_up, jump, reach_power = threading.Event(), Boot.jump, handover.reach_power

    def call_the_bmc(*arguments):
        if not is_given_up.is_set():
            is_given_up.set()
            eventually(lambda: site.machines["n1"].system.token is None)
            if fault:
                raise fault
        return reach_power(*arguments)

    monkeypatch.setattr(Boot, "jump", lambda boot: is_given_up.wait(60) and jump(boot))
    monkeypatch.setattr(handover, "reach_power", call_the_bmc)


@pytest.mark.slow
def test_a_report_from_just_before_the_power_was_cut_is_no_success(open_site, monkeypatch):
    site = open_site(1, config=KEXEC + "kexec_seconds = 1\n")
    report_late(site, monkeypatch)
    assert "Raise [netboot] kexec_seconds" in str(errors_of(apply(site, plan(site))))
    assert site.state_of("n1") == "Failed deployment"


@pytest.mark.slow
def test_a_system_that_reports_before_the_bmc_has_been_reached_is_left_running(open_site, monkeypatch):
    site = open_site(1, config=KEXEC + "kexec_seconds = 1\n")
    report_late(site, monkeypatch, TransientError("the BMC does not answer"))
    assert "boot loader has not been tried" in applied(site)["n1"]
    assert (site.machines["n1"].boots, site.machines["n1"].running) == (1, "system")


@pytest.mark.parametrize(
    ("order", "abilities", "in_profile", "said"),
    [({"whole_disk": {}}, ["kexecs"], None, "whole-disk"), ({}, [], None, "too old"), ({}, ["kexecs"], False, "")],
)
def test_some_orders_go_without(order, abilities, in_profile, said):
    context = Mock(inbox={"hello": {"abilities": abilities}}, **{"node.kexec": in_profile})
    sent, messages = with_kexec(order, context, Mock(kexec=True))
    assert sent == order
    assert [said in message.text for message in messages] == ([True] if said else [])


@pytest.mark.parametrize(("progress_at", "has_jumped"), [(9, None), (11, True)])
def test_only_progress_after_the_installers_last_word_is_the_systems(progress_at, has_jumped):
    inbox = {"done": {"result": {"kexec": True}, "at": 10}, "progress": {"at": progress_at}}
    assert HAS_JUMPED.of(await_jump(Mock(inbox=inbox, progress={}, power_request=None), 300)) is has_jumped
