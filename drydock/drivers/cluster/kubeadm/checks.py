"""Steps that check a node or the cluster, and change neither."""

from datetime import UTC, datetime

from drydock.drivers.cluster.kubeadm.configs import is_control_plane
from drydock.drivers.cluster.kubeadm.etcd import etcd_of
from drydock.drivers.cluster.kubeadm.kubectl import Kubectl
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM
from drydock.drivers.cluster.kubeadm.session import Session, parsed
from drydock.drivers.kubernetes.nodes import Object
from drydock.objects.clusters import SaveMembers
from drydock.objects.effects import Effect, Say
from drydock.objects.errors import TransientError
from drydock.objects.outcomes import Done, Failed, Outcome, Wait

_DAY = 86_400
_WARNING_DAYS = 30


def stop_jobs(session: Session) -> Outcome:
    try:
        if SYSTEM.is_set(session.context):
            session.stop_jobs()
    except TransientError as error:
        raise TransientError(f"a job may still be running on the node: {error}") from error
    return Done()


def await_control_plane(session: Session) -> Outcome:
    try:
        return check_control_plane(session)
    except TransientError as error:
        return Wait(session.pause, f"the control plane to be well ({error})")


def check_control_plane(session: Session) -> Outcome:
    if is_control_plane(session.member):
        session.run("health")
        etcd_of(session, via=[session.member]).check_member(session.member.address)
    return Done()


def check_quorum(session: Session) -> Outcome:
    if is_control_plane(session.member):
        etcd_of(session).check_restart(session.member.address)
    return Done()


def check_node(session: Session) -> Outcome:
    fault = why_not_ready(Kubectl(session).read_node(session.member.node))
    return Failed(fault) if fault else Done()


def await_ready(session: Session) -> Outcome:
    if not session.cluster.template.addons:
        return Done(effects=[Say("Warning: not waiting for it to be Ready, since the template has no addons.")])
    fault = why_not_ready(Kubectl(session).read_node(session.member.node))
    return Wait(session.pause, f"the node to be Ready ({fault})") if fault else Done()


def why_not_ready(node: Object | None) -> str | None:
    if node is None:
        return "Kubernetes has no such Node"
    ready: dict[str, str] = next((one for one in node["status"].get("conditions", ()) if one["type"] == "Ready"), {})
    return (
        None if ready.get("status") == "True" else f"it is not Ready: {ready.get('message', 'its kubelet is silent')}"
    )


def check_certificates(session: Session) -> Outcome:
    """Report when a control plane's certificates expire. A worker's kubelet renews its own."""
    if not is_control_plane(session.member):
        return Done()
    name, expires = first_expiry(session)
    days = (expires.timestamp() - session.context.now) // _DAY
    member = session.member.model_copy(update={"certificates_expire": expires.timestamp()})
    effects: list[Effect] = [SaveMembers(session.cluster.name, (member,))]
    if days < 0:
        return Failed(f"the certificate {name} expired on {expires:%Y-%m-%d}", effects=effects)
    said = f"The first certificate to expire is {name}, on {expires:%Y-%m-%d}, in {days:.0f} days."
    return Done(effects=[*effects, Say(f"Warning: {said}" if days < _WARNING_DAYS else said)])


def first_expiry(session: Session) -> tuple[str, datetime]:
    output = session.run("expiries")
    report = parsed(output[output.find("{") :])
    listed = [one for one in (*report["certificates"], *report["certificateAuthorities"]) if not one.get("missing")]
    first = min(listed, key=lambda one: one["expirationDate"])
    return first["name"], datetime.fromisoformat(first["expirationDate"]).astimezone(UTC)
