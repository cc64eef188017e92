"""A row that cannot be read is set aside alone, and the extended health names it."""

import json

import pytest
import sqlalchemy as sa

from drydock.sim.faults import Fault
from drydock.store.tables import clusters, nodes, plans, tasks
from tests.support.site import errors_of, eventually, messages_of

LATER = {"format_version": 99}


def rewrite(site, column, which, change):
    """Replace one stored value with `change(value)`, and return what it was."""
    with site.service.store.database.write() as transaction:
        before = transaction.execute(sa.select(column).where(which)).scalar_one()
        transaction.execute(column.table.update().where(which).values({column: change(before)}))
    return before


def rewrite_record(site, name, keys):
    return rewrite(site, nodes.c.record, nodes.c.name == name, lambda text: json.dumps(json.loads(text) | keys))


def health_of(site):
    return " | ".join(one["message"] for one in site.get("/health/extended")["details"]["messageList"])


def await_set_aside(site, task_id):
    eventually(lambda: any("Set aside" in text for text in messages_of(site.task(task_id))), "it to be set aside")


def unreadable_root(open_site, keys):
    site = open_site(2, start=False)
    site.start(["api"])
    task_id = site.post("verify_nodes", force=True)
    options = rewrite(site, tasks.c.options, tasks.c.id == task_id, lambda options: options | keys)
    site.stop()
    site.start()
    return site, task_id, options


def waiting_subtask(site, action):
    """Start the action on n1, whose machine then never calls, and return the root's and the subtask's ids."""
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    root = site.post(action, "n1")

    def waiting():
        subtask = site.subtasks(root).get("n1", {})
        steps = subtask.get("steps", ())
        return subtask if any(one["waiting_for"] for one in steps if one["name"] == "identify_node") else None

    return root, eventually(waiting, "n1 to wait for its machine")["task_id"]


@pytest.mark.parametrize(("keys", "cause"), [({"later_option": 1}, "later_option is unknown"), (LATER, "format 99")])
def test_other_tasks_go_on_and_the_row_is_listed_and_can_be_cancelled(open_site, keys, cause):
    site, task_id, _ = unreadable_root(open_site, keys)

    site.succeed("verify_nodes")

    assert f"Task {task_id} is set aside: its options cannot be read: {cause}" in health_of(site)
    assert site.request("GET", "/health").status_code == 204
    listed = site.get("/tasks")[0]
    assert listed["status"] == "queued"
    assert listed["options"]["force"] is True
    assert cause in errors_of(listed)[0]
    assert site.request("POST", f"/tasks/{task_id}/cancel").status_code == 200
    assert site.wait(task_id)["status"] == "terminated"
    assert health_of(site) == ""


def test_a_process_that_can_read_the_row_takes_it(open_site):
    site, task_id, options = unreadable_root(open_site, LATER)
    await_set_aside(site, task_id)
    rewrite(site, tasks.c.options, tasks.c.id == task_id, lambda _: options)
    site.service.store.claims.review_set_aside()
    assert site.wait(task_id)["result"]["status"] == "success"


def test_cancelling_an_unreadable_subtask_frees_its_node(open_site):
    site = open_site(1)
    root, subtask = waiting_subtask(site, "prepare_nodes")
    site.stop()
    site.start(["api"])
    rewrite(site, tasks.c.run, tasks.c.id == subtask, lambda run: run | {"history": 7})
    assert "its progress cannot be read" in site.get(f"/overview/tasks/{root}")["subtasks"][0]["failure"]
    site.request("POST", f"/tasks/{root}/cancel")
    site.stop()
    site.start()

    site.succeed("verify_nodes")

    assert "Ended with no clean-up" in errors_of(site.task(subtask))[-1]
    assert site.wait(root)["result"]["failures"] == ["n1"]


def test_an_install_waits_for_a_process_that_can_read_its_record(open_site):
    site = open_site(1)
    site.succeed("prepare_nodes")
    root, subtask = waiting_subtask(site, "deploy_nodes")
    site.stop()
    site.start(["api"])
    rewrite_record(site, "n1", LATER)
    rewrite(site, tasks.c.due_at, tasks.c.id == subtask, lambda _: 0)
    site.stop()
    site.start()

    await_set_aside(site, root)

    assert f"Task {subtask} is set aside: the node's record cannot be read" in health_of(site)
    assert site.task(subtask)["status"] == "running"


@pytest.mark.parametrize("change", [lambda text: json.dumps(json.loads(text) | LATER), lambda text: text[:40]])
def test_a_node_with_an_unreadable_record_is_never_installed_or_written_over(open_site, change):
    site = open_site(2)
    site.deploy("n1")
    stored = change(rewrite(site, nodes.c.record, nodes.c.name == "n1", change))
    boots = site.machines["n1"].boots

    plan = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()
    prepared = site.run("prepare_nodes", approve_wipes=["n1"])
    site.run("prepare_nodes", "n1", adopt=True)
    site.run("relabel_nodes", "n1", force=True)

    assert [one["node"] for one in plan["changes"]] == ["n2"]
    assert prepared["result"]["failures"] == ["n1"]
    assert prepared["result"]["successes"] == ["n2"]
    assert site.machines["n1"].boots == boots
    assert [one["status_name"] for one in site.get("/nodes")] == ["Unknown", "Ready"]
    assert [one["state"] for one in site.get("/overview/nodes")] == ["Unknown", "Ready"]
    assert "Node n1 is set aside" in health_of(site)
    assert rewrite(site, nodes.c.record, nodes.c.name == "n1", str) == stored


def test_an_unreadable_plan_is_listed_and_cannot_be_applied(open_site):
    site = open_site(1)
    bad, good = (site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()["plan_id"] for _ in "ab")
    rewrite(site, plans.c.changes, plans.c.id == bad, lambda changes: [changes[0] | {"kind": "flash"}])

    refusal = site.request("POST", "/tasks", json={"action": "apply_plan", "plan_id": bad, "install_blank": True})

    assert refusal.status_code == 409
    assert "kind is not valid" in refusal.json()["message"]
    assert {one["plan_id"]: one["counts"] for one in site.get("/plans")} == {bad: {}, good: {"install": 1}}
    assert health_of(site).startswith(f"Plan {bad} is set aside")


def test_an_unreadable_cluster_is_listed_and_is_not_taken_for_a_missing_one(open_site):
    site = open_site(1)
    with site.service.store.database.write() as transaction:
        transaction.execute(clusters.insert().values(name="old", status="CREATE_COMPLETE", sealed_record=b"damaged"))

    (listed,) = site.get("/clusters")

    assert listed["status"] == "CREATE_COMPLETE"
    assert "damaged" in listed["status_reason"]
    assert "Cluster old is set aside" in health_of(site)
    assert "damaged" in errors_of(site.run("destroy_cluster", cluster="old"))[0]


def test_text_that_is_no_json_in_a_sqlite_column_stops_no_other_task(open_site, tmp_path):
    site = open_site(1, database_url=f"sqlite:///{tmp_path}/drydock.db")
    finished = site.succeed("validate_design")["task_id"]
    with site.service.store.database.write() as transaction:
        transaction.execute(sa.text("UPDATE drydock_tasks SET options = '{oops', status = 'queued', due_at = 0"))
    site.succeed("verify_nodes")
    assert site.get("/tasks")[0]["task_id"] == finished
