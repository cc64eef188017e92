"""Locks and protection hold whichever driver runs the action, and the life cycle is checked at every write."""

import pytest

from drydock.drivers.node.netboot.driver import NetbootDriver
from drydock.drivers.steps import Recipe, Step
from drydock.objects.effects import SaveNode
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done
from drydock.objects.tasks import Action
from tests.support.clusters import Cluster, design_with_cluster
from tests.support.plans import apply, edit_node, plan, protect
from tests.support.site import errors_of, eventually, messages_of

DISRUPTIVE = ("destroy_nodes", "redeploy_nodes", "reboot_nodes", "power_off_nodes")


def lock(site, name, reason="holds the only copy"):
    response = site.request("PUT", f"/nodes/{name}/lock", json={"reason": reason})
    assert response.status_code == 200, response.text
    return response.json()


def with_recipes(monkeypatch, recipes):
    """As if a plugin, which checks nothing, had brought these."""
    own = NetbootDriver.node_recipes
    monkeypatch.setattr(NetbootDriver, "node_recipes", lambda driver: {**own(driver), **recipes})


@pytest.mark.slow
def test_a_lock_stops_every_disruption_whatever_the_task_brings(open_with_driver):
    site = open_with_driver(3)
    site.deploy("n1")
    site.machines["n3"].load_foreign_system()
    for name in site.machines:
        lock(site, name)
    before, everything = site.counters(), {"approve_wipes": ["n1", "n2"], "force": True, "skip_drain": True}

    for action, node in [*((action, "n1") for action in DISRUPTIVE), ("prepare_nodes", "n2")]:
        (error,) = errors_of(site.run(action, node, **everything))
        assert "locked by admin" in error and "holds the only copy" in error, action
    edit_node(site, "n1", lambda node: node.update(platform={"kernel_params": {"mark": "new"}}))
    made = plan(site)
    assert all("holds the only copy" in str(change["reasons"]) for change in made["changes"])
    assert sorted(apply(site, made)["result"]["untouched"]) == ["n1", "n2", "n3"]
    assert site.request("DELETE", "/nodes/n1").status_code == 409

    for action in ("prepare_nodes", "deploy_nodes", "verify_nodes", "power_on_nodes", "relabel_nodes"):
        site.succeed(action, "n1")
    site.succeed("prepare_nodes", "n3", adopt=True)
    assert site.counters() == before

    assert site.request("DELETE", "/nodes/n1/lock").status_code == 204
    site.succeed("destroy_nodes", "n1")


def test_locks_are_shown_and_their_users_are_in_the_feed(open_site):
    site = open_site(2)
    site.deploy("n1")
    for name in ("n1", "n2"):
        assert lock(site, name)["locked_by"] == "admin"
    for listing, key in (("/nodes", "hostname"), ("/overview/nodes", "name")):
        assert [one[key] for one in site.get(listing) if one["lock"]["reason"]] == ["n1", "n2"]
    assert [note["node"] for note in plan(site)["notes"]] == ["n1"]
    assert site.get("/nodes/n1")["lock"]["reason"] == "holds the only copy"

    assert [site.request("DELETE", "/nodes/n1/lock").status_code for _ in range(2)] == [204, 404]
    site.request("DELETE", "/nodes/n1")
    site.request("DELETE", "/tasks", params={"days": 0})
    assert [event["message"] for event in site.get("/events") if event["user"] == "admin"] == [
        "Node n1 locked by admin: holds the only copy",
        "Node n2 locked by admin: holds the only copy",
        "Node n1 unlocked by admin.",
        "Node n1 forgotten by admin.",
    ]
    for body in ({}, {"reason": " "}, {"reason": "a\nb"}, {"reason": "x" * 1001}, {"reason": "x", "until": "noon"}):
        assert site.request("PUT", "/nodes/n1/lock", json=body).status_code == 400, body


@pytest.mark.parametrize("step", ["identify_node", "apply_node_platform"])
def test_a_lock_stops_a_running_task_that_has_not_ordered_its_write(open_site, hold_step, step):
    site = open_site(1)
    site.deploy()
    with hold_step(step) as held:
        task_id = site.post("redeploy_nodes", "n1")
        held.wait()
        assert lock(site, "n1")["held_by"] == task_id
    assert "holds the only copy" in errors_of(site.wait(task_id))[0]
    eventually(lambda: site.machines["n1"].running == "system")
    assert site.machines["n1"].installs == 1


def test_a_lock_lets_an_install_that_has_begun_finish(open_site, hold_step):
    site = open_site(1)
    site.succeed("prepare_nodes")
    with hold_step("deploy_node") as held:
        task_id = site.post("deploy_nodes")
        held.wait()
        lock(site, "n1")
    assert site.wait(task_id)["result"]["status"] == "success"


@pytest.mark.parametrize("has_guard", [True, False])
def test_a_driver_that_checks_nothing_is_stopped_too(open_site, monkeypatch, has_guard):
    touched = []

    def wipe(context):
        touched.append(context.node.name)
        return Done()

    guard = (Step("look", lambda context: Done(), is_guard=True),) if has_guard else ()
    actions = (Action.PREPARE_NODES, Action.DEPLOY_NODES, Action.DESTROY_NODES)
    with_recipes(monkeypatch, dict.fromkeys(actions, Recipe((*guard, Step("wipe", wipe)))))
    site = open_site(3)
    protect(site, "n1")
    lock(site, "n2")
    for action in actions:
        assert site.run(action, all_nodes=True)["result"]["failures"] == ["n1", "n2"]
    assert touched == ["n3"] * 3

    if not has_guard:
        site.machines["n1"].load_foreign_system()
        site.succeed("prepare_nodes", "n1", adopt=True)
        site.succeed("deploy_nodes", "n1")
        assert touched == ["n3"] * 3


@pytest.mark.parametrize("strict", [True, False])
def test_a_change_of_state_that_the_life_cycle_lacks(open_site, monkeypatch, strict):
    def jump(context):
        return Done(effects=[SaveNode(context.record.model_copy(update={"state": NodeState.ERASED}), strict)])

    with_recipes(monkeypatch, {Action.DESTROY_NODES: Recipe((Step("jump", jump),))})
    site = open_site(1)
    site.succeed("prepare_nodes")
    task = site.run("destroy_nodes", "n1")
    assert "no way from Ready to Erased" in str(messages_of(site.subtasks(task["task_id"])["n1"]))
    assert site.state_of("n1") == ("Ready" if strict else "Erased")


@pytest.mark.slow
def test_a_cluster_takes_no_locked_node_and_lets_none_go(open_site):
    site = open_site(design_with_cluster(3, {"name": "g", "count": 2}))
    cluster = Cluster(site)
    lock(site, "n1")
    cluster.succeed()
    assert sorted(cluster.members()) == ["n2", "n3"]

    lock(site, "n3")
    assert "n3 is locked by admin" in cluster.fail("destroy_cluster")
    assert cluster.status == "CREATE_COMPLETE"
    cluster.succeed("verify_cluster")
