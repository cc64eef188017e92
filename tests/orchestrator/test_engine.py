"""The engine's promises, through the API."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import sqlalchemy as sa

from drydock import service
from drydock.drivers.steps import Recipe, Step
from drydock.objects.outcomes import Done
from drydock.objects.tasks import Action, Caller, TaskRequest
from drydock.orchestrator.call import Call
from drydock.orchestrator.procedure import Procedure
from drydock.sim.faults import Fault
from tests.support.loopback import reply_with, serving
from tests.support.site import by_name, errors_of, eventually, messages_of, named

HANGS = {"n1": "promenade-hangs"}


def hold_n1(site):
    task_id = site.post("relabel_nodes", "n1")
    eventually(lambda: "n1" in site.rack.promenade.calls)
    return task_id


def cancel(site, task_id):
    assert site.request("POST", f"/tasks/{task_id}/cancel").status_code == 200
    return site.wait(task_id)


def test_a_later_task_waits_for_a_busy_node_names_the_holder_and_does_the_others_meanwhile(open_site):
    site = open_site(2, faults=HANGS)
    holder, later = hold_n1(site), site.post("verify_nodes")
    eventually(lambda: site.task(later)["result"]["successes"] == ["n2"])
    waiter = site.subtasks(later)["n1"]
    assert (waiter["status"], messages_of(waiter)) == ("queued", [f"Waiting for task {holder}, which holds this node."])
    assert site.request("DELETE", "/nodes/n1").status_code == 409

    assert cancel(site, holder)["status"] == "terminated"
    assert site.wait(later)["result"]["successes"] == ["n1", "n2"]
    assert site.request("POST", f"/tasks/{later}/cancel").status_code == 409


def test_cancelling_a_waiting_task_touches_nothing_and_frees_the_queue(open_site):
    site = open_site(1, faults=HANGS)
    holder, waiter, last = hold_n1(site), site.post("power_on_nodes"), site.post("verify_nodes")
    eventually(lambda: site.task(last)["subtask_id_list"])
    assert cancel(site, waiter)["result"]["untouched"] == ["n1"]
    cancel(site, holder)
    assert (site.wait(last)["result"]["status"], site.counters()) == ("success", {"n1": (0, 0, 0)})


@pytest.mark.slow
def test_tasks_posted_before_any_orchestrator_runs_keep_their_order(open_site):
    site = open_site(1, start=False)
    site.start(["api"])
    assert site.request("GET", "/health").status_code == 503
    posted = [site.post(action, "n1") for action in ("prepare_nodes", "deploy_nodes", "relabel_nodes", "destroy_nodes")]
    dropped = site.post("power_on_nodes")
    site.request("POST", f"/tasks/{dropped}/cancel")
    with site.service.orchestrating():
        assert [site.wait(task_id)["result"]["status"] for task_id in posted] == ["success"] * 4
        assert site.wait(dropped)["status"] == "terminated"
        assert site.task(dropped)["result"]["untouched"] == ["n1"]
        assert site.request("GET", "/health").status_code == 204
    assert site.state_of("n1") == "Erased"


def test_nodes_over_the_cap_wait_with_no_deadline_running(open_site):
    site = open_site(2, config="[DEFAULT]\nmax_concurrent_installs = 1")
    site.succeed("prepare_nodes")
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    task_id = site.post("deploy_nodes")
    eventually(lambda: site.machines["n1"].running == "firmware")
    holder, waiter = (site.subtasks(task_id)[name] for name in ("n1", "n2"))
    assert waiter["status"] == "queued"
    assert waiter["steps"] == []
    assert site.service.store.reports.one(waiter["task_id"]).task.run.deadline is None
    site.request("POST", f"/tasks/{holder['task_id']}/cancel")
    assert site.wait(task_id)["result"]["successes"] == ["n2"]


def test_erasures_count_against_the_cap_too(open_site):
    site = open_site(2, config="[DEFAULT]\nmax_concurrent_installs = 1")
    subtasks = site.subtasks(site.succeed("destroy_nodes", all_nodes=True)["task_id"])
    assert subtasks["n1"]["steps"][-1]["finished"] <= subtasks["n2"]["steps"][0]["started"]


def test_a_task_fetches_its_design_once(open_site):
    site, fetches = open_site(3), []

    def send_design(exchange):
        fetches.append(exchange.path)
        reply_with(exchange, site.rack.design_path.read_bytes())

    with serving(send_design) as port:
        site.succeed("relabel_nodes", design_ref=f"http://127.0.0.1:{port}/site")
    assert (fetches, len(site.rack.promenade.calls)) == (["/site"], 3)


def test_a_task_keeps_the_design_that_it_pinned_and_the_next_fetches_again(open_site):
    site = open_site(1, faults={"n1": "promenade-fails"})
    task_id = hold_n1(site)
    site.edit_design(
        lambda documents: named(documents, "BaremetalNode", "n1")["metadata"].update(owner_data={"a": "b"})
    )
    site.stop()
    site.machines["n1"].faults.clear()
    site.start()
    assert (site.wait(task_id)["result"]["status"], "a" in site.rack.promenade.labels["n1"]) == ("success", False)
    site.succeed("relabel_nodes")
    assert site.rack.promenade.labels["n1"]["a"] == "b"


def test_every_named_node_ends_in_one_list_and_an_empty_selection_succeeds(open_site):
    site = open_site(2)
    task = site.run("verify_nodes", "n1", "n9")
    assert (task["result"]["successes"], errors_of(task)) == (["n1"], ["n9: the design has no such node"])
    nobody = {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": []}]}
    assert messages_of(site.succeed("destroy_nodes", node_filter=nobody)) == ["No nodes in scope, no work to do."]


def test_a_node_with_no_labels_is_stripped_only_by_force(open_site):
    site = open_site(1)
    site.edit_design(lambda documents: named(documents, "HostProfile", "worker")["metadata"].pop("owner_data"))
    site.rack.promenade.labels["n1"] = {"set-by": "hand"}
    site.succeed("relabel_nodes")
    assert site.rack.promenade.labels["n1"] == {"set-by": "hand"}
    site.succeed("relabel_nodes", force=True)
    assert site.rack.promenade.labels["n1"] == {}


@pytest.mark.parametrize(
    ("fault", "action", "far_end"),
    [
        ("hung-bmc", "verify_nodes", "BMC"),
        ("trickling-bmc", "power_on_nodes", "BMC"),
        (HANGS["n1"], "relabel_nodes", "Promenade"),
        ("promenade-trickles", "relabel_nodes", "Promenade"),
    ],
)
@pytest.mark.slow
def test_a_far_end_that_never_finishes_fails_at_the_deadline_and_frees_thread_and_lock(
    open_site, fault, action, far_end
):
    config = "[DEFAULT]\ndriver_threads = 1\n[timeouts]\ndrydock_timeout = 0.04\nrelabel_node = 0.02"
    site = open_site(1, faults={"n1": fault}, config=config, start=False)
    site.spawn()
    (error,) = errors_of(site.run(action))
    assert "timed out after" in error and far_end in error
    site.machines["n1"].faults.clear()
    site.succeed(action)


@pytest.fixture
def short_silence(monkeypatch):
    for module in ("drydock.net.waiting", "drydock.orchestrator.pools"):
        monkeypatch.setattr(f"{module}.SILENT_SECONDS", 0.1)


def test_hung_bmcs_do_not_hold_up_the_others_of_their_driver_or_their_task(open_site, short_silence):
    hung = dict.fromkeys(("n1", "n2", "n3"), Fault.HUNG_BMC)
    site = open_site(4, faults=hung, config="[DEFAULT]\ndriver_threads = 2\n[redfish_driver]\ntimeout = 600")
    task_id = site.post("verify_nodes")
    eventually(lambda: site.task(task_id)["result"]["successes"] == ["n4"])
    site.succeed("power_on_nodes", "n4")
    assert site.task(task_id)["result"]["failures"] == []


def test_a_hung_design_server_holds_up_only_those_who_need_it(open_site, short_silence, monkeypatch):
    monkeypatch.setitem(service._THREADS, "design", 2)
    site, fetches, mended = open_site(1, config="[api]\nthreads = 2"), [], threading.Event()

    def send_design(exchange):
        fetches.append(exchange.path)
        mended.wait()
        reply_with(exchange, site.rack.design_path.read_bytes())

    with serving(send_design) as port, ThreadPoolExecutor() as callers:
        url = f"http://127.0.0.1:{port}/site"
        validate = partial(site.request, "POST", "/validatedesign", json={"href": url})
        try:
            tasks = [site.post("verify_nodes", design_ref=url) for _ in range(4)]
            validations = [callers.submit(validate) for _ in range(2)]
            eventually(lambda: len(fetches) == 4)
            site.succeed("verify_site")
            refused = validate()
            assert (refused.status_code, refused.json()["retry"], len(fetches)) == (503, True, 4)
            assert f"the server at 127.0.0.1:{port} was not called" in refused.json()["message"]
        finally:
            mended.set()
        assert [one.result().status_code for one in validations] == [200, 200]
        assert [site.wait(one)["result"]["status"] for one in tasks] == ["success"] * 4


def test_hung_bmcs_do_not_hold_up_another_driver(open_site):
    site = open_site(
        4, faults=dict.fromkeys(("n1", "n2", "n3"), Fault.HUNG_BMC), config="[DEFAULT]\ndriver_threads = 2"
    )
    hung = site.post("verify_nodes", "n1", "n2", "n3")
    eventually(lambda: sum(bmc.requests for bmc in site.rack.bmcs.values()) >= 2)
    site.succeed("relabel_nodes", "n4")
    assert site.task(hung)["result"]["failures"] == []


@pytest.mark.slow
def test_every_step_run_twice_gives_the_same_result(open_site, monkeypatch):
    once = Call._outcome
    monkeypatch.setattr(Call, "_outcome", lambda *arguments: [once(*arguments), once(*arguments)][1])
    site = open_site(1)
    for action in ("prepare_site", "prepare_nodes", "deploy_nodes", "relabel_nodes", "reboot_nodes", "destroy_nodes"):
        site.succeed(action, "n1")
    # On and off for the inspection, the install, the first boot, the reboot and the erase.
    assert site.counters() == {"n1": (10, 1, 1)}


@pytest.mark.parametrize(
    ("misbehave", "cause"),
    [
        (lambda release: {}["hunter2"], "internal error (KeyError)"),
        (lambda release: sys.exit("hunter2"), "internal error (SystemExit)"),
        (lambda release: "hunter2", "internal error"),
        (lambda release: Done(progress={"not json": object()}), "its result could not be stored"),
        (lambda release: release.wait(), "could not be stopped: it may still act"),
    ],
)
def test_a_misbehaving_driver_fails_its_own_node_and_no_other(open_site, monkeypatch, misbehave, cause):
    monkeypatch.setattr(service, "DispatcherSettings", partial(service.DispatcherSettings, abandon_seconds=0.1))
    site, release = open_site(2, config="[timeouts]\nrelabel_node = 0.001"), threading.Event()
    step = Step("relabel_node", lambda context: misbehave(release) if context.node.name == "n1" else Done())
    site.service._registry.of_subtasks["relabel_node"] = Procedure(Recipe((step,)))
    task = site.run("relabel_nodes")
    release.set()
    assert (task["result"]["successes"], cause in errors_of(task)[0], "hunter2" in str(task)) == (["n2"], True, False)
    site.succeed("verify_nodes")


def test_purging_spares_unfinished_tasks_and_the_designs_of_deployed_nodes(open_site):
    site = open_site(2, faults=HANGS)
    deploy = site.deploy("n2")["task_id"]
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n2")["metadata"].update(rack="rack1"))
    unfinished = hold_n1(site)
    site.request("DELETE", "/tasks", params={"days": 1})
    assert site.task(deploy)["status"] == "complete"

    site.request("DELETE", "/tasks", params={"days": 0})

    assert {task["parent_task_id"] or task["task_id"] for task in site.get("/tasks")} == {unfinished}
    site.stop()
    site.start()
    changes = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()["changes"]
    assert changes[1]["reasons"] == ["rack: rack2 -> rack1"]


def test_listing_pages_and_the_event_feed(open_site, monkeypatch):
    monkeypatch.setattr("drydock.store.queue.reports._PAGE", 2)
    site = open_site(2)
    first, second = site.succeed("verify_nodes")["task_id"], site.succeed("relabel_nodes", "n2")["task_id"]

    def ids(**query):
        return [task["task_id"] for task in site.get("/tasks", **query)]

    everything = ids()
    assert (len(everything), ids(roots="true"), ids(action="relabel_nodes")) == (5, [first, second], [second])
    assert (ids(limit=3), ids(marker=everything[2]), ids(status="running")) == (everything[:3], everything[3:], [])
    assert ids(node="n1", roots="true") == [first]
    events = site.get("/events")
    assert [event["id"] for event in events] == sorted({event["id"] for event in events})
    assert site.get("/events", after=events[1]["id"], limit=2) == events[2:4]


def test_an_idempotency_key_returns_the_first_task_and_refuses_another_request(open_site):
    site = open_site(1)

    def post(action):
        body = {"action": action, "design_ref": site.design_ref}
        return site.request("POST", "/tasks", json=body, headers={"Idempotency-Key": "run-7"})

    assert post("verify_site").json()["task_id"] == post("verify_site").json()["task_id"]
    assert (post("prepare_site").status_code, len(site.get("/tasks", roots="true"))) == (409, 1)


def test_reading_a_task_takes_the_same_number_of_statements_whatever_its_size(open_site):
    site = open_site(30)
    small, large = site.succeed("relabel_nodes", "n1"), site.succeed("relabel_nodes")
    site.stop()
    site.start(["api"])
    statements = []
    sa.event.listen(site.service.store.database.engine, "before_cursor_execute", lambda *call: statements.append(call))
    counts = []
    for task in (small, large):
        statements.clear()
        site.get(f"/tasks/{task['task_id']}", layers=-1, subtaskerrors="true", builddata="true")
        counts.append(len(statements))
    assert counts[0] == counts[1] < 10


def test_no_secret_is_stored_in_clear_or_shown(open_site, caplog):
    caplog.set_level("DEBUG", "drydock")
    site = open_site(1, config="[network]\nhttp_client_retries = 1")
    site.deploy()
    site.run("verify_site", design_ref=f"http://ada:hunter2@127.0.0.1:{site.port}/absent")
    secrets = [site.rack.bmc_password, site.machines["n1"].orders[0]["signals"]["key"], "hunter2", site.token]
    with site.service.store.database.read() as connection:
        tables = sa.inspect(connection).get_table_names()
        stored = [connection.execute(sa.text(f"SELECT * FROM {table}")).all() for table in tables]
    shown = [site.get(path) for path in ("/tasks", "/events", "/nodes/n1", "/nodes/n1/builddata")]
    assert [secret for secret in secrets if secret in f"{stored} {shown} {caplog.text}"] == []


def test_metrics_count_steps_faults_and_the_queue(open_site):
    site = open_site(2, faults=HANGS)
    del site.rack.promenade.labels["n2"]
    site.run("relabel_nodes", "n2")
    cancel(site, hold_n1(site))
    site.rack.promenade.calls.clear()
    hold_n1(site)
    page = site.http.get(f"{site.url}/metrics", headers={"X-Auth-Token": site.token}).text
    assert 'drydock_queue_depth{status="running"} 2.0' in page
    assert 'drydock_driver_errors_total{kind="final",pool="kubernetes"} 1.0' in page
    assert 'drydock_step_duration_seconds_count{result="failure",step="relabel_node"} 2.0' in page


def test_an_orchestrator_alone_serves_its_own_metrics_and_no_other_route(open_site):
    site = open_site(1, start=False)
    site.config_files[2].write_text(f"[orchestrator]\nbind = 127.0.0.1:{site.port}")
    site.start(["orchestrator"])
    page = site.http.get(f"{site.url}/metrics", headers={"X-Auth-Token": site.token})
    assert "drydock_orchestrators 1.0" in page.text
    assert site.http.get(f"{site.url}/metrics").status_code == 401
    assert [site.request("GET", path).status_code for path in ("/health", "/tasks")] == [204, 404]


def test_a_reboot_that_is_cancelled_half_way_leaves_the_machine_on(open_site, monkeypatch):
    site = open_site(1)
    machine, posted = site.machines["n1"], []
    machine.load_foreign_system()
    power_off = machine.power_off

    def go_off_and_be_cancelled():
        power_off()
        site.service.store.tasks.cancel(eventually(lambda: posted)[0], "ada")

    monkeypatch.setattr(machine, "power_off", go_off_and_be_cancelled)
    posted.append(site.post("reboot_nodes"))
    assert (site.wait(posted[0])["status"], machine.power, machine.power_changes) == ("terminated", "on", 2)


def test_a_name_too_long_for_the_database_fails_its_own_task_and_no_other(open_site):
    site, name = open_site(1), random.Random(1).randbytes(4000).hex()
    body = {"action": "verify_nodes", "design_ref": site.design_ref, "node_filter": by_name(name)}
    assert site.request("POST", "/tasks", json=body).status_code == 400
    past_the_api = site.service.store.tasks.create(
        TaskRequest(Action.VERIFY_NODES, site.design_ref, by_name(name)), Caller()
    )
    assert site.wait(past_the_api.id)["result"]["status"] == "failure"
    site.succeed("verify_nodes")
