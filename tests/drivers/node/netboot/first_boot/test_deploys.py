"""User data from the design to the first boot, against the simulated rack."""

import json
import logging

import pytest

from drydock.sim.faults import Fault
from tests.support.first_boot import CLOUD_CONFIG, IGNITION, SECRET, TALOS, whole_disk, with_user_data
from tests.support.plans import edit_node, kinds, plan
from tests.support.site import errors_of, eventually, messages_of

pytestmark = pytest.mark.slow


def said(site, task, node):
    return "\n".join(messages_of(site.subtasks(task["task_id"])[node]))


def test_a_root_filesystem_gets_its_user_data_and_nobody_else_does(open_site, caplog):
    caplog.set_level(logging.DEBUG, "drydock")
    faults = {"n1": Fault.BOND_LOSES_SETTINGS, "n2": Fault.CLOUD_INIT_FAILS}
    site = open_site(with_user_data(CLOUD_CONFIG, 2), faults=faults)
    site.succeed("prepare_nodes")
    task = site.run("deploy_nodes")

    order = site.machines["n1"].orders[-1]
    assert (order["version"], order["user_data"]) == (3, CLOUD_CONFIG.replace("{{ node.hostname }}", "n1"))
    assert (task["result"]["successes"], site.state_of("n2")) == (["n1"], "Failed deployment")
    assert "not as designed: bond0 has MTU 1500, not 9000; bond0 has a link check interval of 0" in said(
        site, task, "n1"
    )
    assert "cloud-init failed: ('scripts-user'" in errors_of(task)[0]
    logs = {data["generator"]: data["data_element"] for data in site.get("/nodes/n2/builddata")}
    assert "runcmd: <line 4>: simulated fault" in logs["deploy:first_boot"]

    assert "n1" not in kinds(plan(site))
    edit_node(site, "n1", lambda node: node.update(platform={"user_data": f"#!/bin/sh\necho {SECRET}"}))
    changed = plan(site)
    edit_node(site, "n1", lambda node: node["platform"].update(install_only=["user_data"]))
    spared = plan(site)
    assert (kinds(changed)["n1"], "n1" in kinds(spared)) == ("reinstall", False)
    assert any("platform.user_data at its next install" in note["note"] for note in spared["notes"])

    paths = ["/events", "/nodes", "/nodes/n1", "/nodes/n2/builddata", f"/tasks/{task['task_id']}?layers=-1"]
    assert SECRET not in json.dumps([changed, spared, *map(site.get, paths)]) + caplog.text
    assert not any(SECRET.encode() in file.read_bytes() for file in site.state_dir.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("user_data", "kind", "label"), [(None, "cloud-init", "cidata"), (IGNITION, "ignition", "config-2")]
)
def test_a_whole_disk_reports_from_its_drive_and_must_have_mounted_its_other_disks(open_site, user_data, kind, label):
    site = open_site(whole_disk(user_data, kind, count=2), faults={"n2": Fault.MOUNT_FAILS})
    site.succeed("prepare_nodes")
    task = site.run("deploy_nodes")
    assert (site.state_of("n1"), site.machines["n1"].orders[-1]["config_drive"]["label"]) == ("Deployed", label)
    assert "not as designed" not in said(site, task, "n1")
    assert "the system has not mounted /srv" in errors_of(task)[0]


def test_talos_must_answer_as_a_configured_node(open_site):
    site = open_site(whole_disk(TALOS, "talos", count=2), faults={"n2": Fault.TALOS_UNCONFIGURED})
    site.succeed("prepare_nodes")
    task_id = site.post("deploy_nodes")
    eventually(lambda: site.state_of("n1") == "Deployed", "n1 to be deployed")
    eventually(lambda: "as in maintenance mode" in json.dumps(site.subtasks(task_id)["n2"]), "the reason")
    site.machines["n2"].faults.clear()
    assert site.wait(task_id)["result"]["status"] == "success"
    assert site.machines["n1"].orders[-1]["config_drive"]["files"]["user-data"] == TALOS


def test_user_data_that_is_wrong_for_one_node_alone_costs_it_no_power_cycle(open_site):
    site = open_site(with_user_data("{{ '#!/bin/sh' if node.hostname == 'n1' else 'no header' }}", 2))
    site.succeed("prepare_nodes", "n2")
    before = site.counters()
    assert "cloud-init would ignore the user data" in errors_of(site.run("deploy_nodes", "n2"))[0]
    assert site.counters() == before
