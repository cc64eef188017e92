"""A rotation of the authorities and a restore, with the orchestrator killed at every step, on the stand-in."""

from collections import Counter

from drydock.drivers.cluster.kubeadm import recipes
from tests.support.clusters import active
from tests.support.kills import AFTER_COMMIT, BEFORE_COMMIT, NO_NODE, killed_at_every_step
from tests.support.kubeadm_stand_in import PKI, groups, issuer_of, subjects_in
from tests.support.site import errors_of

MOMENTS = (BEFORE_COMMIT, AFTER_COMMIT)
AUTHORITIES = ("ca", "etcd/ca", "front-proxy-ca")


def succeed_despite_kills(cluster, action, **options):
    with killed_at_every_step(cluster.site, MOMENTS, also_without_node=True) as kills:
        task = cluster.site.wait(cluster.post(action, **options), seconds=900)
    assert task["result"]["status"] == "success", errors_of(task)
    return kills


def at_both_moments(*steps):
    return {f"{step}.{moment}" for step in steps for moment in MOMENTS}


def test_a_rotation_of_the_authorities_outlasts_kills(start_kubeadm):
    cluster, nodes = start_kubeadm(2, *groups(1, 1))
    cluster.succeed()
    old = {name: subjects_in(nodes.hosts["n1"].files[f"{PKI}/{name}.crt"]) for name in AUTHORITIES}
    nodes.did()

    kills = succeed_despite_kills(cluster, "rotate_cluster_certs", certificates="authorities")

    for node in ("n1", "n2"):
        assert at_both_moments(recipes.TRUST_BOTH, recipes.REISSUE, recipes.DROP_OLD) <= set(kills.of(node))
    assert at_both_moments(recipes.BEGIN_REISSUING, recipes.BEGIN_DROPPING, recipes.END_ROTATION) <= set(
        kills.of(NO_NODE)
    )
    assert Counter(nodes.did("renew", "login", "restart", "restart_kubelet")) == Counter(
        ["renew n1", "login n1", "login n2", *3 * ["restart n1", "restart_kubelet n1", "restart_kubelet n2"]]
    )
    stored = cluster.site.service.store.clusters.secrets("c")
    for name in AUTHORITIES:
        assert nodes.hosts["n1"].files[f"{PKI}/{name}.key"] == stored[f"{name}.key"]
        (new,) = subjects_in(nodes.hosts["n1"].files[f"{PKI}/{name}.crt"])
        assert [new] == subjects_in(stored[f"{name}.crt"]) != old[name]
    new = subjects_in(stored["ca.crt"])
    for host in nodes.hosts.values():
        assert subjects_in(host.files[f"{PKI}/ca.crt"]) == [issuer_of(host.files["kubelet"])] == new
    assert subjects_in(nodes.config_maps["extension-apiserver-authentication"]["client-ca-file"]) == new
    assert cluster.site.service.store.clusters.get("c").rotation_phase is None
    cluster.succeed("verify_cluster")


def test_a_restore_outlasts_kills(start_kubeadm):
    cluster, nodes = start_kubeadm(4, *groups(3, 1), virtual_ip="127.78.9.9")
    cluster.succeed()
    nodes.data = "saved"
    cluster.succeed("snapshot_cluster")
    (snapshot,) = cluster.site.get("/clusters/c/snapshots")
    nodes.data = "newer"
    for name in ("n1", "n2"):
        nodes.hosts[name].die()
    cluster.edit_group(count=1)
    nodes.did()

    approved = {"snapshot": snapshot["id"], "approve_age_minutes": 60, "nodes_to_remove": ["n1", "n2"]}
    kills = succeed_despite_kills(cluster, "restore_cluster", **approved)

    steps = ("send_snapshot", "unpack_snapshot", "give_up_vote", "set_data_aside", "place_data", "run_kubeadm")
    assert at_both_moments(recipes.CONFIRM_LOSS, *steps) <= set(kills.of("n3"))
    assert at_both_moments(recipes.RECONNECT) <= set(kills.of("n4"))
    assert at_both_moments(recipes.ALIGN) <= set(kills.of(NO_NODE))
    acts = nodes.did("unpack", "reset", "restore", "init", "join", "restart_kubelet")
    assert acts == ["unpack n3", "reset n3", "restore n3", "init n3", "restart_kubelet n4"]
    assert (nodes.data, cluster.members(), sorted(nodes.nodes)) == ("saved", active("n3", "n4"), ["n3", "n4"])
    assert not cluster.site.service.store.clusters.get("c").is_restoring
    cluster.succeed("verify_cluster")
