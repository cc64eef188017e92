"""Hardware RAID through the service, on the simulated makers' controllers."""

from types import SimpleNamespace

import pytest

from drydock.actions.hardware.raid.records import before_wipe
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.storage import Drive
from drydock.objects.machines import Disk, Inventory, NodeRecord, NodeState
from drydock.sim.components.raid import Raid
from drydock.sim.components.raid_work import RaidWork
from tests.support.bios import EVERY_VENDOR, adopt_running, design_hardware, failure_of
from tests.support.drift import check_drift, departures
from tests.support.kills import MOMENTS, killed_at_every_step
from tests.support.plans import apply, kinds, plan, post_apply, protect
from tests.support.raid import AS_DESIGNED, VOLUMES, design_with_raid, raid_of, volumes_of
from tests.support.site import eventually

GB = 10**9
MAKERS = {"n1": "dell", "n2": "hpe", "n3": "lenovo", "n4": "supermicro"}
STRIPE = {"level": 0, "drives": {"kind": "ssd"}}


def efforts(site):
    return {name: (machine.boots, list(raid_of(site, name).requests)) for name, machine in site.machines.items()}


@pytest.mark.exhaustive
def test_a_plan_names_the_drives_makes_the_volumes_and_installs_on_them(open_site):
    site = open_site(design_with_raid(4), vendor=MAKERS)
    raid_of(site, "n2").make_volume("theirs", "RAID0", ("Disk.Bay.1", "Disk.Bay.2"))
    raid_of(site, "n3").make_volume("other name", "RAID1", ("Disk.Bay.0", "Disk.Bay.1"))
    assert "raid.tank" in [found[1] for found in departures(check_drift(site)[1]["n3"])]
    made = plan(site)

    changes = {change["node"]: change for change in made["changes"]}
    serials = [bay.disk.serial for bay in raid_of(site, "n3").bays.values()]
    assert [serial in " ".join(changes["n3"]["disks"]) for serial in serials] == [False, False, True, True, True]
    assert any("deleting the RAID0 volume theirs" in reason for reason in changes["n2"]["reasons"])
    assert post_apply(site, made, approve=[], install_blank=True).status_code == 409
    task = site.wait(post_apply(site, made).json()["task_id"], seconds=600)

    assert task["result"]["status"] == "success", [failure_of(task, name) for name in MAKERS]
    assert all(volumes_of(site, name) == AS_DESIGNED for name in ("n1", "n2", "n4"))
    assert raid_of(site, "n3").requests == ["create tank"]
    assert [request.split()[0] for request in raid_of(site, "n1").requests] == ["convert", "create"] * 2
    for name, machine in site.machines.items():
        written = [array.level for array in raid_of(site, name).volumes.values() if not machine.disks[array.disk].blank]
        assert (written, site.state_of(name)) == (["RAID1"], "Deployed")
    before = efforts(site)
    protect(site, "n1")
    site.succeed("configure_nodes")
    assert (plan(site)["changes"], efforts(site)) == ([], before)


@pytest.mark.slow
def test_a_deployed_node_loses_its_state_only_with_its_volume_and_is_inspected_again(open_site):
    site = open_site(design_with_raid(3))
    for name in site.machines:
        raid_of(site, name).make_volume("system", "RAID1", ("Disk.Bay.0", "Disk.Bay.1"))
    site.deploy()
    site.succeed("configure_nodes", "n1", approve_wipes=["n1"])
    record = site.get("/nodes/n1")
    assert record["state"] == "Deployed"
    assert {disk["volume"] for disk in record["inventory"]["disks"]} == {"system", "tank"}

    design_hardware(site, raid={"system": STRIPE})
    site.machines["n2"].components[RaidWork].failure = "The controller is locked."
    task = site.run("configure_nodes", "n1", "n2", approve_wipes=["n1", "n2"])
    assert "drew HTTP 400" in failure_of(task, "n2")
    assert (site.state_of("n1"), site.state_of("n2")) == ("Ready", "Deployed")
    assert {volume[:2] for volume in volumes_of(site, "n1")} == {("system", "RAID0"), ("tank", "RAID5")}

    made = plan(site)
    assert kinds(made)["n3"] == "reinstall"
    raid_of(site, "n2").bays["Disk.Bay.0"].disk = raid_of(site, "n3").bays["Disk.Bay.0"].disk
    task = apply(site, made)
    assert task["result"]["failures"] == ["n2"]
    assert "which the plan did not name" in failure_of(task, "n2")
    assert (site.machines["n3"].installs, site.state_of("n3")) == (2, "Deployed")


@pytest.mark.parametrize(
    ("config", "approved", "message"),
    [("[hardware]\nallow_raid = false", ["n1"], "allow_raid = true"), ("", [], "approve_wipes")],
)
def test_no_volume_changes_without_the_option_and_an_approval(open_site, config, approved, message):
    site = open_site(design_with_raid(1), config=config)
    assert message in failure_of(site.run("configure_nodes", approve_wipes=approved), "n1")
    assert efforts(site) == {"n1": (0, [])}


@pytest.mark.slow
def test_a_cancel_waits_for_a_running_job_and_a_pending_change_stops_the_next_task(open_site):
    site = open_site(design_with_raid(2), vendor={"n1": "lenovo", "n2": "supermicro"})
    work, machine = site.machines["n1"].components[RaidWork], site.machines["n1"]
    work.seconds = 3
    task_id = site.post("configure_nodes", "n1", approve_wipes=["n1"])
    eventually(lambda: raid_of(site, "n1").requests)
    site.request("POST", f"/tasks/{task_id}/cancel")
    site.wait(task_id)
    assert (len(volumes_of(site, "n1")), machine.power) == (1, "off")

    adopt_running(site, "n2")
    design_hardware(site, bios={"smt": "off"})
    site.machines["n2"].components[RaidWork].queue_foreign_change()
    assert "would ride on a reboot" in failure_of(site.run("configure_nodes", "n2"), "n2")
    assert site.machines["n2"].boots == 0


@pytest.mark.slow
def test_a_job_that_somebody_queues_meanwhile_is_neither_applied_nor_withdrawn(open_site, monkeypatch):
    site = open_site(design_with_raid(2, {"system": VOLUMES["system"]}), vendor="supermicro")
    early, late = (machine.components[RaidWork] for machine in site.machines.values())

    def just_before_ours(*arguments):
        early.queue_foreign_change()
        return RaidWork.accept(early, *arguments)

    def once_ours_is_seen(path):
        if (document := RaidWork.document(late, path)) and document.get("Members"):
            late.queue_foreign_change()
        return document

    monkeypatch.setattr(early, "accept", just_before_ours)
    monkeypatch.setattr(late, "document", once_ours_is_seen)
    task = site.run("configure_nodes", approve_wipes=["n1", "n2"])

    assert "another change pending" in failure_of(task, "n1")
    assert "would ride on a reboot" in failure_of(task, "n2")
    for work in (early, late):
        pending = work.document("/redfish/v1/TaskService/Tasks")["Members"]
        assert ([one["@odata.id"].rpartition("/")[2] for one in pending], work.machine.boots) == (["Theirs"], 0)


@pytest.mark.slow
def test_a_plan_does_not_wipe_the_system_that_it_has_just_installed(open_site, monkeypatch):
    site = open_site(design_with_raid(1, {"system": VOLUMES["system"]}), vendor="hpe")
    raid, machine = raid_of(site, "n1"), site.machines["n1"]

    def misreport_once_installed(path):
        document = Raid.document(raid, path)
        return document | {"RAIDType": "RAID0"} if machine.installs and "RAIDType" in (document or ()) else document

    monkeypatch.setattr(raid, "document", misreport_once_installed)
    check_drift(site)
    task = apply(site, plan(site))

    assert "after the install its volumes are not as designed" in failure_of(task, "n1")
    assert (raid.requests, site.state_of("n1")) == (["create system"], "Deployed")


@pytest.mark.parametrize(
    ("disk", "is_spared"),
    [
        ({"serial": "other", "size": 240 * GB}, True),
        ({"serial": "other", "size": 480 * GB, "volume": "system"}, True),
        ({"serial": "ZC1A", "size": 240 * GB}, False),
        ({"serial": "ZC1A0000C811", "size": 481 * GB}, False),
    ],
    ids=["another size", "a volume", "its serial", "its size"],
)
def test_a_node_stays_deployed_only_if_its_system_surely_saw_none_of_the_drives(disk, is_spared):
    inventory = Inventory.model_construct(disks=(Disk(name="sda", blank=False, **disk),))
    record = NodeRecord.model_construct(name="n1", state=NodeState.DEPLOYED, inventory=inventory)
    operation = Operation(kind="create", controller="c", drives=[Drive(id="d", serial="ZC1A", size=480 * GB)])
    assert (not before_wipe(SimpleNamespace(record=record), operation, installs=False).effects) is is_spared


@pytest.mark.exhaustive
def test_each_operation_is_made_once_however_the_service_is_killed(open_site):
    site = open_site(design_with_raid(6, {"system": VOLUMES["system"]}), vendor=EVERY_VENDOR, post_seconds=0.3)
    for name in site.machines:
        raid_of(site, name).make_volume("old", "RAID0", ("Disk.Bay.0",))

    with killed_at_every_step(site) as kills:
        task = site.wait(site.post("configure_nodes", approve_wipes=list(site.machines)), seconds=3000)

    for name, maker in EVERY_VENDOR.items():
        assert failure_of(task, name) == ""
        assert raid_of(site, name).requests == [
            "delete 0",
            *["convert Disk.Bay.1"] * (maker == "dell"),
            "create system",
        ]
        assert volumes_of(site, name) == {("system", "RAID1", ("Disk.Bay.0", "Disk.Bay.1"))}
        assert [disk["volume"] for disk in site.get(f"/nodes/{name}")["inventory"]["disks"]] == ["system"]
        assert all(f"configure_node.{moment}" in kills.of(name) for moment in MOMENTS)
