"""netboot's recipes on the simulated rack, when things work and when they break."""

from collections import Counter
from contextlib import ExitStack

import pytest
import requests

from drydock.drivers.node.netboot.images import ImageStore
from drydock.objects.machines import PowerState
from drydock.sim.boot import Boot
from drydock.sim.faults import Fault
from drydock.sim.machine import SimulatedMachine
from tests.support.site import errors_of, eventually, messages_of, named


@pytest.mark.slow
def test_a_node_is_prepared_deployed_and_destroyed(open_site):
    site = open_site(1)
    machine = site.machines["n1"]

    site.succeed("prepare_nodes")
    assert (site.state_of("n1"), machine.power, machine.installs) == ("Ready", PowerState.OFF, 0)
    assert site.get("/nodes/n1")["inventory"]["uuid"] == machine.hardware.uuid

    deploy = site.succeed("deploy_nodes")
    assert (site.state_of("n1"), machine.running, machine.hostname) == ("Deployed", "system", "n1")
    steps = site.subtasks(deploy["task_id"])["n1"]["steps"]
    assert {"identify_node", "apply_node_storage", "deploy_node", "bootaction_report"} <= {s["name"] for s in steps}
    assert all(step["status"] == "success" and step["started"] <= step["finished"] for step in steps)

    site.succeed("destroy_nodes", "n1")
    assert (machine.power, machine.erases) == (PowerState.OFF, 1)
    assert all(disk.blank for disk in machine.disks.values())
    assert site.get("/nodes") == []


@pytest.mark.slow
def test_repeating_a_finished_action_succeeds_and_writes_nothing(open_site):
    site = open_site(1)
    site.deploy()
    before = site.counters()
    for action in ("prepare_nodes", "deploy_nodes"):
        assert site.succeed(action)["result"]["successes"] == ["n1"]
    assert site.counters() == before

    site.succeed("destroy_nodes", "n1")
    site.succeed("destroy_nodes", "n1")
    assert site.machines["n1"].erases == 1


@pytest.mark.slow
def test_a_redeploy_sends_the_same_configuration_as_the_first(open_site):
    site = open_site(1)
    site.edit_design(lambda documents: named(documents, "BootAction", "first-boot")["assets"].pop(0))
    site.deploy()
    site.succeed("redeploy_nodes", "n1")
    first, second = ({**order, "signals": None} for order in site.machines["n1"].orders)
    assert first == second
    assert "console=ttyS0,115200" in str(second)


def test_two_faults_fail_two_nodes_and_the_root_says_why(open_site):
    site = open_site(4, config="[timeouts]\ndrydock_timeout = 0.05")
    site.succeed("prepare_nodes")
    site.machines["n1"].faults.add(Fault.DEAD_BMC)
    site.machines["n2"].faults.add(Fault.INSTALL_FAILS)

    task = site.run("deploy_nodes")

    result = task["result"]
    assert (result["status"], result["successes"], result["failures"]) == (
        "partial_success",
        ["n3", "n4"],
        ["n1", "n2"],
    )
    dead, broken = sorted(errors_of(task))
    assert dead.startswith("n1: interrogate_oob failed:") and site.rack.bmcs["n1"].address in dead
    assert broken.startswith("n2: deploy_node failed:") and "input/output error" in broken
    assert (site.state_of("n2"), site.machines["n2"].power) == ("Failed deployment", PowerState.OFF)
    assert "The disk is simulated." in [data["data_element"] for data in site.get("/nodes/n2/builddata")]

    for machine in site.machines.values():
        machine.faults.clear()
    retry = site.wait(site.request("POST", f"/tasks/{task['task_id']}/retry").json()["task_id"])
    assert (retry["result"]["status"], retry["result"]["successes"]) == ("success", ["n1", "n2"])
    assert [machine.installs for machine in site.machines.values()] == [1, 2, 1, 1]


def test_a_failed_boot_action_leaves_the_node_running_and_a_deploy_does_not_wipe_it(open_site):
    site = open_site(1, faults={"n1": "boot-action-fails"})
    site.succeed("prepare_nodes")
    assert "boot action first-boot reported a failure" in errors_of(site.run("deploy_nodes"))[0]
    assert (site.state_of("n1"), site.machines["n1"].running) == ("Failed boot actions", "system")
    before = site.counters()
    assert "redeploy_nodes" in errors_of(site.run("deploy_nodes"))[0]
    assert site.counters() == before


def test_a_machine_that_never_boots_fails_at_the_deadline_and_is_turned_off(open_site):
    site = open_site(1, faults={"n1": "never-boots"}, config="[timeouts]\nidentify_node = 0.01")
    (error,) = errors_of(site.run("prepare_nodes"))
    assert "identify_node failed: timed out after 0.6 s waiting for the machine" in error
    assert "[timeouts] identify_node). Look at the machine's console" in error
    assert (site.state_of("n1"), site.machines["n1"].power) == ("Failed commissioning", PowerState.OFF)


def test_an_install_that_overruns_is_stopped_before_the_node_comes_free(open_site):
    site = open_site(1, install_seconds=600, config="[timeouts]\ndeploy_node = 0.02")
    site.succeed("prepare_nodes")
    assert "waiting for the install to finish" in errors_of(site.run("deploy_nodes"))[0]
    assert site.machines["n1"].power is PowerState.OFF


@pytest.mark.parametrize(
    ("action", "stuck", "limit", "awaited"),
    [
        ("deploy_nodes", (Boot, "_boot_the_disk"), "deploy_node", "the installed system to boot and report"),
        ("destroy_nodes", (Boot, "erase"), "destroy_node", "the disks to be erased"),
        ("power_on_nodes", (SimulatedMachine, "power_on"), "drydock_timeout", "the power to go on"),
    ],
)
def test_each_wait_ends_at_its_deadline_and_says_what_it_awaited(open_site, monkeypatch, action, stuck, limit, awaited):
    site = open_site(1, config=f"[timeouts]\n{limit} = 0.05")
    site.succeed("prepare_nodes")
    with monkeypatch.context() as patch:
        patch.setattr(*stuck, lambda part, *arguments: isinstance(part, Boot) and part._link.pause(600))
        assert f"timed out after 3 s waiting for {awaited}" in errors_of(site.run(action, "n1"))[0]
    site.succeed("verify_nodes")


def test_a_node_whose_bmc_hangs_can_be_let_go_and_is_not_called_erased(open_site):
    site = open_site(1)
    site.deploy()
    site.machines["n1"].faults.add(Fault.HUNG_BMC)
    bmc = site.rack.bmcs["n1"]
    answered, task_id = bmc.requests, site.post("destroy_nodes", "n1")
    eventually(lambda: bmc.requests > answered)
    site.request("POST", f"/tasks/{task_id}/cancel")
    assert site.wait(task_id, seconds=30)["status"] == "terminated"
    assert "The disks were not touched by this task." in messages_of(site.subtasks(task_id)["n1"])
    assert (site.request("DELETE", "/nodes/n1").status_code, site.machines["n1"].erases) == (204, 0)


@pytest.mark.parametrize("bmc_answers", [True, False])
def test_a_cancel_stops_the_installer_or_says_that_it_could_not(open_site, bmc_answers):
    site = open_site(1, install_seconds=600, config="[timeouts]\ndrydock_timeout = 0.05")
    machine = site.machines["n1"]
    site.succeed("prepare_nodes")
    task_id = site.post("deploy_nodes")
    eventually(lambda: machine.installs)
    if not bmc_answers:
        machine.faults.add(Fault.DEAD_BMC)

    assert site.request("POST", f"/tasks/{task_id}/cancel").status_code == 200

    task = site.wait(task_id)
    assert (task["status"], task["result"]["failures"], task["terminated_by"]) == ("terminated", ["n1"], "admin")
    assert "deploy_node failed: cancelled by admin" in errors_of(task)[0]
    assert ("may still be running the installer" in errors_of(task)[0]) is not bmc_answers
    assert machine.power is (PowerState.OFF if bmc_answers else PowerState.ON)
    assert site.state_of("n1") == "Failed deployment"
    assert site.request("DELETE", "/nodes/n1").status_code == 204


def test_a_missing_image_is_a_warning_and_fails_only_the_deploy(open_site):
    site = open_site(1)
    site.edit_design(lambda documents: named(documents, "HostProfile", "base")["platform"].update(image="absent"))
    assert any("there is no image absent" in said for said in messages_of(site.succeed("validate_design")))
    site.succeed("verify_site")
    site.succeed("prepare_nodes")
    before = site.counters()
    assert "there is no image absent" in errors_of(site.run("deploy_nodes"))[0]
    assert site.counters() == before


def test_the_operators_kernel_arguments_reach_the_boot_script(open_site):
    config = "[netboot]\nkernel_arguments = iommu=pt memmap=1G$$2G"
    site = open_site(1, faults={"n1": "never-boots"}, config=config)
    machine = site.machines["n1"]
    task_id = site.post("prepare_nodes", "n1")
    query = f"{site.url}/boot/ipxe?uuid={machine.hardware.uuid}"
    eventually(lambda: " console=ttyS0,115200 iommu=pt memmap=1G$2G || " in requests.get(query).text)
    site.request("POST", f"/tasks/{task_id}/cancel")
    site.wait(task_id)


def test_prepare_site_writes_the_boot_configuration(open_site):
    site = open_site(1)
    site.succeed("prepare_site")
    assert "10.1.200.1" in (site.state_dir / "netboot" / "dnsmasq.conf").read_text()


def test_a_hundred_stalled_image_downloads_leave_the_api_answering(open_site, tmp_path):
    site = open_site(1)
    with (tmp_path / "large").open("wb") as large:
        large.truncate(64 * 2**20)
    image = ImageStore(site.directory / "rack" / "images").add("large", tmp_path / "large")
    with ExitStack() as stack:
        replies = [stack.enter_context(requests.get(site.url + image.url_path, stream=True)) for _ in range(100)]
        assert Counter(reply.status_code for reply in replies) == {200: 100}
        site.succeed("verify_nodes")
    assert eventually(lambda: requests.get(site.url + image.url_path).content.count(0) == image.size)
