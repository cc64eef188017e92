"""A real Kubernetes on two guests, checked through kubectl, TLS and SSH."""

import base64
import json
import shutil
import ssl
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest
from cryptography import x509

from drydock.lab.hardware import Hardware
from drydock.lab.lab import open_lab
from drydock.lab.network import PXE_PREFIX
from tests.support.lab_operator import Operator, install_packages, wait_until
from tests.support.mirror.images import REPOSITORY
from tests.support.mirror.mirror import HOST_PACKAGES, Mirror
from tests.support.site import by_name

FIRST, NEXT = "1.32.3", "1.33.4"
NODES = ["node1", "node2"]
LAB = {"cluster": "lab", "all_nodes": None}
API_SERVER = (f"{PXE_PREFIX}.11", 6443)

# Emulation runs a control plane some twenty times slower, and that has deadlines of its own. These shed its idle load.
KERNEL_PARAMETERS = {
    "console": "ttyS0",
    "quiet": True,
    "tsc": "reliable",  # With two CPUs, Linux would otherwise tell the time by the emulated HPET.
    "highres": "off",
    "mitigations": "off",
    "norandmaps": True,
    "init_on_alloc": 0,
    "psi": 0,
}
FLAGS = {
    "api_server": {"watch-cache": False, "enable-priority-and-fairness": False},
    "controller_manager": {
        "leader-elect": False,
        "node-monitor-grace-period": "5m",
        "controllers": "*,bootstrapsigner,tokencleaner,-garbagecollector,-resourcequota",
    },
    "scheduler": {"leader-elect": False},
    "etcd": {"heartbeat-interval": 1000, "election-timeout": 10_000, "unsafe-no-fsync": True},
    "kubelet": {"housekeeping-interval": "60s"},
}


@pytest.fixture
def cluster(build_images, pytestconfig, tmp_path):
    install_packages([package for package, program in HOST_PACKAGES.items() if not shutil.which(program)])
    mirror = Mirror(pytestconfig.cache.mkdir("kubernetes-mirror"), (FIRST, NEXT))
    # The guests cannot reach Debian, so the image has what they would fetch from there.
    images = build_images("containerd", ("conntrack", "containerd", "iptables"))
    hardware = [Hardware(1, cpus=2, memory_mib=3072), Hardware(2)]
    with ExitStack() as stack:
        operator = Operator(
            stack.enter_context(open_lab(tmp_path / "lab", hardware, images.directory, netboot="lldp_seconds = 0"))
        )
        stack.callback(operator.print_logs)
        with operator.editing() as design:
            add_cluster(design, stack.enter_context(mirror.serving(f"{PXE_PREFIX}.1")))
        yield Cluster(operator, mirror.kubectl(FIRST))


def add_cluster(design, mirror):
    design["Network/pxe"]["routes"] = [{"subnet": "0.0.0.0/0", "gateway": f"{PXE_PREFIX}.1"}]
    design["HostProfile/guest"]["platform"] = {"image": "containerd", "kernel_params": KERNEL_PARAMETERS}
    hosts = {"type": "file", "path": f"/etc/containerd/certs.d/{REPOSITORY}/hosts.toml", "data": f'[host."{mirror}"]'}
    gate = {"type": "unit", "path": "/etc/systemd/system/api-gate.service", "data": beside("api_gate.service")}
    design["BootAction/hello"] = {"signaling": False, "assets": [hosts, gate]}
    design["ClusterTemplate/kubernetes"] = {
        "engine": "kubeadm",
        "version": FIRST,
        "image_repository": REPOSITORY,
        "packages": {"debian": {"repository": f"{mirror}/v{{minor}}/"}},
        "addons": [{"name": "network", "manifest": beside("cluster_addons.yaml")}],
        "extra_args": FLAGS,
        # It gives a pod 15 s in which to run.
        "ignore_preflight_errors": ["CreateJob"],
    }
    design["Cluster/lab"] = {
        "template": "kubernetes",
        "network": "pxe",
        "node_groups": [
            {"name": "control", "roles": ["control-plane"], "count": 1},
            {"name": "workers", "roles": ["worker"], "count": 1, "labels": {"tier": "web"}},
        ],
    }


def beside(name):
    return Path(__file__).with_name(name).read_text()


class Cluster:
    def __init__(self, operator, kubectl):
        self.operator = operator
        self.kubeconfig = operator.lab.directory / "kubeconfig"
        self._kubectl = kubectl

    def post(self, action, **options):
        return self.operator.post(action, **LAB, **options)

    def run(self, action, **options):
        self.operator.run(action, **LAB, **options)

    def fetch_kubeconfig(self):
        self.operator.drydock("cluster", "kubeconfig", "lab", "--minutes=600", f"--output={self.kubeconfig}")

    def try_kubectl(self, *arguments):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.kubeconfig}.cache"]
        return subprocess.run([self._kubectl, *options, *arguments], env={}, capture_output=True, text=True)

    def kubectl(self, *arguments):
        done = self.try_kubectl(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def usable_nodes(self):
        """Return the kubelet's version of each Node that is Ready and not cordoned."""
        return {
            node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"]
            for node in self.get("nodes")["items"]
            if not node["spec"].get("unschedulable")
            and any((one["type"], one["status"]) == ("Ready", "True") for one in node["status"]["conditions"])
        }

    def labels(self, node):
        return self.get("node", node)["metadata"]["labels"]

    def run_pod(self, name):
        """Its look-up needs the pod network, kube-proxy and CoreDNS. It then stays, for a drain to evict."""
        look_up = "until nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 5; done; exec sleep 86400"
        spec = json.dumps({"spec": {"terminationGracePeriodSeconds": 1}})
        run = ["run", name, f"--image={REPOSITORY}/busybox:1", f"--overrides={spec}", "--", "sh", "-c", look_up]
        self.kubectl(*run)
        wait_until(
            lambda: "Address: 10.96.0.1\n" in self.try_kubectl("logs", name).stdout, f"{name}'s look-up", 900, 10
        )
        assert self.get("pod", name)["spec"]["nodeName"] == "node2"

    def pods(self):
        return [pod["metadata"]["name"] for pod in self.get("pods")["items"]]

    def accepts(self, token):
        answer = self.try_kubectl("--kubeconfig=/dev/null", *self._as_holder_of(token), "auth", "whoami")
        return "system:serviceaccount:default:default" in answer.stdout

    def _as_holder_of(self, token):
        return ["--server=https://{}:{}".format(*API_SERVER), "--insecure-skip-tls-verify", f"--token={token}"]


def test_a_cluster_is_built_changed_upgraded_and_destroyed(cluster):
    for stage in (create, relabel, rotate, upgrade, reboot_worker, remove_worker, destroy):
        stage(cluster)


def create(cluster):
    cluster.run("deploy_cluster")
    cluster.fetch_kubeconfig()
    assert cluster.usable_nodes() == dict.fromkeys(NODES, f"v{FIRST}")
    assert cluster.labels("node2")["tier"] == "web"
    cluster.run_pod("first")


def relabel(cluster):
    operator = cluster.operator
    cluster.kubectl("label", "node", "node2", "theirs=kept")
    with operator.editing() as design:
        design["Cluster/lab"]["node_groups"][1]["labels"] = {"colour": "blue"}
    cluster.run("deploy_cluster")
    with operator.editing() as design:
        design["BaremetalNode/node2"]["metadata"] = {"owner_data": {"disk": "fast"}}
    operator.reconfigure(
        f"[plugins]\nkubernetes_driver = direct\n[kubernetes_driver]\nkubeconfig = {cluster.kubeconfig}"
    )
    operator.run("relabel_nodes", **only("node2"))
    labels = cluster.labels("node2")
    assert [labels.get(key) for key in ("tier", "colour", "disk", "theirs")] == [None, "blue", "fast", "kept"]


def rotate(cluster):
    before = served_certificate()
    cluster.run("rotate_cluster_certs")
    assert served_certificate().not_valid_after_utc > before.not_valid_after_utc > datetime.now(UTC)

    old = cluster.kubectl("create", "token", "default").strip()
    cluster.run("rotate_cluster_certs", certificates="service_account")
    new = cluster.kubectl("create", "token", "default").strip()
    assert key_id(new) != key_id(old)
    assert cluster.accepts(old)
    assert cluster.accepts(new)


def upgrade(cluster):
    operator, began = cluster.operator, time.monotonic()
    with operator.editing() as design:
        design["ClusterTemplate/kubernetes"]["version"] = NEXT
    task = cluster.post("upgrade_cluster")
    jobs = "sudo sh -c 'cat /var/lib/drydock/jobs/*.upgrade_with_kubeadm/log'"
    wait_until(
        lambda: "[upgrade/preflight]" in operator.try_ssh(jobs).stdout or operator.has_ended(task), "kubeadm", pause=20
    )
    operator.lab.service.kill()
    operator.lab.start_service()
    operator.finish(task)
    print(f"upgrade_cluster took {time.monotonic() - began:.0f} s")

    assert operator.ssh(jobs).count("SUCCESS!") == 1
    assert cluster.usable_nodes() == dict.fromkeys(NODES, f"v{NEXT}")
    assert json.loads(cluster.kubectl("version", "--output=json"))["serverVersion"]["gitVersion"] == f"v{NEXT}"
    assert operator.ssh("sudo find /var/lib/drydock/etcd-snapshots -name '*.db' -size +100k")
    assert cluster.pods() == []
    cluster.run_pod("second")
    cluster.run("verify_cluster")


def reboot_worker(cluster):
    boot = cluster.get("node", "node2")["status"]["nodeInfo"]["bootID"]
    cluster.operator.run("reboot_nodes", **only("node2"))
    assert cluster.get("node", "node2")["status"]["nodeInfo"]["bootID"] != boot
    assert (list(cluster.usable_nodes()), cluster.pods()) == (NODES, [])
    cluster.run_pod("third")


def remove_worker(cluster):
    with cluster.operator.editing() as design:
        design["Cluster/lab"]["node_groups"][1]["count"] = 0
    cluster.run("deploy_cluster", nodes_to_remove=["node2"])
    assert [node["metadata"]["name"] for node in cluster.get("nodes")["items"]] == ["node1"]
    assert cluster.pods() == []
    assert_reset(cluster.operator, "node2")


def destroy(cluster):
    cluster.run("destroy_cluster")
    assert cluster.operator.get("clusters/lab")["status"] == "DELETE_COMPLETE"
    assert "refused" in cluster.try_kubectl("get", "nodes").stderr
    assert_reset(cluster.operator, "node1")


def assert_reset(operator, node):
    assert operator.ssh("sudo find /etc/kubernetes /var/lib/etcd -type f 2>/dev/null; true", node) == ""
    assert operator.ssh("sudo ctr --namespace=k8s.io tasks list --quiet", node) == ""


def only(node):
    return {"all_nodes": None, "node_filter": by_name(node)}


def served_certificate():
    return x509.load_pem_x509_certificate(ssl.get_server_certificate(API_SERVER).encode())


def key_id(token):
    return json.loads(base64.urlsafe_b64decode(token.partition(".")[0] + "=="))["kid"]
