"""What only MAAS can get wrong about a machine that has moved since it was last seen."""

import pytest

from drydock.drivers.node.maas.machine_steps import Maas
from tests.support.plans import apply, plan
from tests.support.site import errors_of, named

pytestmark = pytest.mark.slow


@pytest.fixture
def prepared(open_maas_site):
    def open_one(count):
        site, maas = open_maas_site(count)
        site.succeed("prepare_site")
        site.succeed("prepare_nodes")
        return site, maas

    return open_one


def test_install_blank_spares_a_machine_with_partitions(open_maas_site):
    site, _ = open_maas_site(2)
    site.machines["n2"].load_foreign_system(running=False)
    task = apply(site, plan(site), approve=[], install_blank=True)
    assert task["result"]["successes"] == ["n1"]
    assert "holds partitions" in errors_of(task)[0]
    assert site.machines["n2"].hostname == "foreign"


def test_without_the_bmc_maas_is_asked_for_a_fresh_reading(prepared):
    site, maas = prepared(3)
    site.machines["n1"].load_foreign_system()
    maas.machine("n2").read_power = lambda: "error"
    for machine in site.machines.values():
        machine.faults.add("dead-bmc")
    running, unknown = sorted(errors_of(site.run("deploy_nodes")))
    assert "is running a system" in running
    assert "can tell that the machine is off" in unknown
    assert [machine.installs for machine in site.machines.values()] == [0, 0, 1]


def test_a_lock_that_comes_while_the_erasure_is_being_ordered_stops_it(prepared, hold_step):
    site, _ = prepared(1)
    with hold_step("order_erase") as held:
        task_id = site.post("destroy_nodes", "n1")
        held.wait()
        site.request("PUT", "/nodes/n1/lock", json={"reason": "wait"})
    assert "locked" in errors_of(site.wait(task_id))[0]
    assert site.machines["n1"].erases == 0


def test_a_running_machine_that_was_never_switched_is_not_switched_by_the_clean_up(open_maas_site, hold_step):
    site, _ = open_maas_site(1)
    machine = site.machines["n1"]
    machine.load_foreign_system()
    boot = dict(machine.boot_override)
    with hold_step("find_machine") as held:
        task_id = site.post("prepare_nodes", approve_wipes=["n1"])
        held.wait()
        site.request("PUT", "/nodes/n1/lock", json={"reason": "wait"})
    assert "locked" in errors_of(site.wait(task_id))[0]
    assert machine.power_changes == 0
    assert machine.boot_override == boot


def test_maas_is_not_asked_to_switch_a_bmc_that_now_leads_to_another_machine(prepared, hold_step):
    site, maas = prepared(2)
    with hold_step("deploy_node") as held:
        task_id = site.post("deploy_nodes", "n1")
        held.wait()
        site.rack.bmcs["n1"]._machine = site.machines["n2"]
    assert "may have passed to another machine" in errors_of(site.wait(task_id))[0]
    assert "deploy" not in [call.op for call in maas.writes()]


def test_that_check_relies_on_no_earlier_reading(prepared, monkeypatch):
    (site, maas), start = prepared(2), Maas.start

    def start_after_a_reading(self, context, *arguments):
        self.services.oob.power_state(context.node.bmc)
        site.rack.bmcs["n1"]._machine = site.machines["n2"]
        start(self, context, *arguments)

    monkeypatch.setattr(Maas, "start", start_after_a_reading)
    assert "may have passed to another machine" in errors_of(site.run("deploy_nodes", "n1"))[0]
    assert "deploy" not in [call.op for call in maas.writes()]


def test_a_machine_that_somebody_released_meanwhile_is_still_erased(prepared, hold_step):
    site, maas = prepared(1)
    with hold_step("destroy_node") as held:
        task_id = site.post("destroy_nodes", "n1")
        held.wait()
        maas.machine("n1").released()
    assert site.wait(task_id)["result"]["status"] == "success"
    assert site.machines["n1"].erases == 1


def test_a_shared_uuid_does_not_confirm_maas_s_machine_and_the_design_s_serial_holds_without_the_bmc(open_maas_site):
    site, maas = open_maas_site(3)
    for machine in site.machines.values():
        machine.hardware = machine.hardware.model_copy(update={"uuid": site.machines["n1"].hardware.uuid})
    maas.already_deployed("n1").power["power_address"] = site.rack.bmcs["n2"].address
    maas.machine("n1").hostname = "n2"
    maas.already_deployed("n3")
    site.machines["n3"].faults.add("dead-bmc")
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n3")["metadata"].update(serial="OTHER"))
    twin, by_serial = sorted(errors_of(site.run("destroy_nodes", "n2", "n3")))
    assert "but the node's BMC reports" in twin
    assert "metadata.serial OTHER" in by_serial
    assert maas.writes() == []
