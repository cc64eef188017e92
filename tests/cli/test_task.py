import io
import json
import re

import pytest
import yaml
from rich.console import Console

from drydock.cli.progress import Progress
from drydock.sim.faults import Fault
from tests.support.site import eventually, named


def create(drydock, site, action, *flags, **options):
    return drydock.json("task", "create", "-d", site.design_ref, "-a", action, *flags, **options)


def test_selectors_add_up(site, drydock):
    def selected(*flags):
        return sorted(create(drydock, site, "verify_nodes", "--block", *flags)["result"]["successes"])

    assert selected() == ["n1", "n2", "n3"]
    assert selected("-n", "n1, n3") == selected("-n", "n1", "-n", "n3") == ["n1", "n3"]
    assert selected("-r", "rack2", "-n", "n3") == ["n2", "n3"]
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n3")["metadata"].update(tags=["odd"]))
    assert selected("-t", "odd") == ["n3"]


def test_wrong_usage_posts_nothing(site, drydock):
    design = ("-d", site.design_ref)
    for flags, complaint in [
        ((*design, "-a", "power_off_nodes", "-n", ""), "it is empty"),
        ((*design, "-a", "power_off_nodes", "-r", " , "), "it is empty"),
        ((*design, "-a", "destroy_nodes"), "--all-nodes"),
        ((*design, "-a", "destroy_nodes", "--all-nodes", "-n", "n1"), "contradicts"),
        (("-a", "verify_site"), "DESIGN"),
    ]:
        assert complaint in drydock("task", "create", *flags, status=2).stderr
    assert "Unsupported action" in drydock("task", "create", *design, "-a", "dance", status=1).stderr
    assert drydock.json("task", "list") == []


def test_a_local_design_is_uploaded_and_flags_reach_the_task(site, drydock, tmp_path):
    (tmp_path / "site.yaml").write_text(site.rack.design_path.read_text())
    flags = ("--approve-wipes", "n1,n2", "--force", "--full-erase", "--all-nodes", "--block")
    task = drydock.json("task", "create", tmp_path / "site.yaml", "-a", "destroy_nodes", *flags)
    assert task["design_ref"].startswith("drydock://designs/")
    options = site.service.store.tasks.request_of(task["task_id"]).options
    assert (options.approve_wipes, options.force, options.full_erase, options.adopt) == (
        ("n1", "n2"),
        True,
        True,
        False,
    )
    (tmp_path / "site.yaml").write_text("kind: [")
    assert "site.yaml" in drydock("task", "create", tmp_path / "site.yaml", "-a", "verify_site", status=1).stderr


@pytest.mark.slow
def test_a_wait_fails_with_its_task_and_a_retry_takes_the_failed_nodes(site, drydock):
    site.succeed("prepare_nodes")
    site.machines["n2"].faults.add(Fault.INSTALL_FAILS)
    task = create(drydock, site, "deploy_nodes", "-b", status=1)
    assert task["result"]["status"] == "partial_success"
    assert drydock.json("task", "show", "-t", task["task_id"]) == task
    assert "n2 FAILED" in drydock("task", "watch", task["task_id"], status=1).stderr
    site.machines["n2"].faults.clear()
    assert drydock.json("task", "retry", task["task_id"], "-b")["result"]["successes"] == ["n2"]


def test_a_timeout_leaves_the_task_running_and_cancel_stops_it(site, drydock):
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    task_id = create(drydock, site, "prepare_nodes", "-n", "n1")["task_id"]
    assert "is still" in drydock("task", "watch", task_id, "--timeout", "0.1", status=1).stderr
    assert drydock.json("task", "cancel", task_id, "--block")["status"] == "terminated"
    drydock("task", "watch", task_id, status=1)


def test_listing_build_data_and_purging(site, drydock):
    root = site.succeed("prepare_nodes", "n1")
    (subtask_id,) = root["subtask_id_list"]
    assert [task["task_id"] for task in drydock.json("task", "list")] == [root["task_id"], subtask_id]
    assert drydock.json("task", "list", "--roots", "--node", "n1") == [root]
    data = drydock.json("task", "builddata", "-t", subtask_id, "-o", "json")
    assert yaml.safe_load(drydock("task", "builddata", "-t", subtask_id).stdout) == data != []
    assert drydock("task", "delete", "-d", "0").stdout == "Tables purged successfully.\n"
    assert "does not exist" in drydock("task", "show", subtask_id, status=1).stderr


@pytest.mark.slow
def test_a_terminal_gets_tables(site, on_a_terminal):
    shown = on_a_terminal("task", "create", site.design_ref, "-a", "prepare_nodes", "-b")
    assert all(subtask["task_id"] in shown for subtask in site.get("/tasks"))
    assert "3/3" in on_a_terminal("task", "list")
    assert site.machines["n1"].hardware.nics[0].mac in on_a_terminal("node", "show", "n1")


@pytest.mark.slow
def test_a_task_shows_its_options_and_a_retry_says_what_it_leaves_out(site, drydock, on_a_terminal):
    site.succeed("prepare_nodes")
    for name in ("n1", "n2"):
        site.machines[name].faults.add(Fault.INSTALL_FAILS)
    flags = ("--approve-wipes", "n1,n2", "--skip-drain", "--max-failures", "0", "-b")
    failed = create(drydock, site, "deploy_nodes", *flags, status=1)["task_id"]
    for machine in site.machines.values():
        machine.faults.clear()
    site.succeed("deploy_nodes", "n1")

    retried = drydock("task", "retry", failed)
    assert "has repaired or changed them: n1 " in retried.stderr
    assert "design" in retried.stderr
    retry = site.wait(json.loads(retried.stdout)["task_id"])
    assert retry["result"]["successes"] == ["n2"]
    shown = on_a_terminal("task", "show", retry["task_id"])
    ((name, sha256),) = retry["images"].items()
    assert re.search(rf"Retry of +{failed}", shown)
    assert f"{name}, SHA-256 {sha256}" in shown
    assert re.search(r"Options +approve_wipes: (n1, )?n2; rollout.max_failures: 0; skip_drain ", shown)
    assert "409" in drydock("task", "retry", failed, status=1).stderr


@pytest.mark.slow
def test_the_list_counts_nodes_and_not_subtasks(site, drydock, on_a_terminal):
    site.machines["n3"].faults.add(Fault.NEVER_BOOTS)
    task_id = drydock.json("apply", site.design_ref, "--install-blank", "--no-block")["task_id"]
    eventually(lambda: len(site.task(task_id)["result"]["successes"]) == 2)
    assert len(site.task(task_id)["subtask_id_list"]) > 3
    assert re.search(r"running +2/3 ", on_a_terminal("task", "list"))
    drydock("task", "cancel", task_id, "--block")
    assert re.search(r"terminated +2/3 ", on_a_terminal("task", "list"))


def test_progress_passes_over_events_that_belong_to_no_task(site, drydock):
    task = site.succeed("verify_nodes", "n1")
    drydock("node", "lock", "n2", "--reason", "repair")
    events = site.get("/events")
    assert events[-1]["context"] == "n2"
    console = Console(file=io.StringIO(), force_terminal=True)
    with Progress(console, "verify_nodes", ["n1"]) as progress:
        progress.update(task, events)
    assert "1 of 1" in console.file.getvalue()
