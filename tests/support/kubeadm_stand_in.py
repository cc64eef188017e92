"""Stands in for the nodes of a kubeadm cluster, behind real SSH servers.

It runs no script. It reads a script's name and variables, and follows the rules of kubeadm, kubectl and etcd as
they were seen on the real programs. `acts` lists what was done, in order.
"""

import base64
import email
import hashlib
import json
import re
import shlex
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime

import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support.clusters import Cluster, design_with_cluster
from tests.support.kubectl_stand_in import CommandError, Kubectl
from tests.support.programs import free_port
from tests.support.site import named
from tests.support.ssh_server import SshServer, public

PKI = "/etc/kubernetes/pki"
CNI = {"name": "cni", "manifest": "kind: DaemonSet"}
TEMPLATE = {"engine": "kubeadm", "version": "1.32.3", "addons": [CNI]}


def groups(control_planes, workers, **fields):
    return (
        {"name": "control", "roles": ["control-plane"], "count": control_planes},
        {"name": "workers", "roles": ["worker"], "count": workers, **fields},
    )


@dataclass
class Host:
    name: str
    address: str
    server: SshServer = None
    os: str = "debian"
    runtime: str = ""
    offered_runtime: str = "1.7.24~ds1-6"
    has_sudo: bool = True
    owner: str | None = None
    packages: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    api_version: str | None = None
    peers: list | None = None
    """Those of its keepalived, if that runs."""
    packed: bytes = b""
    """A snapshot on its way from or to the service."""
    expires: str = "2099-01-01T00:00:00Z"
    failing: set = field(default_factory=set)
    """Acts that fail here."""
    held: set = field(default_factory=set)
    """Steps whose jobs go on running."""
    is_cut_off: bool = False
    """Whether it goes on running while the service cannot reach it."""

    def die(self):
        self.server.is_online = False
        self.server.hang_up()


def variables_of(script):
    head = script[: script.rindex("\nmain() {\n")]
    # shlex would take minutes over a piece of a snapshot.
    head, _, piece = head.partition("\nCONTENT=")
    return dict(word.split("=", 1) for word in shlex.split(head)) | {"CONTENT": piece}


def subjects_in(bundle):
    return [certificate.subject for certificate in x509.load_pem_x509_certificates(bundle.encode())]


def issuer_of(pem):
    return x509.load_pem_x509_certificate(pem.encode()).issuer


class StandIn(Kubectl):
    def __init__(self, count):
        self.port = free_port()
        self.hosts = {f"n{n}": Host(f"n{n}", f"127.78.1.{n}") for n in range(1, count + 1)}
        self.nodes, self.tokens, self.etcd, self.config_maps = {}, {}, {}, {}
        self.acts, self.manifests, self.extra_keys = [], [], []
        self.authority = None
        self.data = ""
        """Stands for all that etcd holds besides the Nodes."""
        self.stranger = ""
        """The MAC of a machine that has the virtual IP."""
        self._owned, self._evicted = {}, set()
        self._lock = threading.Lock()

    def open_cluster(self, open_site, *groups, template=TEMPLATE, config="", start=True, capitals=(), **fields):
        documents = design_with_cluster(len(self.hosts), *groups, template=template, **fields)
        named(documents, "Network", "management").update(cidr="127.78.0.0/16", routes=[])
        for host in self.hosts.values():
            named(documents, "BaremetalNode", host.name)["addressing"][2]["address"] = host.address
        for document in documents:
            if document["metadata"]["name"] in capitals:
                document["metadata"]["name"] = document["metadata"]["name"].upper()
        site = open_site(documents, start=start, config=f"[kubeadm_driver]\nssh_port = {self.port}\n{config}")
        for host in self.hosts.values():
            self._serve(host, site.machines[host.name.upper() if host.name in capitals else host.name])
        return Cluster(site)

    def close(self):
        for host in self.hosts.values():
            host.server.close()

    def did(self, *kinds):
        """Return the acts of these kinds since the last call."""
        acts, self.acts = self.acts, []
        return [act for act in acts if act.split()[0] in kinds]

    def _serve(self, host, machine):
        def authorized():
            order = machine.orders[-1]
            if drive := order.get("config_drive"):
                *_, settings = email.message_from_string(drive["files"]["user-data"]).walk()
                return yaml.safe_load(settings.get_payload(decode=True))["users"][-1]["ssh_authorized_keys"]
            return [*order.get("authorized_keys", ()), *self.extra_keys]

        host.server = SshServer(host.address, self.port, lambda script: self._answer(host, script), authorized)
        machine.host_key = public(host.server.key)

    def _answer(self, host, script):
        if not host.has_sudo:
            return 1, "", "sudo: a password is required\n"
        if not script.endswith("</dev/null; }\n"):
            return 2, "", "sh: Syntax error: end of file unexpected\n"
        with self._lock:
            try:
                return 0, self._run(host, script), ""
            except CommandError as error:
                return 1, error.output, str(error)

    def _run(self, host, script):
        given = variables_of(script)
        return "".join(getattr(self, f"script_{name}")(host, given) or "" for name in given["SCRIPTS"].split())

    def _act(self, host, kind, detail=None):
        if kind in host.failing:
            raise CommandError(f"{kind} has failed on {host.name}")
        self.acts.append(f"{kind} {detail or host.name}")

    def script_probe(self, host, given):
        state = "ours" if host.owner == given["CLUSTER"] else "foreign" if host.owner else "none"
        return f"os={host.os}\naddresses=127.0.0.1 {host.address} \nruntime={host.runtime}\nkubernetes={state}\n"

    def script_detach(self, host, given):
        job = given["JOB"]
        if job not in host.jobs:
            try:
                host.jobs[job] = "0\n" + self._run(host, given["BODY"])
            except CommandError as error:
                host.jobs[job] = f"1\n{error}"
        return "running\n" if job.partition(".")[2] in host.held else host.jobs[job]

    def script_stop(self, host, given):
        self._act(host, "stop")

    def script_apt(self, host, given):
        self._act(host, "apt", f"{host.name} {given['PACKAGES']}")
        host.packages |= {
            p.partition("=")[0]: p.partition("=")[2].removesuffix("-*") for p in given["PACKAGES"].split()
        }
        host.runtime = host.runtime or host.offered_runtime

    def script_dnf(self, host, given):
        self._act(host, "dnf", f"{host.name} {given['PACKAGES']}")
        host.packages |= dict(re.findall(r"(kube[a-z]+)-(\S+)", given["PACKAGES"]))

    def script_apt_offer(self, host, given):
        return "(none)" if "lists" in host.failing else host.offered_runtime

    def script_proxy(self, host, given):
        """It leaves nothing that a later script looks at."""

    def script_find_holder(self, host, given):
        return self.stranger

    def script_hold_address(self, host, given):
        host.peers = sorted(f"n{address.rpartition('.')[2]}" for address in given["PEERS"].split())

    def script_release_address(self, host, given):
        self._act(host, "release")
        host.peers = None

    def script_address_status(self, host, given):
        if host.peers is None:
            raise CommandError("drydock-virtual-ip.service is not running")

    def script_kubelet_login(self, host, given):
        self._act(host, "login")
        host.files["kubelet"] = host.files.pop(given["LOGIN"])

    def script_try_login(self, host, given):
        is_trusted = issuer_of(given["LOGIN"]) in subjects_in(host.files[f"{PKI}/ca.crt"])
        return "200" if is_trusted or "forget" in host.failing else "401"

    script_pack_snapshot = script_proxy
    script_step_aside = script_complete_certificates = script_choose_signer = script_await_kubelet = script_proxy
    script_dnf_offer = script_apt_offer
    script_repository_key = script_runtime_proxy = script_swap = script_proxy

    def script_prepare(self, host, given):
        host.owner, host.api_version, host.files = given["CLUSTER"], None, {}

    def script_reset(self, host, given):
        assert host.owner == given["CLUSTER"]
        self._act(host, "reset")
        host.owner, host.api_version, host.files = None, None, {}

    def script_write(self, host, given):
        for line in given["FILES"].splitlines():
            _, path, content = line.split()
            host.files[path] = base64.b64decode(content).decode()

    def script_kubeadm(self, host, given):
        self.script_write(host, given)
        *command, option = shlex.split(given["ARGUMENTS"])
        config, *_ = yaml.safe_load_all(host.files.pop(option.removeprefix("--config=")))
        if command[0] == "upgrade":
            self._act(host, "upgrade", f"{command[1]} {host.name}")
            host.api_version = host.api_version and host.packages["kubeadm"]
            return
        if command[0] == "init":
            self.nodes, self.etcd, self.authority = {}, {}, host.files[f"{PKI}/ca.crt"]
            if "--ignore-preflight-errors=DirAvailable--var-lib-etcd" in command:
                self.nodes, self.data = json.loads(host.packed).values()
        else:
            self._check_join(host, config)
        if command[0] == "init" or "controlPlane" in config:
            assert host.files[f"{PKI}/ca.crt"].startswith(self.authority)
            self.etcd[2**63 + len(host.jobs) + 1000 * int(host.name[1:])] = host
        assert config["nodeRegistration"]["name"] == host.name
        metadata = {"name": host.name, "uid": host.name, "resourceVersion": "1"}
        taints = config["nodeRegistration"]["taints"]
        self._owned[host.name] = {}
        self._evicted.discard(host.name)
        self.nodes[host.name] = {"metadata": metadata, "spec": {"taints": taints}, "kubelet": host.packages["kubelet"]}
        self._act(host, command[0], f"{host.name}")
        host.api_version = host.packages["kubeadm"] if host in self.etcd.values() else None

    def _check_join(self, host, config):
        discovery = config["discovery"]["bootstrapToken"]
        key = x509.load_pem_x509_certificate(self.authority.encode()).public_key()
        digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
        if discovery["token"] not in self.tokens.values() or discovery["caCertHashes"] != [f"sha256:{digest}"]:
            raise CommandError("couldn't validate the identity of the API Server")
        if "leak" in host.failing:
            raise CommandError(f"cannot use the token {discovery['token']}")
        if host.name in self.nodes:
            raise CommandError(f'a Node with name "{host.name}" and status "Ready" already exists in the cluster')
        if "controlPlane" in config and not all(map(self._is_up, self.etcd.values())):
            raise CommandError("etcdserver: unhealthy cluster")

    def script_restart_kubelet(self, host, given):
        self._act(host, "restart_kubelet")
        registered = {"metadata": {"name": host.name, "uid": host.name, "resourceVersion": "1"}, "spec": {}}
        self.nodes.setdefault(host.name, registered)["kubelet"] = host.packages["kubelet"]

    def script_restart_pods(self, host, given):
        self._act(host, "restart")

    def script_renew(self, host, given):
        self._act(host, "renew")
        host.expires = "2100-01-01T00:00:00Z"

    def script_snapshot(self, host, given):
        self._act(host, "snapshot")
        host.packed = json.dumps({"nodes": self.nodes, "data": self.data}).encode()

    def script_read_piece(self, host, given):
        start = int(given["NUMBER"]) * int(given["BYTES"])
        return base64.b64encode(host.packed[start : start + int(given["BYTES"])]).decode()

    def script_write_piece(self, host, given):
        host.packed = host.packed[: int(given["NUMBER"]) * int(given["BYTES"])] + base64.b64decode(given["CONTENT"])

    def script_digest(self, host, given):
        return hashlib.sha256(host.packed + (b"?" if "digest" in host.failing else b"")).hexdigest()

    def script_remove(self, host, given):
        host.packed = b""

    def script_find_quorum(self, host, given):
        asked = [host] if host.address + ":" in given["SERVER"] else self.etcd.values()
        return "quorum\n" if any(map(self._has_quorum, asked)) else ""

    def script_unpack_snapshot(self, host, given):
        assert given["SHA256"] == self.script_digest(host, given)
        self._act(host, "unpack")

    def script_place_data(self, host, given):
        self._act(host, "restore")

    def script_expiries(self, host, given):
        leaves = [{"name": "apiserver", "expirationDate": host.expires, "missing": False}]
        leaves.append({"name": "super-admin.conf", "expirationDate": None, "missing": True})
        return json.dumps(
            {"certificates": leaves, "certificateAuthorities": [{"name": "ca", "expirationDate": "2199"}]}
        )

    def script_health(self, host, given):
        self._check_api_server(host)
        if "health" in host.failing:
            raise CommandError("the scheduler does not answer")

    def _has_quorum(self, host):
        return bool(self._is_up(host)) and 2 * sum(map(self._is_up, self.etcd.values())) > len(self.etcd)

    def _check_api_server(self, host):
        if not self._has_quorum(host):
            raise CommandError(f"The connection to the server {host.address}:6443 was refused")

    def script_kubectl(self, host, given):
        self._check_api_server(host)
        verb, *arguments = shlex.split(given["ARGUMENTS"])
        return getattr(self, f"kubectl_{verb}")(arguments, given["INPUT"])

    def _is_up(self, host):
        is_well = "etcd" not in host.failing and datetime.fromisoformat(host.expires) > datetime.now(UTC)
        return (
            (host.server.is_online or host.is_cut_off) and host.api_version and host in self.etcd.values() and is_well
        )
