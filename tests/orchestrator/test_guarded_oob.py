"""Between a step and a BMC: the machine is confirmed at each call, and no request is forgotten."""

import threading
from types import SimpleNamespace
from typing import Protocol, runtime_checkable

import pytest

from drydock.drivers.abilities import LackingAbilityError, ability, changes_nothing
from drydock.drivers.node.netboot.driver import NetbootDriver
from drydock.drivers.oob.redfish import readings
from drydock.drivers.oob.router import OobRouter
from drydock.drivers.steps import Recipe, Step, StepContext
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, NodeRecord, PowerState
from drydock.objects.outcomes import Done
from drydock.objects.power import PowerRequest
from drydock.objects.site import Bmc
from drydock.objects.tasks import Action, Run, Task, TaskOptions
from drydock.orchestrator.guarded_oob import GuardedOob, PowerWatch, watching
from tests.support.site import errors_of, eventually

ON, OFF = PowerState.ON, PowerState.OFF


def hold_requests(bmc):
    """Have the BMC accept resets and go on reporting the old power. Return what makes it carry them out."""
    switch, accepted = bmc._switch, []
    bmc._switch = accepted.append

    def release():
        bmc._switch = switch
        for reset_type in accepted:
            switch(reset_type)

    return release


def waiting_for(site, task_id):
    return site.subtasks(task_id)["n1"]["steps"][-1]["waiting_for"] or ""


@pytest.mark.parametrize("action", ["redeploy_nodes", "destroy_nodes", "reboot_nodes", "power_off_nodes"])
@pytest.mark.slow
def test_a_cancel_waits_for_a_power_off_that_is_under_way_and_then_undoes_it(open_site, action):
    site = open_site(1, config="[DEFAULT]\npower_lag_seconds = 600")
    site.deploy()
    bmc, machine = site.rack.bmcs["n1"], site.machines["n1"]
    release, resets = hold_requests(bmc), len(bmc.resets)
    task_id = site.post(action, "n1")
    eventually(lambda: len(bmc.resets) > resets)
    site.stop()
    site.start()

    site.request("POST", f"/tasks/{task_id}/cancel")
    eventually(lambda: "power to go on" in waiting_for(site, task_id))
    assert site.get("/nodes/n1")["power"] == "changing"
    release()

    assert site.wait(task_id)["status"] == "terminated"
    eventually(lambda: machine.running == "system")
    assert site.get("/nodes/n1")["power"] == "on"
    assert site.state_of("n1") == "Deployed"


def test_a_request_that_the_bmc_dropped_is_not_awaited_for_ever(open_site):
    site = open_site(1, config="[DEFAULT]\npower_lag_seconds = 1")
    site.deploy()
    bmc = site.rack.bmcs["n1"]
    resets = len(bmc.resets)
    hold_requests(bmc)
    task_id = site.post("reboot_nodes")
    eventually(lambda: len(bmc.resets) > resets)
    site.request("POST", f"/tasks/{task_id}/cancel")
    assert errors_of(site.wait(task_id)) == ["n1: power_off_node failed: cancelled by admin"]
    assert site.get("/nodes/n1")["power"] == "on"


def test_a_request_that_was_sent_twice_is_over_only_when_the_second_copy_is():
    once = PowerRequest.sending(OFF, 100, 60, None)
    assert once.after_reading(ON, 105) == once
    assert once.after_reading(OFF, 108) is None
    assert once.after_reading(ON, 160) is None

    seen = PowerRequest.sending(OFF, 105, 60, once).after_reading(OFF, 108)
    assert seen.after_reading(OFF, 112.9) == seen
    assert seen.after_reading(OFF, 113) is None


@pytest.mark.parametrize(
    ("action", "step", "is_bound", "meanwhile"),
    [
        ("redeploy_nodes", "power_off_node", True, None),
        ("redeploy_nodes", "set_node_boot", True, "the session is unknown there"),
        ("redeploy_nodes", "set_node_boot", True, "the read-back grows old"),
        ("redeploy_nodes", "power_on_node", True, "the session is unknown there"),
        ("redeploy_nodes", "stop_installer", True, None),
        ("reboot_nodes", "power_off_node", False, None),
    ],
)
def test_an_address_that_passes_to_another_machine_in_mid_task_gets_no_change(
    open_site, hold_step, monkeypatch, action, step, is_bound, meanwhile
):
    site = open_site(2)
    if is_bound:
        site.deploy("n1")
    else:
        site.machines["n1"].load_foreign_system()
    other = site.machines["n2"]
    other.load_foreign_system()
    boot = dict(other.boot_override)
    with hold_step(step) as held:
        task_id = site.post(action, "n1")
        held.wait()
        site.rack.bmcs["n1"]._machine = other
        if meanwhile == "the session is unknown there":
            site.rack.bmcs["n1"].sessions.clear()
        elif meanwhile == "the read-back grows old":
            monkeypatch.setattr(readings, "_FRESH_SECONDS", 0)

    assert "may have passed to another machine" in errors_of(site.wait(task_id))[0]
    assert other.power_changes == 0
    assert other.boot_override == boot


def test_a_change_is_not_sent_again_to_a_bmc_that_took_over_the_address_during_the_call(open_site, monkeypatch):
    site = open_site(2)
    site.deploy("n1")
    site.machines["n2"].load_foreign_system()
    bmc, answer, swapped = site.rack.bmcs["n1"], site.rack.bmcs["n1"]._answer, threading.Event()

    def swap_at_the_reset(exchange, method, path):
        if "Reset" in path and not swapped.is_set():
            swapped.set()
            bmc._machine = site.machines["n2"]
            bmc.sessions.clear()
        answer(exchange, method, path)

    monkeypatch.setattr(bmc, "_answer", swap_at_the_reset)
    assert site.run("power_off_nodes", "n1")["result"]["failures"] == ["n1"]
    assert swapped.is_set()
    assert site.machines["n2"].power is ON


def test_a_driver_that_does_not_check_identity_itself_is_asked_first():
    class Driver:
        def __init__(self):
            self.changes = []

        def identify(self, bmc):
            return Identity.of(serial="B")

        def set_power(self, bmc, state):
            self.changes.append(state)

        def set_boot_device(self, bmc, device, mode):
            self.changes.append(device)

    driver = Driver()
    router = OobRouter({"plain": driver}, lambda bmc: bmc)
    wrong, right = (Bmc("plain", "127.0.0.1", {}, "n1", Identity.of(serial=serial)) for serial in "AB")
    with pytest.raises(DrydockError, match="now reports serial B"):
        router.set_power(wrong, OFF)
    with pytest.raises(DrydockError, match="now reports serial B"):
        router.set_boot_device(wrong, BootDevice.NETWORK, None)
    router.set_power(right, ON)
    assert driver.changes == [ON]


def test_a_plugin_that_does_not_wait_between_off_and_on_is_made_to(open_site, monkeypatch):
    def recipes(driver):
        def cycle(context):
            for state in (OFF, ON):
                driver._services.oob.set_power(context.node.bmc, state)
            return Done()

        return {Action.REBOOT_NODES: Recipe((Step("cycle", cycle, tries=1),))}

    monkeypatch.setattr(NetbootDriver, "node_recipes", recipes)
    site = open_site(1, config="[DEFAULT]\npower_lag_seconds = 600")
    site.machines["n1"].load_foreign_system()
    bmc = site.rack.bmcs["n1"]
    release, task_id = hold_requests(bmc), site.post("reboot_nodes")
    eventually(lambda: bmc.requests > 12)
    release()
    assert site.wait(task_id)["result"]["status"] == "success"
    assert bmc.resets == ["ForceOff", "On"]


def test_a_request_that_was_slow_to_send_is_under_way_for_the_whole_lag_after_that():
    clock, stored = [100.0], []

    class SlowDriver:
        def power_state(self, bmc):
            return ON

        def set_power(self, bmc, state):
            clock[0] += 90

    record = NodeRecord(name="n1", state="Deployed", identity=Identity.of(serial="A"), bmc=None)
    task = Task(
        **dict.fromkeys(Task.__dataclass_fields__)
        | {"node_name": "n1", "run": Run(failure="x"), "options": TaskOptions()}
    )
    site = SimpleNamespace(nodes={"n1": SimpleNamespace(boot_mac=None, serial=None)})
    oob = GuardedOob(SlowDriver(), None, lambda name, request: stored.append(request.expires), 60)
    with watching(PowerWatch(StepContext(task, 100, lambda: site, record), lambda: clock[0], None)):
        oob.set_power(Bmc("slow", None, {}, "n1"), OFF)
    assert stored == [220, 250]


@runtime_checkable
class Lamp(Protocol):
    @changes_nothing
    def is_lit(self, bmc): ...

    def light(self, bmc): ...


def test_an_optional_ability_reaches_only_the_nodes_own_machine():
    class Driver:
        serial, lit = "A", 0

        def identify(self, bmc):
            return Identity.of(serial=self.serial)

        def is_lit(self, bmc):
            return bool(self.lit)

        def light(self, bmc):
            self.lit += 1

    driver, bmc = Driver(), Bmc("lamp", "127.0.0.1", {}, "n1")
    record = NodeRecord(name="n1", state="Deployed", identity=Identity.of(serial="A"), bmc=None)
    given = {"node_name": "n1", "run": Run(failure="x"), "options": TaskOptions()}
    task = Task(**dict.fromkeys(Task.__dataclass_fields__) | given)
    site = SimpleNamespace(nodes={"n1": SimpleNamespace(boot_mac=None, serial=None)})
    lamp = ability(GuardedOob(OobRouter({"lamp": driver, "dark": object()}, lambda bmc: bmc), None, None, 60), Lamp)
    with watching(PowerWatch(StepContext(task, 100, lambda: site, record), lambda: 100, None)):
        lamp.light(bmc)
        assert lamp.is_lit(bmc)
        driver.serial = "B"
        for call in (lamp.light, lamp.is_lit):
            with pytest.raises(DrydockError, match="now reports serial B"):
                call(bmc)
        with pytest.raises(LackingAbilityError, match="dark cannot light"):
            lamp.light(Bmc("dark", None, {}, "n1"))
    assert driver.lit == 1
