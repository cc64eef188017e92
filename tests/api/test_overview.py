import json

import pytest

from tests.support.site import design_of, eventually, named


def nodes_of(site):
    return {node["name"]: node for node in site.get("/overview/nodes")}


def racks_of(site):
    return {name: node["rack"] for name, node in nodes_of(site).items()}


def move(name, rack):
    return lambda documents: named(documents, "BaremetalNode", name)["metadata"].update(rack=rack)


def drop(name):
    return lambda documents: documents.remove(next(one for one in documents if one["metadata"]["name"] == name))


def test_a_node_is_in_its_rack_from_before_its_record_until_after_its_erasure(open_site):
    site = open_site(2)
    assert nodes_of(site) == {}
    site.succeed("verify_site")
    assert nodes_of(site)["n2"] == {"name": "n2", "rack": "rack2", "failures": []} | dict.fromkeys(
        ("state", "power", "lock", "activity", "drift")
    )
    site.deploy("n1")
    site.edit_design(move("n1", "rack9"))
    site.edit_design(move("n2", "rack9"))
    site.succeed("verify_site")
    assert racks_of(site) == {"n1": "rack1", "n2": "rack9"}
    assert [site.get(f"/nodes/{name}/design")["deployed"] for name in ("n1", "n2")] == [True, False]
    site.succeed("relabel_nodes", "n1")
    assert racks_of(site)["n1"] == site.get("/nodes/n1/design")["design"]["rack"] == "rack9"
    site.succeed("destroy_nodes", "n1")
    site.edit_design(drop("n1"))
    site.edit_design(drop("n2"))
    site.run("verify_site")
    assert [(one["name"], one["rack"], one["state"]) for one in nodes_of(site).values()] == [("n1", "rack9", "Erased")]
    assert site.request("GET", "/nodes/n2/design").status_code == 404


def test_activity_is_the_task_that_holds_the_node_and_then_the_last_that_ran(open_site):
    site = open_site(2, faults={"n1": "never-boots"})
    holder = site.post("prepare_nodes", "n1")
    eventually(lambda: (nodes_of(site).get("n1", {}).get("activity") or {}).get("step") == "identify_node")
    waiter = site.post("verify_nodes", "n1")
    eventually(lambda: site.get(f"/overview/tasks/{waiter}")["counts"]["waiting"])
    (node,) = site.get("/overview/nodes", name="n1")
    assert (node["activity"]["parent_task_id"], node["activity"]["phase"]) == (holder, "running")
    for task_id in (waiter, holder):
        site.request("POST", f"/tasks/{task_id}/cancel")
        site.wait(task_id)
    activity = nodes_of(site)["n1"]["activity"]
    assert (activity["parent_task_id"], activity["phase"], activity["step"]) == (holder, "failed", None)
    assert "cancelled by admin" in activity["failure"]
    assert site.get("/overview/nodes", name="absent") == []


@pytest.mark.slow
def test_drift_is_counted_and_stays_on_its_node_until_a_check_finds_none(open_site):
    site = open_site(2)
    site.deploy()
    site.machines["n1"].power_off()
    check = site.succeed("check_drift")["task_id"]
    site.succeed("verify_nodes", "n2")
    assert [task["drifted"] for task in site.get("/overview/tasks")] == [0, 1, 0, 0]
    assert [len(row["findings"]) for row in site.get(f"/overview/tasks/{check}")["subtasks"]] == [1, 0]
    drifted, sound = (node["drift"] for node in nodes_of(site).values())
    assert (drifted["parent_task_id"], drifted["findings"][0]["observed"], sound) == (check, "off", None)
    site.succeed("power_on_nodes", "n1")
    site.succeed("check_drift", "n1")
    assert nodes_of(site)["n1"]["drift"] is None


def test_a_node_with_no_record_has_tasks_and_a_cause(open_site, monkeypatch):
    monkeypatch.setattr("drydock.orchestrator.cursor._FIRST_PAUSE_SECONDS", 0.01)
    site = open_site(1, faults={"n1": "dead-bmc"})
    site.run("verify_nodes", "n1", "absent")
    node = site.get("/overview/nodes/n1")
    assert (node["state"], [one["action"] for one in node["history"]]) == (None, ["verify_node"])
    assert [one | {"created_by": "admin"} for one in node["failures"]] == node["history"]
    assert site.get("/overview/nodes/absent")["history"][0]["failure"] == "the design has no such node"
    assert site.request("GET", "/overview/nodes/unheard-of").status_code == 404


def test_the_timeline_and_the_list_agree_with_the_task(open_site):
    site = open_site(3, faults={"n2": "install-fails"})
    prepared = site.succeed("prepare_nodes")["task_id"]
    task_id = site.run("deploy_nodes", rollout={"canary": 1, "batch_size": 1, "max_failures": 0})["task_id"]
    timeline, subtasks = site.get(f"/overview/tasks/{task_id}"), site.subtasks(task_id)
    rows = timeline["subtasks"]
    assert [(row["node"], row["phase"]) for row in rows] == [("n1", "succeeded"), ("n2", "failed"), ("n3", "untouched")]
    assert [row["canary"] for row in rows] == [True, False, False]
    assert rows[1]["failure"].startswith("deploy_node failed: ")
    for row in rows:
        assert [(step[0], step[3]) for step in row["steps"]] == [
            (step["name"], step["status"]) for step in subtasks[row["node"]]["steps"]
        ]
    moments = [moment for row in rows for step in row["steps"] for moment in step[1:3]]
    assert [0, *moments, timeline["now"]] == sorted([0, *moments, timeline["now"]])
    assert site.get(f"/overview/tasks/{rows[0]['task_id']}")["task_id"] == task_id

    newest, oldest = site.get("/overview/tasks")
    assert newest == {key: value for key, value in timeline.items() if key not in ("node_filter", "now", "subtasks")}
    assert newest["counts"] == {"waiting": 0, "running": 0, "succeeded": 1, "failed": 1, "untouched": 1}
    assert (oldest["task_id"], oldest["counts"]["succeeded"]) == (prepared, 3)
    assert site.get("/overview/tasks", limit=1) == [newest]
    assert site.get("/overview/tasks", marker=task_id) == [oldest]
    for rest, status in (("/absent", 404), ("?marker=absent", 404), ("?limit=0", 400)):
        assert site.request("GET", f"/overview/tasks{rest}").status_code == status
    for accepted, used in (("br, gzip", "gzip"), ("identity", None), ("gzip;q=0", None)):
        reply = site.request("GET", "/overview/tasks", {"Accept-Encoding": accepted})
        assert (reply.headers.get("Content-Encoding"), reply.json()) == (used, [newest, oldest])


def test_a_design_hides_the_bmcs_password_and_needs_a_rule_of_its_own(open_site):
    site = open_site(design_of(1), start=False)
    (site.directory / "policy.yaml").write_text('"physical_provisioner:read_data": role:viewer or role:admin\n')
    site.start()
    secrets = {"credential": "hunter2-hunter2", "api_key": "open-sesame"}
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1").setdefault("oob", {}).update(secrets))
    site.succeed("verify_site")
    design = site.get("/nodes/n1/design")["design"]
    assert (design["host_profile"], design["oob"]["credential"]) == ("worker", "***")
    assert not any(secret in json.dumps(design) for secret in secrets.values())
    token = site.request("POST", "/tokens", json={"name": "viewer", "roles": ["viewer"]}).json()["token"]
    paths = ("/overview/nodes", "/nodes/n1/design", "/overview/tasks")
    assert [site.request("GET", path, {"X-Auth-Token": token}).status_code for path in paths] == [200, 403, 403]
