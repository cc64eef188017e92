"""The action of docs/how-to/write-an-action.md, installed as a package. Kubernetes is a stand-in."""

import json
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.drivers.kubernetes.interface import ClusterNode
from tests.support.site import by_name, errors_of

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "write-an-action.md").read_text()
ENTRY_POINTS = """
[drydock.actions]
cycle_nodes = my_package:CYCLE_NODES
[drydock.kubernetes_drivers]
recording = my_package:Kubernetes
"""


@pytest.fixture
def site(open_site, tmp_path, monkeypatch):
    class Kubernetes:
        options = {}  # noqa: RUF012

        def __init__(self, environment):
            self.close = lambda: None

        def set_labels(self, name, labels):
            pass

        def find_node(self, name):
            return ClusterNode(name, name, {}, frozenset(), True, str(site.machines[name].boots), False, None)

        def cordon(self, node):
            site.cluster_log.append(f"cordon {node.name} while {site.machines[node.name].power}")

        def evict_pods(self, node):
            return []

        def uncordon(self, node):
            site.cluster_log.append(f"uncordon {node.name} in boot {node.boot_id}")
            return node

    (metadata := tmp_path / "packages" / "my_package-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (metadata.parent / "my_package.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.S)[1])
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setattr("stevedore.ExtensionManager.ENTRY_POINT_CACHE", {})
    __import__("my_package").Kubernetes = Kubernetes
    site = open_site(2, config="[plugins]\nkubernetes_driver = recording\n[timeouts]\nstay_off = 0.02")
    site.cluster_log = []
    for machine in site.machines.values():
        machine.load_foreign_system()
    yield site
    del sys.modules["my_package"]


def test_it_runs_from_the_command_line_in_a_rollout_with_a_drain(site):
    command = [
        "task",
        "create",
        site.design_ref,
        "-a",
        "cycle_nodes",
        "-o",
        "off_seconds=0.1",
        "--canary",
        "1",
        "--block",
    ]
    result = CliRunner().invoke(main, command, env={"DD_URL": site.url, "OS_TOKEN": site.token})

    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["options"]["off_seconds"] == 0.1
    assert site.cluster_log == [
        "cordon n1 while on",
        "uncordon n1 in boot 1",
        "cordon n2 while on",
        "uncordon n2 in boot 1",
    ]


def test_its_validation_schema_guards_and_limits_follow_from_the_declaration(site):
    body = {"action": "cycle_nodes", "design_ref": site.design_ref, "node_filter": by_name("n1")}
    assert "off_seconds" in site.request("POST", "/tasks", json=body | {"off_seconds": -1}).json()["message"]
    assert "Did you mean off_seconds" in site.request("POST", "/tasks", json=body | {"of_seconds": 1}).json()["message"]
    token = site.request("POST", "/tokens", json={"name": "guest", "roles": ["reader"]}).json()["token"]
    assert site.request("POST", "/tasks", {"X-Auth-Token": token}, json=body).status_code == 403
    schemas = site.http.get(f"{site.url}/openapi.json").json()["components"]["schemas"]
    assert "cycle_nodes" in schemas["Action"]["enum"]
    assert schemas["TaskRequest"]["properties"]["off_seconds"]["maximum"] == 240

    site.request("PUT", "/nodes/n2/lock", json={"reason": "busy"})
    locked, slow = errors_of(site.run("cycle_nodes", off_seconds=200))
    assert "n2: refused: the node is locked" in locked
    assert "timed out after 1.2 s waiting for the power to drain (the limit is [timeouts] stay_off)" in slow
    assert [machine.power_changes for machine in site.machines.values()] == [2, 0]
