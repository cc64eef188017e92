"""Steps that upgrade a member, and that renew a control plane's certificates and keys."""

import shlex

from drydock.drivers.cluster.kubeadm import pki
from drydock.drivers.cluster.kubeadm.checks import await_control_plane, await_ready, check_quorum, first_expiry
from drydock.drivers.cluster.kubeadm.configs import upgrade_config
from drydock.drivers.cluster.kubeadm.families import install_scripts, install_variables
from drydock.drivers.cluster.kubeadm.joining import CONFIG_FILE
from drydock.drivers.cluster.kubeadm.kubectl import Kubectl
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM
from drydock.drivers.cluster.kubeadm.scripting import file_list
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.objects.cluster_documents import ClusterTemplate, Version
from drydock.objects.clusters import SaveCluster, SaveClusterSecrets, SaveMembers
from drydock.objects.effects import Say
from drydock.objects.outcomes import Done, Outcome, Wait
from drydock.objects.progress import Namespace

_KEYS = Namespace("kubeadm")
LEADS = _KEYS.key("leads", False)
"""In the progress of the control plane that upgrades the cluster's own configuration."""
ALL_COMPONENTS = "etcd kube-apiserver kube-controller-manager kube-scheduler"
_HAD_EXPIRED = _KEYS.key("had_expired", False)


def upgrade_with_kubeadm(session: Session) -> Outcome:
    command = ["apply", "--yes"] if LEADS.of(session.context) else ["node"]
    return _install(
        session,
        ["kubeadm"],
        then=["step_aside", "kubeadm", "complete_certificates"],
        FILES=file_list({CONFIG_FILE: upgrade_config(_template(session))}),
        ARGUMENTS=shlex.join(["upgrade", *command, f"--config={CONFIG_FILE}"]),
    )


def upgrade_kubelet(session: Session) -> Outcome:
    """A member that an earlier release joined gets its swap turned off for good here."""
    return _install(session, ["kubelet", "kubectl"], then=["swap", "restart_kubelet"])


def await_new_kubelet(session: Session) -> Outcome:
    node, target = Kubectl(session).read_node(session.member.node), _target(session)
    running = node["status"]["nodeInfo"]["kubeletVersion"] if node else "none"
    if running.partition("+")[0].partition("-")[0] != f"v{target}":
        return Wait(session.pause, f"the kubelet to report version {target}, and not {running}")
    return await_ready(session)


def record_template(session: Session) -> Outcome:
    """Store the new template as the cluster's, once the first control plane runs it."""
    adopted = SaveCluster(session.cluster.model_copy(update={"template": _template(session)}))
    return Done(effects=[adopted] if LEADS.of(session.context) else [])


def record_version(session: Session) -> Outcome:
    member = session.member.model_copy(update={"version": str(_target(session))})
    return Done(effects=[SaveMembers(session.cluster.name, (member,))])


def check_renewal(session: Session) -> Outcome:
    """A control plane whose certificates have expired is down already, and the others may be too."""
    if first_expiry(session)[1].timestamp() < session.context.now:
        return Done(progress=_HAD_EXPIRED.to(True), effects=[Say("Its certificates have expired.")])
    return check_quorum(session)


def await_renewal(session: Session) -> Outcome:
    """After an expiry, etcd may have no quorum until more control planes are renewed. A last phase awaits them all."""
    return Done() if _HAD_EXPIRED.of(session.context) else await_control_plane(session)


def renew_certificates(session: Session) -> Outcome:
    return session.run_job(
        ["renew", "complete_certificates", "step_aside", "restart_pods"], "new certificates", COMPONENTS=ALL_COMPONENTS
    )


def trust_next_key(session: Session) -> Outcome:
    files = {f"{pki.DIRECTORY}/sa.pub": session.secrets["sa.pub"]}
    return session.run_job(
        ["write", "step_aside", "restart_pods"], "a restart", FILES=file_list(files), COMPONENTS="kube-apiserver"
    )


def sign_with_next_key(session: Session) -> Outcome:
    files = file_list({f"{pki.DIRECTORY}/sa.key": pki.with_next_key_signing(session.secrets)["sa.key"]})
    components = "kube-apiserver kube-controller-manager"
    return session.run_job(["write", "step_aside", "restart_pods"], "a restart", FILES=files, COMPONENTS=components)


def record_next_key(session: Session) -> Outcome:
    return Done(effects=[SaveClusterSecrets(session.cluster.name, pki.with_next_key_signing(session.secrets))])


def _install(session: Session, parts: list[str], then: list[str], **variables: str) -> Outcome:
    system, target = SYSTEM.of(session.context), _target(session)
    packages = install_variables(system, _template(session), target, parts)
    return session.run_job([*install_scripts(system), *then], f"{parts[0]} {target}", **packages, **variables)


def _template(session: Session) -> ClusterTemplate:
    site = session.context.site
    return site.cluster_templates[site.clusters[session.cluster.name].template]


def _target(session: Session) -> Version:
    return Version.parse(_template(session).version or "")
