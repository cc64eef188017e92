"""Erasures that go beyond signatures, and their certificates. Each node of a site is one case."""

import pytest

from drydock.agent import link
from drydock.drivers.hardware import reading
from drydock.drivers.node.netboot.erasure.evidence import statement_of
from drydock.drivers.node.netboot.erasure.hidden import hidden_drives
from drydock.objects.erasure.levels import Erase
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.storage import Controller, Drive, Volume
from drydock.sim.log import Happening
from tests.support.hardware import disk, inventory
from tests.support.raid import design_with_raid, raid_of
from tests.support.site import design_of, errors_of, eventually, messages_of, named


def causes(task):
    return dict(text.split(": ", 1) for text in errors_of(task))


def certificates(site, name):
    return [one["certificate"] for one in site.get(f"/nodes/{name}/certificates")]


def test_only_a_verified_erasure_earns_a_certificate(open_site):
    documents = design_of(4)
    named(documents, "BaremetalNode", "n1")["storage"] = {"physical_devices": {"sdk": {"keep": True}}}
    site = open_site(documents)
    machines = site.machines
    site.deploy("n3")
    machines["n2"].faults.add("feigns-erasure")
    machines["n3"].faults.add("cannot-purge")
    machines["n4"].disks["sda"] = machines["n4"].disks["sda"].model_copy(update={"model": "PERC H740P Mini"})

    task = site.run("destroy_nodes", all_nodes=True, erase="purge")

    failed = causes(task)
    assert task["result"]["successes"] == ["n1"]
    assert "It feigned the erasure" in failed["n2"]
    assert site.state_of("n2") != "Erased"
    assert "cannot be purged" in failed["n3"]
    assert (site.state_of("n3"), machines["n3"].erases) == ("Deployed", 0)
    assert eventually(lambda: machines["n3"].running == "system")
    assert "RAID controller's volume" in failed["n4"]
    assert [certificates(site, name) for name in failed] == [[], [], []]
    (certificate,) = certificates(site, "n1")
    erased = {entry.detail for entry in machines["n1"].log if entry.what is Happening.DRIVE_ERASED}
    assert erased == machines["n1"].disks.keys() - {"sdk"}
    assert {one["serial"] for one in certificate["drives"]} == {machines["n1"].disks[bay].serial for bay in erased}
    assert [one["serial"] for one in certificate["kept"]] == [machines["n1"].disks["sdk"].serial]
    assert certificate["hidden"] == []
    assert (certificate["requested_by"], certificate["task_id"]) == ("admin", task["task_id"])

    assert site.run("destroy_nodes", "n2", "n3", "n4", full_erase=True)["result"]["failures"] == ["n2"]
    assert {one["method"] for one in certificates(site, "n3")[0]["drives"]} == {"overwrite-zeros"}
    assert certificates(site, "n4")[0]["hidden"][0]["behind"].startswith("sda")


@pytest.mark.slow
def test_a_larger_system_disk_does_not_cost_the_disk_that_a_pick_kept(open_site):
    documents = design_of(1)
    disks = named(documents, "HostProfile", "base")["storage"]["physical_devices"]
    disks["system-disk"]["match"] = {"kind": "ssd", "pick": "smallest"}
    kept = {"data": {"match": {"kind": "ssd", "pick": "largest"}, "keep": True}}
    named(documents, "HostProfile", "worker")["storage"] = {"physical_devices": kept}
    site = open_site(documents)
    site.deploy("n1")
    machine = site.machines["n1"]
    [system] = [bay for bay, one in machine.disks.items() if not one.blank]
    [data] = [bay for bay, one in machine.disks.items() if one.blank and not one.rotational]
    machine.disks[data] = machine.disks[data].model_copy(update={"blank": False})
    larger = {"size": 2 * machine.disks[data].size, "serial": "NEW", "wwn": None, "blank": True, "content_id": None}
    machine.disks[system] = machine.disks[system].model_copy(update=larger)

    for action in ("destroy_nodes", "redeploy_nodes"):
        task = site.run(action, "n1", approve_wipes=["n1"])
        assert "may be what the design's data was to keep" in errors_of(task)[0]
    assert (machine.erases, machine.disks[data].blank) == (0, False)


def test_an_old_ramdisk_overwrites_without_a_certificate_and_cannot_purge(open_site, monkeypatch):
    monkeypatch.setattr(link.Link, "hello", lambda self, found, _: self._call("/agent/hello", {"inventory": found}))
    site = open_site(2)
    purge, clear = site.post("destroy_nodes", "n1", erase="purge"), site.post("destroy_nodes", "n2", erase="clear")
    assert "Rebuild it" in causes(site.wait(purge))["n1"]
    assert site.machines["n1"].orders == []
    assert site.wait(clear)["result"]["status"] == "success"
    assert site.machines["n2"].orders[0].items() >= {"version": 1, "full": True}.items()
    assert "earns no certificate" in str(messages_of(site.subtasks(clear)["n2"]))
    assert certificates(site, "n2") == []


@pytest.mark.slow
def test_progress_renews_the_deadline_and_a_stalled_drive_does_not(open_site):
    site = open_site(2, config="[timeouts]\ndestroy_node = 0.05")
    site.machines["n1"].erase_seconds = 5
    site.machines["n2"].faults.add("erasure-stalls")
    task = site.run("destroy_nodes", all_nodes=True, erase="clear")
    assert task["result"]["successes"] == ["n1"]
    assert "timed out" in causes(task)["n2"]
    assert "overwrite-zeros, 50.00%" in causes(task)["n2"]


@pytest.mark.slow
def test_a_raid_volume_is_only_overwritten_and_its_drives_are_listed_as_hidden(open_site):
    site = open_site(design_with_raid(1))
    raid_of(site, "n1").make_volume("system", "RAID1", ("Disk.Bay.0", "Disk.Bay.1"))
    assert "RAID controller's volume" in causes(site.run("destroy_nodes", "n1", erase="purge"))["n1"]
    site.succeed("destroy_nodes", "n1", erase="clear")
    (certificate,) = certificates(site, "n1")
    hidden = {one["drive"]["serial"] for one in certificate["hidden"] if "drive" in one}
    assert hidden == {bay.disk.serial for bay in raid_of(site, "n1").bays.values()}


def account(name, method="nvme-format-crypto-erase", **more):
    told = {"other_paths": [], "firmware": None, "is_raid_volume": False, "tool": "nvme", "seconds": 1, "notes": []}
    return told | {"name": name, "method": method, "marks": 64} | more


@pytest.mark.parametrize(
    ("disks", "fault"),
    [
        (None, "account of the erasure is faulty"),
        ([account("sda"), account("sdb", marks=0)], "faulty at disks.1.marks"),
        ([account("sda")], "accounts for the disks sda,"),
        ([account("sda"), account("sdb"), account("sdc")], "accounts for the disks sda, sdb, sdc"),
        ([account("sda"), account("sdb", "overwrite-zeros")], "no method to purge"),
    ],
)
def test_an_account_that_does_not_match_the_order_is_not_certified(disks, fault):
    present = {name: disk(name, serial=name) for name in ("sda", "sdb", "sdc")}
    result, ordered = {"disks": disks, "raid_controllers": []}, [present["sda"], present["sdb"]]
    with pytest.raises(DrydockError, match=fault):
        statement_of(result, Erase.PURGE, ordered, inventory(list(present.values())), present)


def test_the_bmc_names_the_drives_that_a_controller_hides():
    drives = [Drive(id=name, serial=name.upper()) for name in ("member", "unused", "raw", "seen")]
    volumes = [Volume(id="vd0", drives=("member",)), Volume(id="raw", drives=("raw",), is_raw=True)]
    raid = Controller(id="perc", levels=("RAID1",), drives=drives, volumes=volumes)
    plain = Controller(id="ahci", drives=[Drive(id="nameless")])
    seen = [disk("sda", serial="SEEN"), disk("sdb", serial="RAW")]
    found = {one["drive"]["serial"]: one["note"] for one in hidden_drives([raid, plain], seen)}
    assert found.keys() == {"MEMBER", "UNUSED"}
    assert "vd0" in found["MEMBER"]


@pytest.mark.parametrize(
    ("serials", "volume", "seen", "named"),
    [
        (("A1", "B2"), Volume(id="members unknown"), "V", ["0", "1"]),
        ((None, None), Volume(id="members unknown"), "V", ["0", "1"]),
        (("A1", "B2"), Volume(id="goes by a member's serial", drives=("0", "1")), "A1", ["0", "1"]),
        (("A1", "dead"), Volume(id="plain", drives=("0",)), "A1", ["1"]),
        (("wfj0abcd",), Volume(id="plain", drives=("0",)), "WFJ0ABCD0000E8241234", []),
    ],
)
def test_a_drive_is_named_though_its_controller_gives_no_raid_levels(serials, volume, seen, named):
    drives = [Drive(id=str(bay), serial=serial) for bay, serial in enumerate(serials)]
    found = hidden_drives([Controller(id="c", drives=drives, volumes=[volume])], [disk("sda", serial=seen)])
    assert [one["drive"]["id"] for one in found] == named


def test_a_drive_that_cannot_be_written_is_in_the_certificate():
    sda, worn = disk("sda", serial="A"), {"name": "sdb", "model": "M", "serial": "WORN"}
    result = {"disks": [account("sda")], "raid_controllers": [], "unwritable": [worn]}
    (hidden,) = statement_of(result, Erase.PURGE, [sda], inventory([sda]), {"sda": sda})["hidden"]
    assert hidden["drive"]["serial"] == "WORN"


def test_a_bmc_that_cannot_list_its_drives_is_asked_again_and_then_named(open_site, monkeypatch):
    read, failures = reading.read_hardware, {"n1": 1, "n2": 99}

    def flaky(context, oob, parts):
        failures[context.node.name] -= 1
        if failures[context.node.name] >= 0:
            raise DrydockError("HTTP 500")
        return read(context, oob, parts)

    monkeypatch.setattr(reading, "read_hardware", flaky)
    site = open_site(2)
    assert site.run("destroy_nodes", all_nodes=True, erase="clear")["result"]["status"] == "success"
    assert certificates(site, "n1")[0]["hidden"] == []
    assert "HTTP 500" in certificates(site, "n2")[0]["hidden"][0]["note"]


@pytest.mark.exhaustive
def test_every_drive_behind_a_simulated_controller_is_named(open_site):
    site = open_site(design_with_raid(2), vendor={"n1": "dell", "n2": "supermicro"})
    for name in site.machines:
        raid_of(site, name).make_volume("system", "RAID1", ("Disk.Bay.0", "Disk.Bay.1"))
    assert all("RAID controller's volume" in one for one in errors_of(site.run("destroy_nodes", "n1", erase="purge")))
    assert site.run("destroy_nodes", all_nodes=True, erase="clear")["result"]["status"] == "success"
    for name in site.machines:
        (certificate,) = certificates(site, name)
        named_drives = {one["drive"]["serial"] for one in certificate["hidden"] if "drive" in one}
        assert named_drives == {bay.disk.serial for bay in raid_of(site, name).bays.values()}
