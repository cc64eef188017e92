"""`drydock rehearse`, as a process of its own."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import yaml

from tests.support.data import DATA, needs_data
from tests.support.site import design_of

ACTIONS = [
    "verify_site",
    "prepare_site",
    "verify_nodes",
    "prepare_nodes",
    "deploy_nodes",
    "relabel_nodes",
    "destroy_nodes",
]
REHEARSE = [sys.executable, "-m", "drydock", "rehearse"]


@pytest.fixture
def design(tmp_path):
    (path := tmp_path / "site.yaml").write_text(yaml.safe_dump_all(design_of(2)))
    return path


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("name", ["airsloop", "seaworthy", "seaworthy-virt"])
def test_a_real_site_rehearses_to_the_end_unedited(name, tmp_path):
    ran = subprocess.run([*REHEARSE, DATA / "sites" / f"{name}.yaml", "--json"], capture_output=True, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    tasks = json.loads(ran.stdout)["tasks"]
    assert [task["action"] for task in tasks] == ACTIONS
    expected = json.loads((DATA / "sites" / f"{name}.expected.json").read_text())["nodes"]
    assert sorted(tasks[-1]["result"]["successes"]) == sorted(expected)


@pytest.mark.slow
def test_a_failure_is_explained_and_keep_leaves_the_service_up_and_the_real_database_alone(design, monkeypatch):
    real = design.with_name("real.db")
    monkeypatch.setenv("OS_DATABASE__DATABASE_CONNECT_STRING", f"sqlite:///{real}")
    monkeypatch.setenv("DRYDOCK_DB_URL", f"sqlite:///{real}")
    command = [*REHEARSE, design, "--keep", "--fault", "n1=install-fails"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            shown = ""
            while not (access := re.search(r"DD_URL=(\S+) OS_TOKEN=\$\(cat (.+)\)", shown)):
                shown += process.stdout.readline() or pytest.fail(shown)
            token = Path(access[2]).read_text().strip()
            nodes = requests.get(f"{access[1]}/api/v1.0/nodes", headers={"X-Auth-Token": token}).json()
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert [node["status_name"] for node in nodes] == ["Failed deployment", "Deployed"]
    assert "SIMULATED" in shown and "n1: deploy_node failed" in shown
    assert (process.returncode, real.exists(), Path(access[2]).exists()) == (1, False, False)
