"""One boot for the inspection and the install, and the guards that must hold for it."""

import time

import falcon
import pytest

from drydock.agent import link
from drydock.agent.orders import ABILITIES, STANDS_BY
from drydock.drivers import standby
from drydock.drivers.node.netboot.starts import reuse
from drydock.objects.errors import DrydockError
from drydock.sim.boot import Boot
from drydock.store.tables import flashes, tasks
from tests.support.plans import apply, plan, post_apply
from tests.support.site import errors_of, eventually, messages_of, named

KEEP = "[netboot]\nkeep_ramdisk_minutes = 30\n"


def said_in(site, task):
    return "\n".join(messages_of(site.subtasks(task["task_id"])["n1"]))


def neighbours(site):
    return [nic["neighbour"] and nic["neighbour"]["port"] for nic in site.get("/nodes/n1")["inventory"]["nics"]]


def with_a_switch(machine):
    first, *others = machine.hardware.nics
    heard = type(first).model_validate(first.model_dump() | {"neighbour": {"port": "Ethernet7"}})
    machine.hardware = machine.hardware.model_copy(update={"nics": (heard, *others)})
    machine.has_heard_switches.clear()
    return machine


@pytest.fixture
def waiting(open_site):
    site = open_site(1, config=KEEP)
    site.succeed("prepare_nodes")
    assert (site.state_of("n1"), site.machines["n1"].running) == ("Ready", "ramdisk")
    return site


def test_an_apply_takes_two_starts_and_installs_while_it_listens_for_the_switches(open_site):
    site = open_site(1)
    machine = with_a_switch(site.machines["n1"])
    task_id = post_apply(site, plan(site)).json()["task_id"]
    eventually(lambda: machine.installs)
    assert not any(neighbours(site))
    machine.has_heard_switches.set()
    assert site.wait(task_id)["result"]["successes"] == ["n1"]
    assert (machine.boots, machine.running, neighbours(site)[0]) == (2, "system", "Ethernet7")


@pytest.mark.parametrize("action", ["prepare_nodes", "inspect_nodes"])
def test_an_inspection_by_itself_waits_for_the_switches_and_ends_with_the_power_off(open_site, action):
    site = open_site(1)
    machine, task_id = with_a_switch(site.machines["n1"]), site.post(action)
    eventually(lambda: "listen for its switches" in str(site.subtasks(task_id)))
    machine.has_heard_switches.set()
    assert site.wait(task_id)["result"]["status"] == "success"
    assert (machine.power, neighbours(site)[0]) == ("off", "Ethernet7")


def test_tasks_that_are_posted_apart_share_a_boot_and_a_second_prepare_costs_none(waiting):
    assert "Already ready" in said_in(waiting, waiting.succeed("prepare_nodes"))
    assert "is not restarted" in said_in(waiting, waiting.succeed("deploy_nodes"))
    assert (waiting.machines["n1"].boots, waiting.state_of("n1")) == (2, "Deployed")


def held_call(site):
    """Wait until the service keeps a call of the ramdisk back, and return when the machine was last heard."""
    eventually(lambda: site.service.store.database.news._watchers)
    time.sleep(0.5)
    return site.service.store.mailboxes.ramdisk_of("n1").last_seen


@pytest.mark.slow
def test_a_kept_ramdisk_is_silent_until_a_task_wakes_it(waiting):
    heard = held_call(waiting)
    time.sleep(2)
    assert held_call(waiting) == heard
    assert "Already ready" in said_in(waiting, waiting.succeed("prepare_nodes"))
    assert held_call(waiting) > heard


@pytest.mark.slow
def test_the_open_call_of_a_machine_that_has_gone_is_no_sign_of_life(waiting):
    heard = held_call(waiting)
    waiting.machines["n1"].load_foreign_system()
    waiting.service.store.database.news.tell_all()
    time.sleep(0.5)
    assert waiting.service.store.mailboxes.ramdisk_of("n1").last_seen == heard


@pytest.mark.slow
def test_a_kept_ramdisk_is_not_adopted_when_the_bmc_has_used_up_the_time_to_listen(waiting, monkeypatch):
    monkeypatch.setattr("drydock.drivers.node.netboot.guards._LISTEN_SECONDS", 0)
    held_call(waiting)
    assert "no system to adopt" in str(errors_of(waiting.run("prepare_nodes", adopt=True)))


@pytest.mark.slow
def test_a_ramdisk_stands_by_where_its_wait_is_refused(open_site, monkeypatch):
    def refuse(self, request, response):
        raise falcon.HTTPNotFound

    monkeypatch.setattr("drydock.drivers.node.netboot.routes.Wake.on_get", refuse)
    site = open_site(1, config=KEEP)
    site.succeed("prepare_nodes")
    assert "is not restarted" in said_in(site, site.succeed("deploy_nodes"))


@pytest.mark.slow
def test_an_approved_install_does_not_wait_for_the_hello_of_a_silent_ramdisk(waiting, monkeypatch):
    monkeypatch.setattr(standby, "_MOST_LOOKS", 1)
    monkeypatch.setattr(reuse, "_HELLO_SECONDS", 0)
    monkeypatch.setattr("drydock.drivers.node.netboot.guards._LISTEN_SECONDS", 0)
    waiting.machines["n1"].load_foreign_system()
    assert "did not report again" not in said_in(waiting, waiting.succeed("deploy_nodes", approve_wipes=["n1"]))


@pytest.mark.slow
def test_data_that_has_appeared_since_the_inspection_needs_an_approval(waiting):
    machine = waiting.machines["n1"]
    machine.replace_disk("sda", blank=False)
    assert "holds data that Drydock did not write" in str(errors_of(waiting.run("deploy_nodes")))
    assert (machine.boots, machine.installs, machine.power) == (1, 0, "off")


@pytest.mark.slow
def test_a_system_that_somebody_has_started_meanwhile_is_left_running(waiting, monkeypatch):
    monkeypatch.setattr(standby, "_MOST_LOOKS", 1)
    monkeypatch.setattr("drydock.drivers.node.netboot.guards._LISTEN_SECONDS", 0)
    machine = waiting.machines["n1"]
    machine.load_foreign_system()
    assert "no record of installing" in str(errors_of(waiting.run("deploy_nodes")))
    assert (machine.running, machine.hostname, machine.power_changes) == ("system", "foreign", 1)


@pytest.mark.slow
def test_the_second_hello_is_recognised_like_the_first(waiting):
    machine = waiting.machines["n1"]
    inventory = Boot.inventory
    with pytest.MonkeyPatch.context() as patch:
        other = {"uuid": "5f0c1e52-7a1b-4c3d-9e8f-0123456789ab"}
        patch.setattr(Boot, "inventory", lambda boot: inventory(boot) | other)
        assert "Nothing was written" in str(errors_of(waiting.run("deploy_nodes")))
    assert (machine.boots, machine.orders) == (1, [])


@pytest.mark.slow
def test_a_bmc_address_that_now_leads_elsewhere_stops_the_install(open_site):
    site = open_site(2, config=KEEP)
    site.succeed("prepare_nodes")
    before = site.counters()
    site.rack.swap_bmcs("n1", "n2")
    assert "Correct the BMC address" in str(errors_of(site.run("deploy_nodes", "n1")))
    assert site.counters() == before


def outwait(site, release):
    """Let the time run out, and see that the machine powers itself off only after `release`."""
    machine, store = site.machines["n1"], site.service.store
    with pytest.MonkeyPatch.context() as patch:
        now = store.database.now
        patch.setattr(store.database, "now", lambda connection: now(connection) + 3600)
        store.database.news.tell_all()
        for _ in range(2):
            heard = store.mailboxes.ramdisk_of("n1").last_seen
            eventually(lambda: machine.power == "off" or store.mailboxes.ramdisk_of("n1").last_seen > heard)  # noqa: B023
        assert (machine.running, machine.orders) == ("ramdisk", [])
        resets = list(site.rack.bmcs["n1"].resets)
        release()
        eventually(lambda: machine.power == "off")
    assert site.rack.bmcs["n1"].resets == resets


@pytest.mark.slow
def test_a_lock_holds_and_the_machine_powers_itself_off_only_after_that(waiting):
    assert waiting.request("PUT", "/nodes/n1/lock", json={"reason": "a visit"}).ok
    assert "a visit" in str(errors_of(waiting.run("deploy_nodes")))
    outwait(waiting, lambda: waiting.request("DELETE", "/nodes/n1/lock"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hold", "release"),
    [
        (tasks.update().filter_by(node_name="n1").values(node_lock="n1"), tasks.update().values(node_lock=None)),
        (flashes.insert().values(node_name="n1", task_id="", active_at=0, flash="{}"), flashes.delete()),
    ],
    ids=["a task", "a flash"],
)
def test_a_machine_does_not_power_itself_off_under_other_work(waiting, hold, release):
    def execute(statement):
        with waiting.service.store.database.write() as transaction:
            transaction.execute(statement)

    execute(hold)
    outwait(waiting, lambda: execute(release))


@pytest.mark.slow
def test_a_machine_that_has_waited_in_vain_is_deployed_with_a_new_boot(open_site):
    site = open_site(1, config="[netboot]\nkeep_ramdisk_minutes = 0.001\n")
    site.succeed("prepare_nodes")
    eventually(lambda: site.machines["n1"].power == "off")
    site.succeed("deploy_nodes")
    assert site.machines["n1"].boots == 3


@pytest.mark.slow
def test_a_ramdisk_that_does_not_report_again_is_restarted(waiting, monkeypatch):
    monkeypatch.setattr(reuse, "_HELLO_SECONDS", 0)
    monkeypatch.setattr("drydock.drivers.node.netboot.routes._move_for", lambda standby: None)
    assert "did not report again" in said_in(waiting, waiting.succeed("deploy_nodes"))
    assert waiting.machines["n1"].boots == 3


@pytest.mark.slow
def test_another_boot_mode_takes_a_restart(waiting):
    waiting.edit_design(lambda documents: named(documents, "HardwareProfile", "1u-server").update(boot_mode="bios"))
    waiting.succeed("deploy_nodes")
    machine = waiting.machines["n1"]
    assert (machine.boots, machine.orders[0]["boot_mode"]) == (3, "bios")


@pytest.mark.slow
def test_an_install_that_is_refused_after_its_inspection_leaves_the_machine_off(open_site, monkeypatch):
    def refuse(site, node):
        raise DrydockError("unfit")

    monkeypatch.setattr("drydock.drivers.node.netboot.guards.refuse_unfit", refuse)
    site = open_site(1)
    assert "unfit" in str(errors_of(apply(site, plan(site))))
    assert (site.state_of("n1"), site.machines["n1"].power) == ("Ready", "off")


@pytest.mark.slow
def test_a_ramdisk_that_cannot_wait_takes_three_starts_and_says_why(open_site, monkeypatch):
    monkeypatch.setattr(link, "ABILITIES", [one for one in ABILITIES if one != STANDS_BY])
    site = open_site(1)
    assert "too old to wait" in said_in(site, apply(site, plan(site)))
    assert (site.state_of("n1"), site.machines["n1"].boots) == ("Deployed", 3)
