"""Snapshots and restores through the whole service, on the stand-in for a cluster's nodes."""

import json

import sqlalchemy as sa

from drydock.drivers.cluster.kubeadm.snapshots import PIECE_BYTES
from drydock.store.tables import cluster_members, snapshot_pieces
from tests.support.clusters import active
from tests.support.kubeadm_stand_in import groups

VIRTUAL_IP = {"virtual_ip": "127.78.9.9"}


def snapshots_of(cluster):
    return [one["id"] for one in cluster.site.get("/clusters/c/snapshots")]


def pieces_of(cluster):
    with cluster.site.service.store.database.read() as connection:
        return connection.execute(sa.select(snapshot_pieces)).all()


def test_a_lost_quorum_is_restored_only_with_an_approval(start_kubeadm):
    cluster, nodes = start_kubeadm(7, *groups(3, 1), **VIRTUAL_IP)
    cluster.succeed()
    assert "cluster c has no snapshot" in cluster.fail("restore_cluster")
    nodes.data = saved = "x" * PIECE_BYTES + " and a second piece"
    cluster.succeed("snapshot_cluster")
    (snapshot,) = snapshots_of(cluster)
    cluster.succeed(nodes_to_remove=["n4"])
    (worker,) = set(cluster.members()) - {"n1", "n2", "n3"}
    nodes.data, approved = "newer", {"snapshot": snapshot, "approve_age_minutes": 60}
    nodes.did()

    assert "ago, and all that is newer would be lost" in cluster.fail("restore_cluster", snapshot=snapshot)
    cluster.succeed("restore_cluster", snapshot=snapshot, dry_run=True)
    assert "its etcd has a quorum" in cluster.fail("restore_cluster", **approved)
    for name in ("n1", "n2"):
        nodes.hosts[name].die()
    assert "n1: preflight failed: cannot reach" in cluster.fail("restore_cluster", **approved)
    nodes.hosts["n3"].failing.add("unpack")
    assert "unpack has failed" in cluster.fail("restore_cluster", nodes_to_remove=["n1", "n2"], **approved)
    assert (nodes.did("reset"), cluster.members()["n3"], nodes.data) == ([], "active", "newer")

    nodes.hosts["n3"].failing.clear()
    cluster.succeed("restore_cluster", nodes_to_remove=["n1", "n2"], **approved)
    assert nodes.did("unpack", "reset", "restore", "init") == ["unpack n3", "reset n3", "restore n3", "init n3"]
    members = cluster.members()
    assert (nodes.data == saved, members, sorted(nodes.nodes)) == (True, active(*members), sorted(members))
    assert (len(members), len(nodes.etcd), {"n3", worker} - set(members)) == (4, 3, set())


def test_a_restore_that_stops_is_posted_again_or_finished_by_a_deploy(start_kubeadm):
    cluster, nodes = start_kubeadm(4, *groups(3, 1), **VIRTUAL_IP)
    cluster.succeed()
    nodes.data = "saved"
    cluster.succeed("snapshot_cluster")
    approved = {"snapshot": snapshots_of(cluster)[0], "approve_age_minutes": 60}
    nodes.data, nodes.hosts["n1"].failing = "newer", {"restore"}
    cluster.fail("restore_cluster", despite_quorum=True, **approved)
    assert cluster.members() == {"n1": "lost", "n2": "lost", "n3": "lost", "n4": "active"}
    assert "run restore_cluster" in cluster.fail()

    nodes.hosts["n1"].failing, nodes.hosts["n4"].failing = set(), {"restart_kubelet"}
    cluster.fail("restore_cluster", **approved)
    assert nodes.data == "saved"
    nodes.data, nodes.hosts["n4"].failing = "written since", set()
    assert "deploy_cluster finishes the earlier restore" in cluster.fail("restore_cluster", **approved)
    assert "the restore is unfinished" in cluster.fail("upgrade_cluster")
    nodes.did()
    cluster.succeed()
    assert nodes.did("init", "restart_kubelet", "join") == ["restart_kubelet n4", "join n2", "join n3"]
    assert (nodes.data, cluster.members()) == ("written since", active("n1", "n2", "n3", "n4"))


def test_control_planes_that_are_only_out_of_reach_are_not_restored_over(start_kubeadm):
    cluster, nodes = start_kubeadm(3, *groups(1, 1), endpoint="api.example.test")
    cluster.succeed()
    cluster.succeed("snapshot_cluster")
    approved = {"snapshot": snapshots_of(cluster)[0], "approve_age_minutes": 60, "nodes_to_remove": ["n1"]}
    old, new = nodes.hosts["n1"], nodes.hosts["n3"]
    old.die()
    old.is_cut_off = True
    assert "the API at api.example.test:6443 is ready" in cluster.fail("restore_cluster", **approved)
    assert cluster.members()["n1"] == "active"

    old.is_cut_off, new.failing = False, {"restore"}
    assert "restore has failed" in cluster.fail("restore_cluster", **approved)
    old.server.is_online, new.failing = True, set()
    assert "its etcd has a quorum again" in cluster.fail("restore_cluster", **approved)
    assert "reset n1" not in nodes.did("reset")


def test_a_new_cluster_does_not_inherit_the_snapshots_of_its_name(start_kubeadm):
    cluster, _ = start_kubeadm(1, *groups(1, 0))
    cluster.succeed()
    cluster.succeed("snapshot_cluster")
    assert "Its 1 snapshot(s) are deleted" in json.dumps(cluster.succeed("destroy_cluster", dry_run=True))
    # This is what a destroy leaves that is cancelled just after its last member has gone.
    with cluster.site.service.store.database.write() as transaction:
        transaction.execute(cluster_members.delete())
    assert "is not this cluster's" in cluster.fail()
    assert (snapshots_of(cluster), pieces_of(cluster)) == ([], [])


def test_snapshots_are_encrypted_checked_and_few(start_kubeadm):
    cluster, nodes = start_kubeadm(3, *groups(3, 0), config="snapshots_kept = 2\n", **VIRTUAL_IP)
    cluster.succeed()
    before, nodes.data = cluster.get(), "a Secret"
    nodes.hosts["n1"].die()
    cluster.succeed("snapshot_cluster")
    (first,) = cluster.site.get("/clusters/c/snapshots")
    assert (first["node"], first["version"], nodes.hosts["n2"].packed) == ("n2", "1.32.3", b"")
    assert [bytes(piece.sealed[:5]) for piece in pieces_of(cluster)] == [b"gAAAA"]  # How a Fernet token starts.

    nodes.hosts["n2"].failing.add("digest")
    assert "differs from the one on the node" in cluster.fail("snapshot_cluster")
    assert (snapshots_of(cluster), cluster.get()) == ([first["id"]], before)
    nodes.hosts["n2"].failing.clear()
    for _ in range(2):
        cluster.succeed("snapshot_cluster")
    kept = snapshots_of(cluster)
    assert (len(kept), first["id"] in kept) == (2, False)
    assert sorted(piece.snapshot_id for piece in pieces_of(cluster)) == sorted(kept)
    cluster.succeed("destroy_cluster")
    assert (snapshots_of(cluster), pieces_of(cluster)) == ([], [])
