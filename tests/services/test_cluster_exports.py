"""What Drydock emits for other tools, read by those tools."""

import json
import subprocess
from pathlib import Path

import pytest

from drydock.cli.cluster_exports import Login, ansible_inventory, kubemarine_inventory
from drydock.design.clusters.firewall import firewall_action, firewall_rules
from drydock.objects.cluster_documents import ClusterTemplate, NodeGroup
from drydock.objects.errors import DrydockError
from tests.support.clusters import Cluster, design_with_cluster
from tests.support.programs import program

GROUPS = (
    {"name": "control-a", "roles": ["control-plane"], "count": 1},
    {"name": "db", "roles": ["worker"], "labels": {"tier": "true"}, "taints": ["dedicated=db:NoSchedule"]},
)
KUBEADM = {"engine": "kubeadm", "version": "1.33.6", "image_repository": "registry.k8s.io"}
KUBEADM |= {"pod_cidr": "10.200.0.0/16", "service_cidr": "10.96.0.0/12"}
# KubeMarine's own offline harness: the real schema and enrichment, with no SSH.
ENRICH = """
import json, sys, yaml
from kubemarine import demo
inventory = yaml.safe_load(open("cluster.yaml"))
hosts = demo.generate_nodes_context(inventory, os_name="ubuntu", os_version="24.04")
json.dump(demo.new_cluster(inventory, nodes_context=hosts).inventory, open("enriched.json", "w"), default=str)
"""


@pytest.fixture
def cluster(open_site):
    deployed = Cluster(open_site(design_with_cluster(2, *GROUPS)))
    deployed.succeed()
    return deployed.get()


def run(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_ansible_reads_the_inventory_and_runs_no_text_as_a_template(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("ANSIBLE_HOME", str(tmp_path))
    cluster["members"][0]["rack"] = "{{ 6 * 7 }}"
    (path := tmp_path / "inventory.yaml").write_text(ansible_inventory(cluster, Login("drydock", "/key")))
    listed = run(program("ansible-inventory"), "--inventory", path, "--list")
    seen = json.loads(listed.stdout)
    assert (listed.stderr, seen["control_a"], seen["role_worker"]) == ("", {"hosts": ["n1"]}, {"hosts": ["n2"]})
    assert seen["_meta"]["hostvars"]["n2"]["ansible_host"] == "10.2.1.2"
    shown = run(program("ansible"), "n1", "-i", path, "--connection=local", "-m", "debug", "-a", "var=drydock_rack")
    assert "{{ 6 * 7 }}" in shown.stdout


def test_kubemarine_enriches_the_cluster_file(cluster, tmp_path):
    python, login = Path(program("kubemarine")).resolve().with_name("python"), Login("drydock", "/dev/null")
    for changes, endpoint, pods in [
        ({}, "c.internal:6443", "10.128.0.0/14"),
        ({"template": KUBEADM, "endpoint": "10.2.0.9:6443"}, "c.internal:6443", "10.200.0.0/16"),
        ({"template": KUBEADM, "endpoint": "api.example.test:443"}, "api.example.test:443", "10.200.0.0/16"),
    ]:
        (tmp_path / "cluster.yaml").write_text(kubemarine_inventory(cluster | changes, login))
        run(python, "-c", ENRICH, cwd=tmp_path)
        enriched = json.loads((tmp_path / "enriched.json").read_text())
        kubeadm, worker = enriched["services"]["kubeadm"], enriched["nodes"][1]
        assert (kubeadm["controlPlaneEndpoint"], kubeadm["networking"]["podSubnet"]) == (endpoint, pods)
        assert (worker["connect_to"], worker["taints"]) == ("10.2.1.2", ["dedicated=db:NoSchedule"])
        assert worker["labels"]["topology.kubernetes.io/zone"] == "rack2"
    assert kubeadm["kubernetesVersion"] == "v1.33.6"
    with pytest.raises(DrydockError, match="as a template"):
        kubemarine_inventory(cluster, Login("{{ env.HOME }}", "/key"))


@pytest.mark.parametrize("subnet", ["198.51.100.7/24", "2001:db8::/64"])
@pytest.mark.parametrize("ports", [(), ("22", "53/udp", "6800-7300", "7000")])
def test_nft_accepts_the_firewall(subnet, ports, tmp_path):
    group = NodeGroup(name="g", roles=("control-plane",), open_ports=ports)
    (path := tmp_path / "rules.nft").write_text(firewall_rules(ClusterTemplate(engine="kubeadm"), subnet, group))
    run(program("unshare"), "--map-root-user", "--net", program("nft"), "--check", "--file", path)


def test_systemd_accepts_the_firewalls_units(tmp_path):
    units = {
        tmp_path / Path(asset.path).name: asset.data for asset in firewall_action("").assets if asset.type == "unit"
    }
    for path, text in units.items():
        path.write_text(text)
        assert "ExecStart=/var/" not in text  # SELinux would refuse that.
    assert "drydock" not in run(program("systemd-analyze"), "verify", *units).stderr
