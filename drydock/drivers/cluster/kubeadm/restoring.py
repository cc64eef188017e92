"""Steps that put a snapshot in place of a cluster's data.

One control plane unpacks the snapshot while nothing has been changed yet. Then all are reset, so that no etcd with the
old data runs beside the new. That one founds the cluster again on the snapshot's data, and the others join it as usual.
"""

import base64

from drydock.drivers.cluster.kubeadm import authorities, joining
from drydock.drivers.cluster.kubeadm.configs import CRI_SOCKET, is_control_plane, node_name_of
from drydock.drivers.cluster.kubeadm.families import family_of
from drydock.drivers.cluster.kubeadm.labelling import MANAGED
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM, probe
from drydock.drivers.cluster.kubeadm.scripting import STATE
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.drivers.cluster.kubeadm.snapshots import PIECE_BYTES
from drydock.drivers.cluster.kubeadm.ssh import UnknownHostError, UnreachableError
from drydock.objects.cluster_documents import Endpoint
from drydock.objects.clusters import MemberState, SaveCluster, SaveMembers, Snapshot
from drydock.objects.effects import Say
from drydock.objects.errors import NotFoundError
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Namespace

_STAGE = f"{STATE}/restore"
_PACKED = f"{_STAGE}/snapshot.gz"
_PEER_PORT = 2380
_PIECES_SENT = Namespace("kubeadm").key("pieces_sent", 0)
_TRIES_AT_A_SILENT_NODE = 2
_NAMES_AND_MARKS = '{range .items[*]}{.metadata.name}{" "}{.metadata.annotations.' + MANAGED + r'}{"\n"}{end}'


def reach_node(session: Session) -> Outcome:
    """Only a control plane that is to leave may be out of reach."""
    try:
        facts = probe(session)
    except (UnreachableError, UnknownHostError) as error:
        is_early = session.context.task.run.failed_tries + 1 < _TRIES_AT_A_SILENT_NODE
        if session.member.node not in session.cluster.departing or (is_early and isinstance(error, UnreachableError)):
            raise
        return Done(effects=[Say(f"Warning: it still has the old data, so erase it before it runs again: {error}.")])
    return Done(progress=SYSTEM.to(facts["os"]) if facts["kubernetes"] == "ours" else {})


def confirm_loss(session: Session) -> Outcome:
    """A control plane asks its own etcd, and a worker asks the cluster's endpoint."""
    cluster, is_voter = session.cluster, is_control_plane(session.member)
    whom = {} if is_voter else {"SERVER": f"https://{cluster.endpoint}"}
    if not SYSTEM.is_set(session.context) or "quorum" not in session.run("find_quorum", **whom):
        return Done()
    if not is_voter:
        finding = f"the API at {cluster.endpoint} is ready, so etcd has a quorum. Look at the control planes first"
    elif not session.control_planes:
        finding = "its etcd has a quorum again. Save its data first, which may be newer than the snapshot"
    elif cluster.is_restoring:
        finding = "its etcd has a quorum. deploy_cluster finishes the earlier restore"
    else:
        finding = "its etcd has a quorum. deploy_cluster replaces a dead member"
    return Failed(f"refused: {finding}. despite_quorum goes back to the snapshot regardless")


def provide_runtime(session: Session) -> Outcome:
    """The packages' install resets a node. One that has etcd's data has the runtime already."""
    if session.member.state is MemberState.ACTIVE or probe(session)["etcd"]:
        return Done()
    return joining.install_packages(session)


def send_snapshot(session: Session) -> Outcome:
    snapshot, number = _snapshot(session), _PIECES_SENT.of(session.context)
    if number == snapshot.pieces:
        return Done()
    content = base64.b64encode(session.services.snapshots.piece(snapshot.cluster, snapshot.id, number)).decode()
    session.run("write_piece", PACKED=_PACKED, NUMBER=str(number), BYTES=str(PIECE_BYTES), CONTENT=content)
    return Wait(0, "the next piece of the snapshot", renews=True, progress=_PIECES_SENT.to(number + 1))


def unpack_snapshot(session: Session) -> Outcome:
    return session.run_job(
        ["unpack_snapshot"],
        "etcdutl",
        STAGE=_STAGE,
        PACKED=_PACKED,
        SHA256=_snapshot(session).sha256,
        IMAGES=session.cluster.template.image_repository,
        PEER_URL=f"https://{Endpoint(session.member.address, _PEER_PORT)}",
        TOKEN=session.context.task.id,
    )


def give_up_vote(session: Session) -> Outcome:
    """The record comes before the reset, so that no node that has been reset is ever said to be active."""
    cluster, member = session.cluster, session.member
    if member.node in cluster.departing:
        member = member.model_copy(update={"state": MemberState.LEAVING})
    elif member.state is MemberState.ACTIVE:
        member = member.model_copy(update={"state": MemberState.LOST, "version": str(cluster.template.release)})
    return Done(effects=[SaveMembers(cluster.name, (member,))])


def set_data_aside(session: Session) -> Outcome:
    if not SYSTEM.is_set(session.context):
        return Done()
    kept = f"{STATE}/etcd-before-restore/{session.context.task.parent_id}"
    return session.run_job(["reset"], "kubeadm reset", KEEP_DATA_IN=kept)


def place_data(session: Session) -> Outcome:
    if not joining.RESTORES_FROM.of(session.context):
        return Done()
    outcome = session.run_job(["place_data"], "the snapshot's data to be moved", STAGE=_STAGE)
    begun = SaveCluster(session.cluster.model_copy(update={"is_restoring": True}))
    return Done(effects=[begun]) if isinstance(outcome, Done) else outcome


def reconnect_kubelet(session: Session) -> Outcome:
    """A kubelet registers only when it starts, and the snapshot may be older than its Node."""
    service = family_of(SYSTEM.of(session.context)).kubelet_service
    return session.run_job(["restart_kubelet", "await_kubelet"], "the kubelet", KUBELET_SERVICE=service)


def align_with_members(session: Session) -> Outcome:
    """Correct what the snapshot says of the authorities and the Nodes. A Node that Drydock never had is left alone."""
    cluster = session.cluster
    authorities.publish(session)
    active = sorted(map(node_name_of, cluster.members_in(MemberState.ACTIVE)))
    control_planes = {node_name_of(member) for member in cluster.members.values() if is_control_plane(member)}
    rows = [
        line.partition(" ")
        for line in session.kubectl("get", "nodes", f"--output=jsonpath={_NAMES_AND_MARKS}").splitlines()
    ]
    stale = sorted({name for name, _, mark in rows if mark or name in control_planes}.difference(active))
    if stale:
        session.kubectl("delete", "node", *stale, "--ignore-not-found")
    # kubeadm notes this when a node joins, and up to 1.33 cannot upgrade a Node without it.
    present = sorted({name for name, _, _ in rows}.intersection(active))
    session.kubectl("annotate", "node", *present, "--overwrite", f"kubeadm.alpha.kubernetes.io/cri-socket={CRI_SOCKET}")
    return Done(effects=[SaveCluster(cluster.model_copy(update={"is_restoring": False}))])


def _snapshot(session: Session) -> Snapshot:
    wanted = session.context.cluster.snapshot
    for snapshot in session.services.snapshots.of(session.cluster.name):
        if snapshot.id == wanted:
            return snapshot
    raise NotFoundError(f"the snapshot {wanted} is gone")
