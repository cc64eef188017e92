"""A real Kubernetes on nodes made of namespaces, which the service takes for the simulated rack's machines."""

import base64
import json
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, pairwise
from pathlib import Path

import requests
import yaml

from drydock.design.clusters.firewall import firewall_rules
from drydock.lab.network import PXE_PREFIX, lab_network
from drydock.objects.cluster_documents import ClusterTemplate, NodeGroup
from tests.support.clusters import Cluster, design_with_cluster
from tests.support.lab_operator import wait_until
from tests.support.mirror.images import REPOSITORY
from tests.support.mirror.mirror import Mirror
from tests.support.namespaces.nodes import MIRROR, Node, build_root
from tests.support.site import Site, errors_of, named
from tests.support.ssh_server import key_from, new_key_text, public

FIRST, NEXT = "1.32.3", "1.33.4"
SUBNET, VIRTUAL_IP = f"{PXE_PREFIX}.0/24", f"{PXE_PREFIX}.100"
_NODES = 7
_GROUPS = (
    {"name": "control", "roles": ["control-plane"], "count": 3, "open_ports": []},
    {"name": "workers", "roles": ["worker"], "count": 0, "open_ports": []},
)
# All the control planes share a few cores, so their elections are slower than by default.
_ELECTION = {"leader-elect-lease-duration": "30s", "leader-elect-renew-deadline": "25s"}
_ADDON = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec: {replicas: 0}
---
# By default kube-proxy sets the size of the host's connection table, and ends when the kernel refuses that.
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-proxy, namespace: kube-system}
data:
  config.conf: |
    apiVersion: kubeproxy.config.k8s.io/v1alpha1
    kind: KubeProxyConfiguration
    clientConnection: {kubeconfig: /var/lib/kube-proxy/kubeconfig.conf}
    conntrack: {maxPerCore: 0}
"""
_TEMPLATE = {
    "engine": "kubeadm",
    "version": FIRST,
    "image_repository": REPOSITORY,
    "packages": {"debian": {"repository": f"{MIRROR}/v{{minor}}/"}},
    "addons": [{"name": "lab", "manifest": _ADDON}],
    "extra_args": {
        # Otherwise it waits half a minute for its watchers whenever it is stopped.
        "api_server": {"shutdown-send-retry-after": "true", "watch-cache": "false"},
        "controller_manager": _ELECTION,
        "scheduler": _ELECTION,
        "etcd": {"heartbeat-interval": "300", "election-timeout": "3000", "unsafe-no-fsync": "true"},
        "kubelet": {
            "feature-gates": "KubeletInUserNamespace=true",
            "cgroup-driver": "cgroupfs",
            "cgroups-per-qos": "false",
            "enforce-node-allocatable": "",
            "fail-swap-on": "false",
            "eviction-hard": "nodefs.available<1Mi",
            "image-gc-high-threshold": "100",
        },
    },
    "ignore_preflight_errors": ["SystemVerification", "CreateJob"],
}


@contextmanager
def open_cluster(cache, directory):
    """Yield a cluster that has yet to be deployed. `cache` keeps what is downloaded."""
    mirror, archive = Mirror(cache.mkdir("kubernetes-mirror"), (FIRST, NEXT)), build_root(cache.mkdir("node-root"))
    (key := directory / "login").write_text(new_key_text())
    with ExitStack() as stack:
        # Unlike `directory`, the nodes' own root can reach this one.
        (roots := Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="drydock-nodes-")))).chmod(0o711)
        stack.enter_context(lab_network())
        proxy = stack.enter_context(mirror.serving(f"{PXE_PREFIX}.1"))
        nodes = {f"n{n}": Node(f"n{n}", f"{PXE_PREFIX}.{10 + n}", roots) for n in range(1, _NODES + 1)}
        documents = design_with_cluster(_NODES, *_GROUPS, template=_TEMPLATE, virtual_ip=VIRTUAL_IP)
        named(documents, "Network", "management").update(cidr=SUBNET, routes=[])
        for node in nodes.values():
            named(documents, "BaremetalNode", node.name)["addressing"][2]["address"] = node.address
        config = f"[DEFAULT]\nlease_seconds = 20\n[kubeadm_driver]\nssh_key_file = {key}\n"
        site = stack.enter_context(Site(directory / "site", documents, config=config))
        for node in nodes.values():
            site.machines[node.name].host_key = node.host_key
            stack.callback(node.kill)
            node.boot(archive, public(key_from(key.read_text())), proxy)
            # The simulated install runs no boot action, so the group's firewall is put in force here.
            node.run("nft -f -", firewall_rules(ClusterTemplate(engine="kubeadm"), SUBNET, NodeGroup(**_GROUPS[0])))
        yield RealCluster(site, nodes, mirror.kubectl(FIRST))


class RealCluster(Cluster):
    def __init__(self, site, nodes, kubectl):
        super().__init__(site)
        self.nodes = nodes
        self.kubeconfig = site.directory / "kubeconfig"
        self._kubectl = kubectl
        self._service = site.spawn()

    def kill_service(self):
        self._service.kill()
        self._service.wait()
        self._service = self.site.spawn()

    def succeed(self, action="deploy_cluster", **options):
        return self.finish(self.post(action, **options))

    def finish(self, task_id, result="success"):
        began = time.monotonic()

        def has_ended():
            return (task := self.site.task(task_id))["status"] in ("complete", "terminated") and task

        task = wait_until(has_ended, f"task {task_id}")
        assert task["result"]["status"] == result, errors_of(task)
        print(f"{task['action']} took {time.monotonic() - began:.0f} s")
        return task

    def await_job(self, task_id, node, step, said=""):
        """Wait until the step's job runs on the node, and has said that."""

        def has_said():
            task = self.site.task(task_id)
            assert task["status"] in ("queued", "running"), errors_of(task)
            jobs = node.root.glob(f"var/lib/drydock/jobs/*.{step}/log")
            return any(said in log.read_text() and not log.with_name("status").exists() for log in jobs)

        wait_until(has_said, f"{step} on {node.name}")

    def running(self, group="control"):
        return [
            self.nodes[name]
            for name, own in self.members("group").items()
            if own == group and self.nodes[name].is_running
        ]

    def holders(self):
        return [
            node for node in self.nodes.values() if node.is_running and node.run(f"ip address show to {VIRTUAL_IP}")
        ]

    def fetch_kubeconfig(self):
        issued = self.site.request("POST", "/clusters/c/kubeconfig", params={"minutes": 600})
        self.kubeconfig.write_text(issued.json()["kubeconfig"])

    def try_kubectl(self, *arguments):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.kubeconfig}.cache", "--request-timeout=60s"]
        return subprocess.run([self._kubectl, *options, *arguments], env={}, capture_output=True, text=True)

    def kubectl(self, *arguments):
        done = self.try_kubectl(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def names_of(self, kind):
        return set(self.kubectl("get", kind, "--output=jsonpath={.items[*].metadata.name}").split())

    def ready_nodes(self):
        """Return the kubelet's version of each Node, or None unless it is Ready and not cordoned."""
        return {
            node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"].removeprefix("v")
            if not node["spec"].get("unschedulable")
            and any((one["type"], one["status"]) == ("Ready", "True") for one in node["status"]["conditions"])
            else None
            for node in json.loads(self.kubectl("get", "nodes", "--output=json"))["items"]
        }

    @contextmanager
    def writing(self, name):
        """Keep a client writing at the virtual IP, and then check that all that was acknowledged is there.

        Like a program in a pod, it has a service account's token, and the authority as that was at its start.
        """
        self.kubectl("create", "serviceaccount", name)
        self.kubectl("create", "clusterrolebinding", name, "--clusterrole=edit", f"--serviceaccount=default:{name}")
        server = yaml.safe_load(self.kubeconfig.read_text())["clusters"][0]["cluster"]
        (authority := self.site.directory / f"{name}.crt").write_bytes(
            base64.b64decode(server["certificate-authority-data"])
        )
        writer = Writer(name, authority, self.kubectl("create", "token", name, "--duration=10h").strip())
        writer.start()
        try:
            writer.await_write()
            yield writer
            writer.await_write()
        finally:
            writer.stop.set()
            writer.join()
        self.fetch_kubeconfig()
        assert writer.acknowledged.keys() <= self.names_of("configmaps")
        print(f"{len(writer.acknowledged)} writes, none lost, and at most {writer.longest_gap():.0f} s between two")


class Writer(threading.Thread):
    def __init__(self, name, authority, token):
        super().__init__(name=name)
        self.stop = threading.Event()
        self.acknowledged = {}
        """When each ConfigMap was created."""
        self._authority, self._token = authority, token

    def run(self):
        url = f"https://{VIRTUAL_IP}:6443/api/v1/namespaces/default/configmaps"
        with requests.Session() as http:
            http.trust_env, http.verify = False, str(self._authority)
            http.headers["Authorization"] = f"Bearer {self._token}"
            for name in (f"{self.name}-{number}" for number in count()):
                with suppress(requests.RequestException):
                    if http.post(url, json={"metadata": {"name": name}}, timeout=5).status_code == 201:
                        self.acknowledged[name] = time.monotonic()
                if self.stop.wait(0.5):
                    return

    def await_write(self):
        # The one that is under way may have been answered before now.
        before = len(self.acknowledged) + 1
        wait_until(lambda: len(self.acknowledged) > before, "a write", 300)

    def longest_gap(self):
        return max(later - earlier for earlier, later in pairwise(self.acknowledged.values()))
