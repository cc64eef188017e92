"""Steps that replace a cluster's certificate authorities. Every member ends one phase before any begins the next.

1. `trust`: each member trusts the old authorities and the new.
2. `reissue`: each member gets certificates from the new ones.
3. `drop`: each member trusts the new ones alone.

A phase can be repeated on any member. So a rotation that has stopped goes on from the start of the phase that the
cluster's record names, which also brings along the members that have joined since.
"""

import json
from collections.abc import Sequence

import yaml

from drydock.drivers.cluster.kubeadm import pki
from drydock.drivers.cluster.kubeadm.configs import is_control_plane, node_name_of
from drydock.drivers.cluster.kubeadm.families import family_of
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM
from drydock.drivers.cluster.kubeadm.scripting import file_list
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.drivers.cluster.kubeadm.upkeep import ALL_COMPONENTS
from drydock.objects.clusters import RotationPhase, SaveCluster, SaveClusterSecrets
from drydock.objects.effects import Effect, Say
from drydock.objects.errors import TransientError
from drydock.objects.outcomes import Done, Failed, Outcome

_CLUSTER_AUTHORITY = f"{pki.DIRECTORY}/ca.crt"


def install_authorities(session: Session) -> Outcome:
    """Give the member the authorities that it is to trust in this phase, and restart all that reads them."""
    return _change(session, pki.control_plane_files(session.secrets), [], {})


def reissue_certificates(session: Session) -> Outcome:
    path = f"/var/lib/kubelet/pki/kubelet-client-{session.context.task.id}.pem"
    login = {path: pki.kubelet_login(session.secrets, node_name_of(session.member))}
    scripts = ["renew", "kubelet_login"] if is_control_plane(session.member) else ["kubelet_login"]
    return _change(session, pki.control_plane_files(session.secrets, by_next=True), scripts, login, LOGIN=path)


def check_dropped(session: Session) -> Outcome:
    if not is_control_plane(session.member):
        return Done()
    status = session.run("try_login", LOGIN=session.secrets[pki.RETIRED_LOGIN]).strip()
    if status in ("200", "403"):
        return Failed("its API server still takes a certificate from the old authority: look at its client-ca-file")
    if status != "401":
        raise TransientError(f"its API server answered HTTP {status}")
    return Done()


def begin_reissuing(session: Session) -> Outcome:
    publish(session)
    return Done(effects=[_in_phase(session, "reissue")])


def begin_dropping(session: Session) -> Outcome:
    secrets = SaveClusterSecrets(session.cluster.name, pki.without_old_authorities(session.secrets))
    return Done(effects=[secrets, _in_phase(session, "drop")])


def end_rotation(session: Session) -> Outcome:
    publish(session)
    said = Say("The old authorities are trusted no more, so the kubeconfigs that they issued have stopped working.")
    return Done(effects=[_in_phase(session, None), said])


def publish(session: Session) -> None:
    """Put the trusted authorities where joining nodes and extension API servers look for them."""
    secrets = session.secrets
    entry = {"name": "", "cluster": pki.server_entry(secrets, session.cluster.endpoint or "")}
    discovery = yaml.safe_dump({"apiVersion": "v1", "kind": "Config", "clusters": [entry]})
    # API servers add their authorities to this one by themselves, but take none out before it expires.
    clients = {
        "client-ca-file": pki.trusted(secrets),
        "requestheader-client-ca-file": pki.trusted(secrets, "front-proxy-ca"),
    }
    for namespace, name, data in (
        ("kube-public", "cluster-info", {"kubeconfig": discovery}),
        ("kube-system", "extension-apiserver-authentication", clients),
    ):
        patch = json.dumps({"data": data})
        session.kubectl("patch", "configmap", name, f"--namespace={namespace}", "--type=merge", f"--patch={patch}")


def _change(
    session: Session, authorities: dict[str, str], issuing: Sequence[str], own: dict[str, str], **variables: str
) -> Outcome:
    # Restarting the kubelet first also makes it forget its back-off, so that it starts the pods again at once.
    scripts = [*issuing, "complete_certificates", "restart_kubelet"]
    if is_control_plane(session.member):
        scripts = ["step_aside", "write", "choose_signer", *scripts, "restart_pods"]
    else:
        scripts = ["write", *scripts]
        authorities = {_CLUSTER_AUTHORITY: authorities[_CLUSTER_AUTHORITY]}
    return session.run_job(
        [*scripts, "await_kubelet"],
        "a restart with the new authorities",
        FILES=file_list(authorities | own),
        SIGNER=pki.SIGNING_AUTHORITY if pki.is_rotating(session.secrets) else "ca.crt",
        COMPONENTS=ALL_COMPONENTS,
        KUBELET_SERVICE=family_of(SYSTEM.of(session.context)).kubelet_service,
        **variables,
    )


def _in_phase(session: Session, phase: RotationPhase | None) -> Effect:
    return SaveCluster(session.cluster.model_copy(update={"rotation_phase": phase}))
