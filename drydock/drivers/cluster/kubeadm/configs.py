"""The documents that kubeadm reads."""

import json
from collections.abc import Mapping
from typing import Any

import yaml

from drydock.drivers.cluster.kubeadm import pki
from drydock.drivers.cluster.kubeadm.scripting import STATE
from drydock.drivers.kubernetes.interface import kubernetes_name
from drydock.objects.cluster_documents import CONTROL_PLANE, WORKER, ClusterTemplate, Taint
from drydock.objects.clusters import ClusterRecord, Member

CRI_SOCKET = "unix:///run/containerd/containerd.sock"
_CONTROL_PLANE_TAINT = Taint("node-role.kubernetes.io/control-plane", "", "NoSchedule")
_PATCHES = f"{STATE}/patches"
_SIGNER = "cluster-signing-cert-file"
_PATIENT = ("controlPlaneComponentHealthCheck", "kubeletHealthCheck", "kubernetesAPICall", "etcdAPICall")
# kubeadm's own limits are of one to five minutes, which a loaded machine misses. The step has a deadline too.
_TIMEOUTS = dict.fromkeys((*_PATIENT, "discovery", "tlsBootstrap", "upgradeManifests"), "15m0s")


def init_config(cluster: ClusterRecord, member: Member) -> str:
    template, virtual_ip = cluster.template, cluster.spec.virtual_ip
    arguments = {name: {"extraArgs": _arguments(flags)} for name, flags in template.extra_args.items()}
    shared = {
        "clusterName": cluster.name,
        "kubernetesVersion": f"v{template.release}",
        "controlPlaneEndpoint": cluster.endpoint,
        "imageRepository": template.image_repository,
        "networking": {"podSubnet": template.pod_cidr, "serviceSubnet": template.service_cidr},
        "apiServer": arguments.get("api_server", {}) | ({"certSANs": [virtual_ip]} if virtual_ip else {}),
        "controllerManager": arguments.get("controller_manager", {}),
        "scheduler": arguments.get("scheduler", {}),
        "etcd": {"local": arguments.get("etcd", {})},
    }
    own = {
        "localAPIEndpoint": {"advertiseAddress": member.address},
        "nodeRegistration": _registration(cluster, member),
        # kubeadm insists on making a token. Nobody is told of it, and each join brings its own.
        "bootstrapTokens": [{"ttl": "1h0m0s"}],
        "timeouts": _TIMEOUTS,
        **_patching(cluster, member),
    }
    return _documents(InitConfiguration=own, ClusterConfiguration=shared)


def join_config(cluster: ClusterRecord, member: Member, token: str, authority_hash: str) -> str:
    discovery = {"apiServerEndpoint": cluster.endpoint, "token": token, "caCertHashes": [authority_hash]}
    own = {"discovery": {"bootstrapToken": discovery}, "nodeRegistration": _registration(cluster, member)}
    if is_control_plane(member):
        own["controlPlane"] = {"localAPIEndpoint": {"advertiseAddress": member.address}}
    return _documents(JoinConfiguration=own | {"timeouts": _TIMEOUTS} | _patching(cluster, member))


def patch_files(cluster: ClusterRecord, member: Member) -> dict[str, str]:
    """A control plane that joins while two authorities are trusted must be told which of them signs."""
    is_overridden = _SIGNER in cluster.template.extra_args.get("controller_manager", {})
    if cluster.rotation_phase not in ("trust", "reissue") or not is_control_plane(member) or is_overridden:
        return {}
    flag = f"--{_SIGNER}={pki.DIRECTORY}/{pki.SIGNING_AUTHORITY}"
    patch = [{"op": "add", "path": "/spec/containers/0/command/-", "value": flag}]
    return {f"{_PATCHES}/kube-controller-manager+json.json": json.dumps(patch)}


def upgrade_config(template: ClusterTemplate) -> str:
    leader = {"kubernetesVersion": f"v{template.release}", **_ignored_checks(template)}
    return _documents(UpgradeConfiguration={"apply": leader, "node": _ignored_checks(template), "timeouts": _TIMEOUTS})


def is_control_plane(member: Member) -> bool:
    return CONTROL_PLANE in member.roles


def holds_virtual_ip(cluster: ClusterRecord, member: Member) -> bool:
    return cluster.spec.virtual_ip is not None and is_control_plane(member)


def node_name_of(member: Member) -> str:
    return kubernetes_name(member.node)


def taints_of(member: Member) -> list[dict[str, str]]:
    taints = {(taint.key, taint.effect): taint for taint in map(Taint.parse, member.taints)}
    if WORKER not in member.roles:
        taints.setdefault((_CONTROL_PLANE_TAINT.key, _CONTROL_PLANE_TAINT.effect), _CONTROL_PLANE_TAINT)
    return [{key: value for key, value in taint._asdict().items() if value} for taint in taints.values()]


def _registration(cluster: ClusterRecord, member: Member) -> dict[str, Any]:
    flags = {**cluster.template.extra_args.get("kubelet", {}), "node-ip": member.address}
    # Taints come with the registration, so that no pod slips in before them.
    return {
        "name": node_name_of(member),
        "criSocket": CRI_SOCKET,
        "taints": taints_of(member),
        "kubeletExtraArgs": _arguments(flags),
        **_ignored_checks(cluster.template),
    }


def _patching(cluster: ClusterRecord, member: Member) -> dict[str, Any]:
    return {"patches": {"directory": _PATCHES}} if patch_files(cluster, member) else {}


def _ignored_checks(template: ClusterTemplate) -> dict[str, list[str]]:
    return {"ignorePreflightErrors": list(template.ignore_preflight_errors)}


def _arguments(flags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": str(value)} for name, value in flags.items()]


def _documents(**bodies: Mapping[str, Any]) -> str:
    documents = [{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **body} for kind, body in bodies.items()]
    return yaml.safe_dump_all(documents, sort_keys=False)
