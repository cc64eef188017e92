"""Steps that take a snapshot of etcd and bring it into the service's database, one piece to a call."""

import base64
import binascii
import hashlib
import shlex
from datetime import UTC, datetime

from drydock.drivers.cluster.kubeadm.etcd import etcd_of, etcdctl_on
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM, probe
from drydock.drivers.cluster.kubeadm.scripting import STATE
from drydock.drivers.cluster.kubeadm.session import CHOSEN_NODE, Session
from drydock.objects.clusters import KeepSnapshot, SaveSnapshotPiece, Snapshot
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Namespace

PIECE_BYTES = 2**21
_PACKED = f"{STATE}/snapshot-in-transit.gz"
_KEYS = Namespace("kubeadm")
_PIECES, _SIZE = _KEYS.key("pieces_fetched", 0), _KEYS.key("bytes_fetched", 0)


def choose_source(session: Session) -> Outcome:
    """A snapshot is wanted most when something is wrong, so any control plane whose etcd is well will do."""
    faults = []
    for member in session.control_planes:
        try:
            facts = probe(session.on(member))
            if facts["kubernetes"] != "ours":
                raise DrydockError("the cluster's Kubernetes is no longer on it")
            etcd_of(session, via=[member]).check_member(member.address)
        except DrydockError as error:
            faults.append(f"{member.node}: {error}")
        else:
            return Done(progress=CHOSEN_NODE.to(member.node) | SYSTEM.to(facts["os"]))
    raise TransientError("; ".join(faults) or "the cluster has no active control plane")


def snapshot_etcd(session: Session) -> Outcome:
    etcdctl = shlex.join(etcdctl_on(session.member))
    outcome = session.run_job(["snapshot"], "etcd's snapshot", ETCDCTL=etcdctl, TARGET=_file(session))
    if isinstance(outcome, Done) and _stays_on_node(session):
        return Done(effects=[Say(f"Saved etcd's data on this node, as {_file(session)}.")])
    return outcome


def pack_snapshot(session: Session) -> Outcome:
    remove = "" if _stays_on_node(session) else "yes"
    return session.run_job(["pack_snapshot"], "gzip", TARGET=_file(session), PACKED=_PACKED, REMOVE=remove)


def fetch_snapshot(session: Session) -> Outcome:
    number, size = _PIECES.of(session.context), _SIZE.of(session.context)
    try:
        text = session.run("read_piece", PACKED=_PACKED, NUMBER=str(number), BYTES=str(PIECE_BYTES))
        content = base64.b64decode(text, validate=True)
    except binascii.Error as error:
        raise TransientError(f"piece {number} of the snapshot came garbled") from error
    if not content:
        return Done()
    return Wait(
        0,
        "the next piece of the snapshot",
        renews=True,
        progress=_PIECES.to(number + 1) | _SIZE.to(size + len(content)),
        effects=[SaveSnapshotPiece(session.cluster.name, _id(session), number, content)],
    )


def keep_snapshot(session: Session, most: int) -> Outcome:
    """It counts only once it has been read back from the database, and is what the node made."""
    cluster, pieces, digest = session.cluster, _PIECES.of(session.context), hashlib.sha256()
    for number in range(pieces):
        digest.update(session.services.snapshots.piece(cluster.name, _id(session), number))
    if not pieces or session.run("digest", PACKED=_PACKED).strip() != digest.hexdigest():
        return Failed("the stored snapshot differs from the one on the node, and is not kept")
    snapshot = Snapshot(
        cluster=cluster.name,
        id=_id(session),
        taken=_taken(session),
        node=session.member.node,
        version=str(cluster.template.release),
        size=_SIZE.of(session.context),
        sha256=digest.hexdigest(),
        pieces=pieces,
    )
    said = Say(f"Stored the snapshot {snapshot.id}, of {snapshot.size} bytes, from {snapshot.node}.")
    return Done(effects=[KeepSnapshot(snapshot, most), said])


def remove_copy(session: Session) -> Outcome:
    if SYSTEM.is_set(session.context):
        session.run("remove", TARGET=_PACKED)
    return Done()


def _stays_on_node(session: Session) -> bool:
    """That of an upgrade does, for an operator who has to go back without the service."""
    return not CHOSEN_NODE.is_set(session.context)


def _file(session: Session) -> str:
    if _stays_on_node(session):
        return f"{STATE}/etcd-snapshots/{session.member.version}-{session.context.task.parent_id}.db"
    return f"{STATE}/snapshot-in-transit.db"


def _taken(session: Session) -> float:
    """The start of the job, so that the snapshot is never older than it is said to be."""
    return session.context.task.run.history[0].started


def _id(session: Session) -> str:
    return f"{datetime.fromtimestamp(_taken(session), UTC):%Y%m%d-%H%M%S}-{session.context.task.id[:4]}"
