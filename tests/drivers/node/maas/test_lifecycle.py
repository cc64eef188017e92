"""Finding, adopting, commissioning and destroying. Each node of a site is one case."""

import pytest

from tests.support.maas.protocol import RefusalError
from tests.support.site import design_of, errors_of, named

pytestmark = pytest.mark.slow


def causes(task):
    return dict(text.split(": ", 1) for text in errors_of(task))


def assert_causes(task, **wanted):
    found = causes(task)
    assert found.keys() == wanted.keys(), found
    assert all(words in found[name] for name, words in wanted.items()), found


def ready(maas, name):
    machine = maas.metal[name].enlist()
    machine.commissioned()
    return machine


def test_deployed_machines_and_controllers_are_adopted_untouched(open_maas_site):
    site, maas = open_maas_site(3)
    maas.already_deployed("n1")
    maas.already_deployed("n2", owner="alice")
    site.machines["n2"].faults.add("dead-bmc")
    maas.region.add_rack("n3")["interface_set"][0]["mac_address"] = site.machines["n3"].hardware.boot_mac
    before = site.counters()

    site.deploy()

    records = [site.get(f"/nodes/{name}") for name in site.machines]
    assert all(record["state"] == "Deployed" and record["design_digest"] for record in records)
    assert site.get("/nodes")[0] == {
        "hostname": "n1",
        "memory": 262144,
        "cpu_count": 64,
        "status_name": "Deployed",
        "boot_mac": site.machines["n1"].hardware.boot_mac,
        "power_state": "on",
        "power_address": site.rack.bmcs["n1"].address,
        "boot_ip": "10.2.1.1",
        "lock": None,
    }
    assert_causes(site.run("destroy_nodes", "n2", "n3"), n2="belongs to MAAS user alice", n3="rack controller")
    assert (maas.writes(), site.counters()) == ([], before)


def test_a_machine_in_doubt_is_not_destroyed(open_maas_site):
    site, maas = open_maas_site(7)
    maas.already_deployed("n1", "database.example.com")
    maas.already_deployed("n2").locked = True
    # The name leads to one machine and the BMC to another.
    maas.already_deployed("n3", "stray.example.com")
    maas.already_deployed("n4", "n3.example.com")
    # Nothing but the name leads to it.
    maas.already_deployed("n5").power = {}
    site.machines["n5"].faults.add("dead-bmc")
    # MAAS would switch another node's power.
    maas.already_deployed("n6").power["power_address"] = site.rack.bmcs["n7"].address

    assert_causes(
        site.run("destroy_nodes", all_nodes=True),
        n1="deployed as database",
        n2="locked",
        n3="more than one machine",
        n4="has the name of node n3",
        n5="a name is not enough",
        n6="through the BMC of node n7",
        n7="but the node's BMC reports",
    )
    assert maas.writes() == []


def test_commissioning(open_maas_site):
    site, maas = open_maas_site(8, config="use_node_oob_params = true\nskip_bmc_config = true")
    site.succeed("prepare_site")
    maas.failures["n1", "Commissioning"] = ["Failed commissioning"]
    maas.failures["n2", "Commissioning"] = ["Failed commissioning"] * 3
    maas.failures["n3", "Commissioning"] = ["Failed testing"]
    maas.already_deployed("n4").become("Broken")
    ready(maas, "n5")
    maas.metal["n6"].enlist()
    site.machines["n6"].load_foreign_system()
    ready(maas, "n7").become("Rescue mode")
    maas.metal["n8"].enlist().is_enlisting = True

    assert_causes(
        site.run("prepare_nodes"),
        n2="after 3 attempt(s)",
        n3="Failed testing",
        n4="marked broken",
        n6="not rebooted",
        n7="Rescue mode",
    )

    assert [site.state_of(name) for name in ("n1", "n2", "n5")] == ["Ready", "Failed commissioning", "Ready"]
    assert [site.machines[name].boots for name in ("n4", "n5", "n6", "n7")] == [0, 0, 0, 0]
    assert "testing:script" in {data["generator"] for data in site.get("/nodes/n3/builddata")}
    machine = maas.machine("n1")
    assert (machine.power_type, machine.power["power_pass"]) == ("redfish", site.rack.bmc_password)
    assert machine.power["power_address"].startswith("http://"), "[redfish_driver] use_ssl is false here"
    assert machine.options["skip_bmc_config"]
    assert site.state_of("n8") == "Ready"
    site.succeed("prepare_nodes", "n2")


def test_a_machine_is_deleted_only_once_it_is_erased(open_maas_site):
    site, maas = open_maas_site(6)
    site.succeed("prepare_site")
    maas.already_deployed("n1").become("Failed deployment", is_on=False)
    site.machines["n1"].power_off()
    maas.already_deployed("n2")
    maas.failures["n2", "Disk erasing"] = ["Failed disk erasing"] * 3
    maas.already_deployed("n3")
    maas.failures["n3", "Releasing"] = ["Releasing failed"] * 3
    ready(maas, "n4")
    maas.metal["n5"].enlist()

    task = site.run("destroy_nodes", all_nodes=True)

    assert_causes(task, n2="Failed disk erasing", n3="Releasing failed")
    assert [name for name in site.machines if maas.machine(name)] == ["n2", "n3"]
    assert [site.machines[name].erases for name in ("n1", "n4", "n5", "n6")] == [1, 1, 1, 1]
    assert [site.state_of(name) for name in ("n1", "n2", "n5")] == ["Erased", "Failed disk erasing", "Erased"]


def test_a_machine_that_maas_has_not_commissioned_is_erased_only_if_it_is_seen_to_hold_nothing(open_maas_site):
    site, maas = open_maas_site(2)
    site.succeed("prepare_site")
    site.machines["n1"].load_foreign_system(running=False)

    def lose_the_report(call):
        if (machine := maas.machine("n2")) and "commissioning" in machine.results:
            machine.results["commissioning"].pop("50-maas-01-commissioning", None)

    maas.before = lose_the_report
    assert_causes(
        site.run("destroy_nodes", all_nodes=True), n1="holds partitions", n2="did not say what the disks hold"
    )
    assert_causes(site.run("destroy_nodes", "n1"), n1="holds partitions")
    assert [machine.erases for machine in site.machines.values()] == [0, 0]

    site.succeed("destroy_nodes", all_nodes=True, approve_wipes=["n1", "n2"])
    assert [machine.erases for machine in site.machines.values()] == [1, 1]


def test_nothing_is_done_twice_when_answers_are_lost(open_maas_site):
    site, maas = open_maas_site(1)
    site.succeed("prepare_site")
    once = ("commission", "allocate", "deploy", "release")
    to_lose = {*once, "create_bond", "create_logical_volume", "update_nodes", "DELETE"}

    def lose(call):
        if (name := call.op or call.method) in to_lose:
            to_lose.remove(name)
            raise RefusalError(504)

    maas.after = lose
    site.deploy()
    machine = maas.machine("n1")
    assert (len(machine.interfaces), len(machine.groups), len(machine.named("sda")["partitions"])) == (6, 2, 3)
    site.succeed("destroy_nodes", "n1")

    assert to_lose == set()
    assert tuple(call.op for call in maas.writes() if call.op in once) == once
    assert site.counters()["n1"][1:] == (1, 1)


@pytest.mark.parametrize("action", ["redeploy_nodes", "destroy_nodes"])
def test_a_disk_that_must_be_kept_stops_what_could_wipe_it(open_maas_site, action):
    documents = design_of(1)
    named(documents, "HostProfile", "worker")["storage"] = {"physical_devices": {"data-disk": {"keep": True}}}
    site, maas = open_maas_site(documents)
    maas.already_deployed("n1")
    site.succeed("prepare_site")
    since = len(maas.calls)

    assert_causes(site.run(action, "n1"), n1="keep disk data-disk")

    assert maas.writes(since) == []
    assert "DD3101" in str(errors_of(site.run("validate_design")))


def test_maas_is_not_trusted_with_a_purge_or_a_certificate(open_maas_site):
    site, maas = open_maas_site(1)
    maas.already_deployed("n1")
    body = {"action": "destroy_nodes", "design_ref": site.design_ref, "all_nodes": True, "erase": "purge"}
    refusal = site.request("POST", "/tasks", json=body)
    assert (refusal.status_code, site.get("/tasks")) == (400, [])
    assert "cannot promise a purge" in refusal.text

    task = site.succeed("destroy_nodes", "n1", erase="clear", approve_wipes=["n1"])
    assert "there will be no certificate" in str(site.subtasks(task["task_id"]))
    assert site.get("/nodes/n1/certificates") == []
