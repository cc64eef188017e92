"""Real Airflow runs the DAGs with `dag.test()`, against the service and the simulated rack."""

import json
import os
import shutil
import subprocess
from importlib import resources
from pathlib import Path
from uuid import uuid4

import pytest
import yaml

from drydock.sim.faults import Fault
from tests.support.site import eventually
from tests.support.tool_environments import programs_of

PACKAGE = Path(str(resources.files("drydock")))


class Airflow:
    """One process for all tests, since Airflow is slow to import."""

    def __init__(self, process, home):
        self.process, self._home = process, home

    @property
    def log(self):
        return (self._home / "log").read_text()

    def begin(self, site, do, connection=None, **conf):
        """Return a function that waits for the answer."""
        file = self._home / f"{uuid4()}.json"
        connection = connection or {"host": "127.0.0.1", "port": site.port, "password": site.token}
        request = {"do": do, "connection": connection, "design_ref": site.design_ref, "answer_file": str(file)}
        print(json.dumps(request | conf), file=self.process.stdin, flush=True)

        def finish():
            eventually(lambda: file.exists() or self.process.poll() is not None, "Airflow", 300)
            print(self.log[-6000:])
            return json.loads(file.read_text())

        return finish

    def run(self, site, do, **arguments):
        return self.begin(site, do, **arguments)()


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    programs, home = programs_of("airflow"), tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    for file in (PACKAGE / "airflow" / "example_dag.py", Path(__file__).with_name("airflow_dags.py")):
        shutil.copy(file, home / "dags")
    env = os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False", "DO_NOT_TRACK": "1"}
    with (home / "log").open("w") as log:
        options = {"env": env, "cwd": home, "stdout": log, "stderr": log}
        subprocess.run([programs / "airflow", "db", "migrate"], check=True, **options)
        command = [programs / "python", home / "dags" / "airflow_dags.py"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, **options) as process:
            yield Airflow(process, home)
            process.kill()


def roots(site, action):
    return site.get("/tasks", action=action)


def test_the_example_dag_deploys_the_example_site(airflow, open_site):
    site = open_site(list(yaml.safe_load_all((PACKAGE / "examples" / "two-racks.yaml").read_text())))
    run = airflow.run(site, "example")
    assert (run["state"], run["tries"]) == ("success", 1)
    assert sorted(run["returned"]["successes"]) == sorted(site.machines)
    assert all(machine.hostname == name and machine.installs == 1 for name, machine in site.machines.items())


def test_a_retry_attaches_to_the_task_that_is_still_running(airflow, open_site):
    site = open_site(2)
    site.deploy()
    for machine in site.machines.values():
        machine.install_seconds = 5
    run = airflow.run(site, "dies_once")
    (task,) = roots(site, "redeploy_nodes")
    assert (run["state"], run["tries"], run["returned"]["task_id"]) == ("success", 2, task["task_id"])
    assert [machine.installs for machine in site.machines.values()] == [2, 2]


def test_a_retry_after_a_failure_posts_a_task_for_the_failed_nodes(airflow, open_site, tmp_path):
    site = open_site(2)
    site.deploy()
    site.machines["n2"].faults.add(Fault.INSTALL_FAILS)
    finish = airflow.begin(site, "retried", repaired=str(tmp_path / "repaired"))
    site.wait(eventually(lambda: roots(site, "redeploy_nodes"))[0]["task_id"])
    site.machines["n2"].faults.clear()
    (tmp_path / "repaired").touch()
    run = finish()
    assert (run["state"], run["returned"]["successes"]) == ("success", ["n1", "n2"])
    assert [task["result"]["successes"] for task in roots(site, "redeploy_nodes")] == [["n1"], ["n2"]]
    assert site.machines["n1"].installs == 2


def test_a_kill_or_a_timeout_cancels_the_task(airflow, open_site):
    site = open_site(2, faults={"n1": Fault.NEVER_BOOTS})
    finish = airflow.begin(site, "plain")
    eventually(lambda: site.machines["n1"].boots)
    airflow.process.terminate()
    assert finish()["state"] == "failed"
    assert [airflow.run(site, name)["state"] for name in ("times_out", "times_out_deferred")] == ["failed", "failed"]
    deferred = site.post("prepare_nodes", "n1")
    airflow.run(site, "kill_trigger", task_id=deferred)
    site.wait(deferred)
    assert [task["status"] for task in roots(site, "prepare_nodes")] == ["terminated"] * 4


def test_a_selection_that_renders_as_none_selects_nothing(airflow, open_site):
    site = open_site(2)
    assert (airflow.run(site, "renders_none")["state"], site.get("/tasks")) == ("failed", [])


def test_a_plan_of_installs_is_applied_with_no_node_named(airflow, open_site):
    site = open_site(2)
    plan = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()
    assert airflow.run(site, "applies", plan=plan["plan_id"])["state"] == "success"
    assert [machine.installs for machine in site.machines.values()] == [1, 1]


def test_a_token_in_the_reference_is_neither_logged_nor_stored(airflow, open_site):
    site = open_site(2)
    run = airflow.run(site, "plain", design_ref=f"{site.design_ref}?private_token=hunter2")
    assert run["state"] == "success"
    assert run["rendered"]["design_ref"] == "***"
    assert "hunter2" not in airflow.log


def test_a_connection_logs_in_to_keystone_and_uses_its_catalog(airflow, open_site, keystone):
    site = open_site(1, config=keystone.account())
    keystone.register("physicalprovisioner", f"{site.url}/api/v1.0")
    for password, works in (("pw", True), ("wrong", False)):
        extra = {"auth_url": keystone.url, "project_name": "service"}
        connection = {"login": "shipyard", "password": password, "extra": extra}
        assert airflow.run(site, "test_connection", connection=connection)[:2] == [True, works]
