"""The kubeadm engine's labelling and draining, through the real kubectl and a real kube-apiserver."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from drydock.drivers.cluster.kubeadm.kubectl import Kubectl
from drydock.drivers.cluster.kubeadm.labelling import label_node
from drydock.drivers.cluster.kubeadm.leaving import drain_node, uncordon_node
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.drivers.cluster.kubeadm.ssh import Reply
from drydock.drivers.kubernetes.nodes import Nodes
from drydock.objects.clusters import Member
from drydock.objects.outcomes import Done
from tests.support.kubernetes import real_kubernetes
from tests.support.programs import program
from tests.support.workloads import Workloads


class LocalSession(Session):
    """Runs kubectl here, and not on a control plane."""

    member, control_planes, pause = None, ["n0"], 0

    def __init__(self, kubernetes, cache, own=None, of_group=None):
        self.context = SimpleNamespace(progress={})
        self.cluster = SimpleNamespace(
            spec=SimpleNamespace(node_groups=[SimpleNamespace(name="g", labels=of_group or {})])
        )
        labels = (own or {}) | (of_group or {})
        self.member = Member(node="n1", group="g", rack=None, address="192.0.2.1", roles=(), labels=labels)
        self._command = [program("kubectl"), "--kubeconfig=/dev/null", f"--server={kubernetes.url}", "--token=admin"]
        self._command += [f"--certificate-authority={kubernetes.ca_file}", f"--cache-dir={cache}"]

    def ask(self, arguments, text="", via=()):
        done = subprocess.run([*self._command, *arguments(None)], input=text, env={}, capture_output=True, text=True)
        return Reply(done.returncode, done.stdout, done.stderr)


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with real_kubernetes(tmp_path_factory.mktemp("kubernetes")) as started:
        yield started


@pytest.fixture
def cluster(kubernetes):
    cluster = Workloads(kubernetes)
    cluster.join("n1")
    return cluster


@pytest.fixture
def session(kubernetes, tmp_path):
    return lambda **labels: LocalSession(kubernetes, tmp_path, **labels)


def test_a_relabel_removes_a_nodes_own_label_and_leaves_its_groups(cluster, session):
    cluster.call("PATCH", "/api/v1/nodes/n1", {"metadata": {"labels": {"theirs": "kept"}}})
    label_node(session(own={"disk": "fast"}, of_group={"tier": "web"}))
    nodes = Nodes(Kubectl(session()))
    nodes.label(nodes.find_node("n1"), {"gpu": "yes"})
    assert cluster.node("n1")["metadata"]["labels"] == {"theirs": "kept", "tier": "web", "gpu": "yes"}
    label_node(session())
    assert cluster.node("n1")["metadata"]["labels"] == {"theirs": "kept"}


def test_the_first_releases_labels_and_cordon_are_still_ours(cluster, session):
    marks = {"drydock/managed": json.dumps({"labels": ["a", "b"], "taints": []}), "drydock/cordoned": "true"}
    left = {"metadata": {"labels": {"a": "1", "b": "2"}, "annotations": marks}, "spec": {"unschedulable": True}}
    cluster.call("PATCH", "/api/v1/nodes/n1", left)
    label_node(session(own={"b": "2"}))
    assert cluster.node("n1")["metadata"]["labels"] == {"b": "2"}
    label_node(session())
    assert "labels" not in cluster.node("n1")["metadata"]
    drain_node(session())
    uncordon_node(session())
    assert not cluster.is_cordoned("n1")


def test_a_drain_waits_for_a_budget_and_lifts_only_its_own_cordon(cluster, session):
    cluster.run_pod("db")
    cluster.protect("db")
    assert "default/db (Error from server (TooManyRequests)" in drain_node(session(), for_good=True).reason
    cluster.allow_disruptions("db", 1)
    drain_node(session())
    assert drain_node(session()) == Done()
    assert cluster.pods() == []
    uncordon_node(session())
    assert not cluster.is_cordoned("n1")

    cluster.set_cordon("n1", True)
    drain_node(session())
    uncordon_node(session())
    assert cluster.is_cordoned("n1")


def test_no_budget_holds_a_dead_node_that_is_leaving(cluster, session):
    cluster.run_pod("db")
    cluster.protect("db")
    cluster.report("n1", ready="Unknown")
    assert drain_node(session()) != Done()
    assert drain_node(session(), for_good=True) == Done()
