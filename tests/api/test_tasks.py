import logging
from uuid import uuid4

from drydock.objects.errors import TransientError


def test_an_idempotency_key_posts_once(site):
    def post(action):
        body = {"action": action, "design_ref": site.design_ref}
        return site.request("POST", "/tasks", {"Idempotency-Key": "run-1"}, json=body)

    assert post("verify_site").json()["task_id"] == post("verify_site").json()["task_id"]
    assert post("prepare_site").status_code == 409


def test_the_list_filters_and_pages(open_site):
    site = open_site(2)
    first, second = site.succeed("verify_nodes", "n1"), site.succeed("power_off_nodes")

    def ids(**query):
        return [task["task_id"] for task in site.get("/tasks", **query)]

    everything = [task_id for root in (first, second) for task_id in (root["task_id"], *root["subtask_id_list"])]
    assert ids() == ids(status="complete") == everything
    assert ids(limit=2) + ids(limit=2, marker=everything[1]) + ids(marker=everything[3]) == everything
    assert ids(node="n2", roots=True) == ids(action="power_off_nodes") == [second["task_id"]]
    events = site.get("/events")
    assert site.get("/events", after=events[0]["id"], limit=2) == events[1:3]


def test_a_task_that_succeeded_is_neither_retried_nor_cancelled(site):
    task = site.succeed("verify_nodes")
    for task_id, status in ((task["task_id"], 409), (task["subtask_id_list"][0], 409), (uuid4(), 404)):
        assert site.request("POST", f"/tasks/{task_id}/retry").status_code == status
        assert site.request("POST", f"/tasks/{task_id}/cancel").status_code == status


def test_the_marker_and_the_end_user_are_kept_and_not_shown(site, caplog):
    caplog.set_level(logging.INFO, "drydock")
    marker, body = str(uuid4()), {"action": "verify_site", "design_ref": site.design_ref}
    for sent, kept in ((marker, marker), ("not a UUID", None)):
        reply = site.request("POST", "/tasks", {"X-Context-Marker": sent, "X-End-User": "someone"}, json=body)
        caller = site.service.store.reports.one(reply.json()["task_id"]).task.caller
        assert (caller.context_marker, caller.end_user) == (kept, "someone")
        assert "someone" not in reply.text
    assert "posted by admin for someone" in caplog.text


def test_a_provisioner_that_is_down_is_not_the_callers_fault(site, monkeypatch):
    def fail(records):
        raise TransientError("cannot reach MAAS")

    monkeypatch.setattr(site.service.parts.backend.services.node_driver, "machines", fail)
    reply = site.request("GET", "/nodes")
    assert (reply.status_code, reply.json()) == (503, {"type": "error", "message": "cannot reach MAAS", "retry": True})


def test_health_needs_an_orchestrator_and_stores_nothing(open_site):
    site = open_site(1, start=False)
    site.start(["api"])
    assert site.request("GET", "/health").status_code == 503
    assert "no orchestrator" in site.request("GET", "/health/extended").text
    assert site.get("/tasks") == []
