"""Steps that take a node out of the cluster. Each finds nothing to do where its work is done, or the node is gone."""

from drydock.drivers.cluster.kubeadm.configs import is_control_plane, node_name_of
from drydock.drivers.cluster.kubeadm.etcd import Peer, etcd_of
from drydock.drivers.cluster.kubeadm.kubectl import Kubectl
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM, probe
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.drivers.cluster.kubeadm.ssh import UnknownHostError, UnreachableError
from drydock.drivers.eviction import drain_once
from drydock.drivers.kubernetes.nodes import Nodes, node_from
from drydock.objects.clusters import MemberState, SaveMembers
from drydock.objects.effects import Say
from drydock.objects.outcomes import Done, Outcome, Wait
from drydock.objects.progress import Namespace

WITH_THE_CLUSTER = Namespace("kubeadm").key("with_the_cluster", False)
"""In the progress of a node that leaves together with all the others, so that there is nothing to keep in order."""
_FORMAT_1_CORDON = "drydock/cordoned"
"""The annotation by which the first release marked its cordon, which an unfinished upgrade may have left."""
_TRIES_AT_A_SILENT_NODE = 3


def look_at_node(session: Session) -> Outcome:
    try:
        facts = probe(session)
    except (UnreachableError, UnknownHostError) as error:
        if isinstance(error, UnreachableError) and session.context.task.run.failed_tries + 1 < _TRIES_AT_A_SILENT_NODE:
            raise
        return Done(effects=[Say(f"Warning: it is not reset, so erase it before it runs again: {error}.")])
    return Done(progress=SYSTEM.to(facts["os"]) if facts["kubernetes"] == "ours" else {})


def check_removal(session: Session) -> Outcome:
    """This check also runs before the drain, so that a refusal leaves the node's pods where they are."""
    _etcd_removals(session)
    return Done()


def drain_node(session: Session, *, for_good: bool = False) -> Outcome:
    nodes = Nodes(Kubectl(session))
    if _is_alone(session) or (node := nodes.find_node(session.member.node)) is None:
        return Done()
    remaining = drain_once(nodes, node, for_good=for_good)
    return Wait(session.pause, remaining) if remaining else Done()


def uncordon_node(session: Session) -> Outcome:
    """A cordon that somebody else placed stays."""
    kubectl, name = Kubectl(session), session.member.node
    if (node := kubectl.read_node(name)) is None:
        return Done()
    if _FORMAT_1_CORDON in node["metadata"].get("annotations", {}):
        kubectl.patch_node(
            name, {"metadata": {"annotations": {_FORMAT_1_CORDON: None}}, "spec": {"unschedulable": False}}
        )
    Nodes(kubectl).uncordon(node_from(node))
    return Done()


def remove_from_etcd(session: Session) -> Outcome:
    going = _etcd_removals(session)
    addresses = {peer.address for peer in going}
    # Without its vote a control plane cannot serve again, so it must go on leaving even if this task is rolled back.
    if doomed := [member for member in session.control_planes if member.address in addresses]:
        leaving = tuple(member.model_copy(update={"state": MemberState.LEAVING}) for member in doomed)
        return Wait(0, "its removal from etcd", effects=[SaveMembers(session.cluster.name, leaving)])
    etcd_of(session).remove(going)
    return Done(effects=[Say(f"Removed {peer.address} from etcd.") for peer in going])


def reset_node(session: Session) -> Outcome:
    return session.run_job(["reset"], "kubeadm reset") if SYSTEM.is_set(session.context) else Done()


def delete_node(session: Session) -> Outcome:
    if not _is_alone(session):
        session.kubectl("delete", "node", node_name_of(session.member), "--ignore-not-found")
    return Done()


def _etcd_removals(session: Session) -> list[Peer]:
    if _is_alone(session) or not is_control_plane(session.member):
        return []
    cluster = session.cluster
    expendable = [
        member.address
        for member in cluster.members.values()
        if member.node in cluster.departing or member.state is not MemberState.ACTIVE
    ]
    return etcd_of(session).removals(node_name_of(session.member), session.member.address, expendable)


def _is_alone(session: Session) -> bool:
    return WITH_THE_CLUSTER.of(session.context) or not session.control_planes
