"""Steps that bring a node into the cluster, and that apply the addons."""

import json
import shlex
from datetime import UTC, datetime

from drydock.drivers.cluster.kubeadm import pki
from drydock.drivers.cluster.kubeadm.configs import (
    holds_virtual_ip,
    init_config,
    is_control_plane,
    join_config,
    patch_files,
)
from drydock.drivers.cluster.kubeadm.families import family_of, install_scripts, install_variables
from drydock.drivers.cluster.kubeadm.leaving import delete_node, remove_from_etcd
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM
from drydock.drivers.cluster.kubeadm.scripting import STATE, file_list
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.objects.cluster_documents import Version
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.outcomes import Done, Outcome, Wait
from drydock.objects.progress import Namespace

_KEYS = Namespace("kubeadm")
FOUNDS = _KEYS.key("founds", False)
"""In the progress of the join that starts the cluster."""
RESTORES_FROM = _KEYS.key("restores_from", "")
"""In the progress of a founder that starts on a snapshot's data: the cluster's version when that was taken."""
CONFIG_FILE = f"{STATE}/kubeadm.yaml"
_ADDONS_APPLIED = _KEYS.key("addons_applied", 0)
_TOKEN_SECONDS = 2 * 3600
_SYSTEM_FILES = {
    "/etc/modules-load.d/drydock-kubernetes.conf": "overlay\nbr_netfilter\n",
    "/etc/sysctl.d/90-drydock-kubernetes.conf": (
        "net.bridge.bridge-nf-call-iptables = 1\nnet.bridge.bridge-nf-call-ip6tables = 1\nnet.ipv4.ip_forward = 1\n"
    ),
}


def clear_remains(session: Session) -> Outcome:
    """Remove what an earlier join left. A dead etcd member blocks new ones, and an old Node blocks its name."""
    if FOUNDS.of(session.context):
        return Done()
    outcome = remove_from_etcd(session)
    if isinstance(outcome, Done):
        delete_node(session)
    return outcome


def install_packages(session: Session) -> Outcome:
    template, system = session.cluster.template, SYSTEM.of(session.context)
    version, files = Version.parse(session.member.version or ""), dict(_SYSTEM_FILES)
    if ":" in template.pod_cidr:
        files["/etc/sysctl.d/90-drydock-kubernetes.conf"] += "net.ipv6.conf.all.forwarding = 1\n"
    more = ["keepalived"] if holds_virtual_ip(session.cluster, session.member) else []
    return session.run_job(
        [*install_scripts(system), "swap", "runtime_proxy", "prepare"],
        "packages to be installed",
        FILES=file_list(files, "644"),
        VERSION=f"v{version}",
        IMAGES=template.image_repository,
        DROP_INS=f"/etc/systemd/system/{family_of(system).runtime_service}.d",
        DIRECT=",".join(["localhost", "127.0.0.1", session.cluster.subnet, template.pod_cidr, template.service_cidr]),
        **install_variables(system, template, version, ("runtime", "kubeadm", "kubelet", "kubectl"), more),
    )


def grant_token(session: Session) -> Outcome:
    if FOUNDS.of(session.context):
        return Done()
    public, _, private = pki.join_token(session.secrets, session.context.task.id).partition(".")
    fields = {
        "token-id": public,
        "token-secret": private,
        "expiration": f"{datetime.fromtimestamp(session.context.now + _TOKEN_SECONDS, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    }
    metadata = {"name": _token_name(session), "namespace": "kube-system"}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token", "metadata": metadata}
    _apply(session, json.dumps(secret | {"stringData": fields}))
    return Done()


def run_kubeadm(session: Session) -> Outcome:
    cluster, member, secrets = session.cluster, session.member, session.secrets
    if FOUNDS.of(session.context):
        command, config = ["init", "--skip-token-print", *_flags_for_a_restore(session)], init_config(cluster, member)
    else:
        token = pki.join_token(secrets, session.context.task.id)
        command, config = ["join"], join_config(cluster, member, token, pki.authority_hash(secrets))
    files = {CONFIG_FILE: config, **(pki.control_plane_files(secrets) if is_control_plane(member) else {})}
    arguments = shlex.join([*command, f"--config={CONFIG_FILE}"])
    variables = {"FILES": file_list(files | patch_files(cluster, member)), "ARGUMENTS": arguments}
    return session.run_job(["kubeadm", "complete_certificates"], f"kubeadm {command[0]}", **variables)


def revoke_token(session: Session) -> Outcome:
    if not FOUNDS.of(session.context):
        session.kubectl("delete", "secret", _token_name(session), "--namespace=kube-system", "--ignore-not-found")
    return Done()


def apply_addons(session: Session) -> Outcome:
    """Apply one addon per call. An object of an unknown kind is retried, since its definition may be on its way."""
    addons, applied = session.cluster.template.addons, _ADDONS_APPLIED.of(session.context)
    if applied >= len(addons):
        return Done()
    addon = addons[applied]
    try:
        _apply(session, addon.manifest or session.services.fetch(addon.location or "").decode(errors="replace"))
    except DrydockError as error:
        fault = TransientError if isinstance(error, TransientError) else DrydockError
        raise fault(f"addon {addon.name}: {error}") from error
    return Wait(0, "the next addon", progress=_ADDONS_APPLIED.to(applied + 1), effects=[Say(f"Applied {addon.name}.")])


def _flags_for_a_restore(session: Session) -> list[str]:
    """kubeadm's settings and addons stay as the snapshot has them, unless they are those of an older version."""
    if not (version := RESTORES_FROM.of(session.context)):
        return []
    is_current = version == str(session.cluster.template.release)
    return [
        "--ignore-preflight-errors=DirAvailable--var-lib-etcd",
        *(["--skip-phases=upload-config,addon"] if is_current else []),
    ]


def _apply(session: Session, manifest: str) -> None:
    session.kubectl(
        "apply", "--server-side", "--force-conflicts", "--field-manager=drydock", "--filename=-", text=manifest
    )


def _token_name(session: Session) -> str:
    return "bootstrap-token-" + pki.join_token(session.secrets, session.context.task.id).partition(".")[0]
