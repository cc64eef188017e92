"""Real processes on a real PostgreSQL, killed, frozen and cut off."""

import itertools
import os
import random
import signal
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from uuid import uuid4

import pytest
import requests
import sqlalchemy as sa

from drydock.sim.bmc import SimulatedBmc
from drydock.sim.faults import Fault
from drydock.store import watchdog
from drydock.store.database import Database, DatabaseSettings, DatabaseUnavailableError
from drydock.store.queue.admission import Scheduler
from tests.support.postgres import Postgres
from tests.support.site import PATIENCE_SECONDS, by_name, errors_of, eventually

LIFE = ("prepare_nodes", "deploy_nodes", "destroy_nodes")
SHORT_LEASE = "[DEFAULT]\nlease_seconds = 2\n"


@pytest.fixture
def on_postgres(open_site, postgres):
    return lambda count, **options: open_site(count, start=False, database_url=postgres.new_database(), **options)


def succeeded(site, task_id):
    task = site.wait(task_id, seconds=300)
    assert task["result"]["status"] == "success", errors_of(task)
    return task


def test_a_kill_on_each_side_of_every_step_boundary(on_postgres, tmp_path):
    site = on_postgres(1, config="[DEFAULT]\nlease_seconds = 1")
    site.spawn("api")
    (seen := tmp_path / "seen").mkdir()
    crashing = site.spawn(
        "orchestrator", "tests.support.crashing", os.environ | {"CRASH_DIRECTORY": str(seen)}, wait=False
    )
    try:
        tasks = [succeeded(site, site.post(action, "n1")) for action in LIFE]
    finally:
        crashing.terminate()
        crashing.wait()
    everything = [*tasks, *(site.subtasks(task["task_id"])["n1"] for task in tasks)]
    boundaries = {f"{task['action']}.{step['name']}" for task in everything for step in task["steps"]}
    assert {mark.name for mark in seen.iterdir()} == {
        f"{one}.{side}" for one in boundaries for side in ("before", "after")
    }
    assert len(boundaries) > 35
    assert site.counters() == {"n1": (8, 1, 1)}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_kills_of_the_whole_service_at_random_moments(open_site, postgres, kind):
    url = postgres.new_database() if kind == "postgresql" else None
    site = open_site(8, start=False, database_url=url, install_seconds=1, config="[DEFAULT]\nlease_seconds = 1")
    moments, process = random.Random(31), site.spawn()
    posted = []
    for _ in range(6):
        # A fast host gets more work, so that each kill finds some under way.
        if not posted or site.task(posted[-1])["status"] == "complete":
            posted += [site.post(action, all_nodes=True) for action in LIFE]
        process.kill()
        process.wait()
        process = site.spawn()
        time.sleep(moments.uniform(0.5, 2))
    for task_id in posted:
        succeeded(site, task_id)
    lives = len(posted) // len(LIFE)
    assert set(site.counters().values()) == {(8 * lives, lives, lives)}


@pytest.mark.parametrize(("how", "lease"), [(signal.SIGKILL, 2), (signal.SIGTERM, 600)])
def test_another_orchestrator_takes_over(on_postgres, how, lease):
    """The hung call and the long lease both outlast the test, so after a SIGTERM only handing back can pass it."""
    config = f"[DEFAULT]\nlease_seconds = {lease}\n[promenade_driver]\ntimeout = 600"
    site = on_postgres(1, faults={"n1": Fault.PROMENADE_HANGS}, config=config)
    site.spawn("api")
    first = site.spawn("orchestrator")
    task_id = site.post("relabel_nodes")
    eventually(lambda: site.rack.promenade.calls)
    site.spawn("orchestrator")
    site.machines["n1"].faults.clear()
    first.send_signal(how)
    assert site.wait(task_id)["result"]["status"] == "success"
    assert first.wait() == (0 if how is signal.SIGTERM else -how)


def test_an_orchestrator_that_was_frozen_past_its_lease_changes_nothing(on_postgres, postgres, monkeypatch):
    """It wakes to find each boot change refused for want of an If-Match, and a live call would send it again at once.

    The moment is chosen, since no sender can take back a write that was frozen between its check and its system call.
    """
    answer, asked, is_frozen = SimulatedBmc._answer, set(), threading.Event()

    def answer_late(bmc, exchange, method, path):
        if method == "PATCH" and not is_frozen.is_set():
            asked.add(bmc.address)
            is_frozen.wait(PATIENCE_SECONDS)
            exchange.reply(428)
        else:
            answer(bmc, exchange, method, path)

    monkeypatch.setattr(SimulatedBmc, "_answer", answer_late)
    site = on_postgres(30, config=f"{SHORT_LEASE}[redfish_driver]\ntimeout = 600")
    site.spawn("api")
    frozen = site.spawn("orchestrator")
    task_id = site.post("prepare_nodes")
    eventually(lambda: len(asked) == len(site.machines))
    frozen.send_signal(signal.SIGSTOP)
    os.waitpid(frozen.pid, os.WUNTRACED)
    is_frozen.set()
    other = site.spawn("orchestrator")
    succeeded(site, task_id)
    succeeded(site, site.post("deploy_nodes"))
    other.terminate()
    other.wait()

    def everything():
        overrides = [dict(machine.boot_override) for machine in site.machines.values()]
        return site.counters(), overrides, site.get("/tasks"), site.get("/nodes")

    before = everything()

    with postgres.frozen():  # Only its own clock can tell it that its leases are gone.
        frozen.send_signal(signal.SIGCONT)
        time.sleep(2)

    eventually(lambda: site.request("GET", "/health").status_code == 204)
    frozen.terminate()
    assert frozen.wait() == 0
    assert everything() == before


def test_postgresql_restarts_in_the_middle_of_a_deploy(open_site):
    with Postgres(durable=True) as server:
        site = open_site(4, start=False, database_url=server.new_database(), install_seconds=2)
        process = site.spawn()
        succeeded(site, site.post("prepare_nodes"))
        deploy = site.post("deploy_nodes")
        eventually(lambda: any(machine.installs for machine in site.machines.values()))
        accepted_last = site.post("relabel_nodes")
        server.stop()

        refused = site.request("POST", "/tasks", json={"action": "verify_site", "design_ref": site.design_ref})
        assert (refused.status_code, refused.json()["retry"]) == (503, True)
        assert [site.request("GET", path).status_code for path in ("/health", "/tasks", f"/tasks/{deploy}")] == [
            503
        ] * 3
        eventually(
            lambda: "the database is unavailable" in process.log.read_text().partition("orchestrator.dispatcher")[2]
        )
        server.start()

        succeeded(site, deploy)
        succeeded(site, accepted_last)
        assert [machine.installs for machine in site.machines.values()] == [1] * 4


def test_a_frozen_postgresql_gives_503_and_sigterm_is_obeyed(open_site):
    with Postgres() as server:
        site = open_site(1, start=False, database_url=f"{server.new_database()}?connect_timeout=2")
        process = site.spawn()
        succeeded(site, site.post("verify_nodes"))
        with server.frozen():
            assert [site.request("GET", path).status_code for path in ("/health", "/tasks")] == [503, 503]
        eventually(lambda: site.request("GET", "/health").status_code == 204)
        succeeded(site, site.post("verify_nodes"))
        with server.frozen():
            process.terminate()
            assert process.wait(60) == 0


def test_a_process_waits_for_a_database_that_is_away_but_not_for_one_that_does_not_exist(open_site):
    with Postgres() as server:
        url = server.new_database()
        site = open_site(1, start=False, database_url=url)
        server.stop()
        waiting, stopped = site.spawn(wait=False), site.spawn(wait=False)
        eventually(lambda: all("Waiting to start" in one.log.read_text() for one in (waiting, stopped)))
        stopped.terminate()
        assert stopped.wait(60) == 0
        server.start()
        site.await_start(waiting)
        succeeded(site, site.post("verify_nodes"))
        site.use_database(f"{url}_misspelt")
        refused = site.spawn(wait=False)
        assert (refused.wait(60), "does not exist" in refused.log.read_text()) == (1, True)


def test_a_statement_that_hangs_is_given_up_unless_it_is_patient(postgres, monkeypatch):
    monkeypatch.setattr(watchdog, "_STATEMENT_SECONDS", 1)
    with closing(Database(DatabaseSettings(postgres.new_database()))) as database:
        with database.write(patient=True) as transaction:
            transaction.execute(sa.text("SELECT pg_sleep(2.5)"))
        with pytest.raises(DatabaseUnavailableError), database.write(exclusive=False) as transaction:
            transaction.execute(sa.text("SELECT pg_sleep(600)"))
        with database.read() as connection:
            assert connection.scalar(sa.text("SELECT 1")) == 1


def test_a_commit_that_postgresql_always_breaks_off_fails_its_own_task(on_postgres, monkeypatch):
    add_subtasks = Scheduler.add_subtasks

    def break_off(self, parent, subtasks, bulk):
        if any(one.node_name == "n1" for one in subtasks):
            self._execute(sa.text("SELECT pg_terminate_backend(pg_backend_pid())"))
        add_subtasks(self, parent, subtasks, bulk)

    monkeypatch.setattr(Scheduler, "add_subtasks", break_off)
    site = on_postgres(2)
    site.start()
    doomed, later = site.post("verify_nodes", "n1"), site.post("verify_nodes", "n2")
    assert "its result could not be stored (the database broke off 3 tries" in errors_of(site.wait(doomed))[0]
    succeeded(site, later)


def test_with_200_hung_bmcs_another_node_is_relabelled_and_powered_on(on_postgres):
    hung = [f"n{number}" for number in range(2, 202)]
    site = on_postgres(201, faults=dict.fromkeys(hung, Fault.HUNG_BMC), config="[redfish_driver]\ntimeout = 600")
    site.spawn()
    stuck = site.post("verify_nodes", *hung)
    eventually(lambda: sum(bmc.requests for bmc in site.rack.bmcs.values()) >= 64)
    succeeded(site, site.post("relabel_nodes", "n1"))
    succeeded(site, site.post("power_on_nodes", "n1"))
    assert site.task(stuck)["result"]["failures"] == [], "not one BMC call has given up yet"
    site.request("POST", f"/tasks/{stuck}/cancel")
    assert site.wait(stuck)["result"]["failures"] == hung


def test_50_clients_and_three_orchestrators_started_at_once_on_an_empty_database(on_postgres):
    site = on_postgres(12)
    site.rack.promenade.delay_seconds = 0.02
    processes = [site.spawn(role, wait=False) for role in ("api", *["orchestrator"] * 3)]
    for process in processes:
        site.await_start(process)

    def client(seed):
        choices = random.Random(seed)
        action = choices.choice(["relabel_nodes", "verify_nodes", "power_on_nodes"])
        body = {
            "action": action,
            "design_ref": site.design_ref,
            "node_filter": by_name(*choices.sample([*site.machines], 4)),
        }
        return requests.post(f"{site.url}/api/v1.0/tasks", json=body, headers={"X-Auth-Token": site.token}).json()[
            "task_id"
        ]

    with ThreadPoolExecutor(50) as clients:
        posted = list(clients.map(client, range(100)))
    for task_id in posted:
        succeeded(site, task_id)

    turns = defaultdict(list)
    for subtask in (task for task in site.get("/tasks") if task["node"]):
        start, end = (datetime.fromisoformat(time) for time in (subtask["steps"][0]["started"], subtask["updated"]))
        turns[subtask["node"]].append((start, end))
    assert sum(map(len, turns.values())) == 400
    for own in turns.values():
        assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(sorted(own)))
    assert [process.log.name for process in processes if "ERROR" in process.log.read_text()] == []
    assert sum("load_design" in process.log.read_text() for process in processes) > 1, "the work was shared"


def test_a_silent_boot_action_fails_at_its_deadline_and_log_lines_name_task_node_and_marker(on_postgres):
    site = on_postgres(1)
    misdirected = f"[bootactions]\nreport_url = {site.url}/nowhere/"
    site.config_files[2].write_text(f"[timeouts]\nbootaction_final_status = 0.02\n{misdirected}")
    process, marker = site.spawn(), str(uuid4())
    succeeded(site, site.post("prepare_nodes"))
    body = {"action": "deploy_nodes", "design_ref": site.design_ref}
    task_id = site.request("POST", "/tasks", json=body, headers={"X-Context-Marker": marker}).json()["task_id"]
    assert "waiting for boot action first-boot to report" in errors_of(site.wait(task_id))[0]
    assert f"task={task_id} node=n1 marker={marker}: bootaction_report failed" in process.log.read_text()
    succeeded(site, site.post("verify_nodes"))
