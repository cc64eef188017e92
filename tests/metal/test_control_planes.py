"""A real Kubernetes with three control planes, on nodes made of namespaces.

The tests share one cluster and leave it whole, so each also runs alone.
"""

import os

import pytest
from cryptography import x509

from tests.support.lab_operator import wait_until
from tests.support.namespaces.cluster import FIRST, NEXT, open_cluster

PKI = "etc/kubernetes/pki"
# A restart of the one API server that clients use would take longer, also on a fast host.
LONGEST_GAP_SECONDS = 30


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory):
    if os.geteuid():
        pytest.exit("these tests make namespaces, and need root", returncode=1)
    with open_cluster(pytestconfig.cache, tmp_path_factory.mktemp("control-planes")) as opened:
        opened.succeed()
        opened.fetch_kubeconfig()
        yield opened


def assert_whole(cluster):
    wait_until(lambda: cluster.ready_nodes() == cluster.members("version"), "each member's Node to be Ready", 300, 3)
    wait_until(lambda: len(cluster.holders()) == 1, "one holder of the virtual IP", 60)
    assert len(cluster.running()) == 3
    cluster.succeed("verify_cluster")


def certificates_of(node):
    """Return all that it serves with, logs in with or trusts."""
    paths = (node.root / PKI).rglob("*.crt")
    return {str(path.relative_to(node.root)): x509.load_pem_x509_certificates(path.read_bytes()) for path in paths}


def test_three_control_planes_are_created(cluster):
    assert_whole(cluster)
    for node in cluster.running():
        calls = node.read("var/log/stand-ins").splitlines()
        assert {"swapoff --all", "systemctl mask swap.target"} <= set(calls)
        assert node.read("etc/fstab").startswith("#")


def test_the_holder_of_the_address_dies_and_is_replaced_while_the_cluster_grows(cluster):
    with cluster.writing("failover") as writer:
        (holder,) = cluster.holders()
        holder.kill()
        writer.await_write()
        cluster.edit_group(1, count=1)
        cluster.succeed(nodes_to_remove=[holder.name])
    # It is free now, and the next task that needs a node would choose it.
    cluster.site.request("PUT", f"/nodes/{holder.name}/lock", json={"reason": "dead"}).raise_for_status()
    assert (holder.name in cluster.members(), len(cluster.running("workers"))) == (False, 1)
    assert_whole(cluster)


def test_certificates_are_renewed_while_the_service_is_killed(cluster):
    nodes = cluster.running()
    before = [node.read(f"{PKI}/apiserver.crt") for node in nodes]
    with cluster.writing("renewal") as writer:
        task = cluster.post("rotate_cluster_certs")
        cluster.await_job(task, nodes[1], "renew_certificates")
        cluster.kill_service()
        cluster.finish(task)
    assert writer.longest_gap() < LONGEST_GAP_SECONDS
    assert all(node.read(f"{PKI}/apiserver.crt") not in before for node in nodes)


def test_the_authorities_are_replaced_while_the_service_is_killed(cluster):
    nodes, old_kubeconfig = [*cluster.running(), *cluster.running("workers")], cluster.kubeconfig.read_text()
    old = {
        one.subject
        for name in ("ca", "etcd/ca", "front-proxy-ca")
        for one in certificates_of(nodes[0])[f"{PKI}/{name}.crt"]
    }
    wait_until(lambda: all("default/kubernetes" in node.run("iptables-save") for node in nodes), "kube-proxy", 400, 3)
    proxies = [node.run("pgrep kube-proxy") for node in nodes]
    with cluster.writing("rotation") as writer:
        task = cluster.post("rotate_cluster_certs", certificates="authorities")
        for step in ("trust_next_authorities", "reissue_certificates", "drop_old_authorities"):
            cluster.await_job(task, nodes[1], step)
            cluster.kill_service()
        cluster.finish(task)
    assert writer.longest_gap() < LONGEST_GAP_SECONDS

    for node in nodes:
        for path, (first, *others) in certificates_of(node).items():
            if not path.endswith("ca-chain.crt"):
                assert first.issuer not in old, path
                assert not others or path.endswith("/apiserver.crt"), path
        login = node.run("cat /var/lib/kubelet/pki/kubelet-client-current.pem")
        assert x509.load_pem_x509_certificate(login.encode()).issuer not in old
    # kube-proxy stands for any program in a pod: it has not restarted, and still hears from the API.
    cluster.kubectl("create", "service", "clusterip", "after-rotation", "--tcp=80")
    wait_until(lambda: all("after-rotation" in node.run("iptables-save") for node in nodes), "kube-proxy", 180, 3)
    assert [node.run("pgrep kube-proxy") for node in nodes] == proxies

    cluster.kubeconfig.write_text(old_kubeconfig)
    assert "You must be logged in" in cluster.try_kubectl("get", "nodes").stderr
    cluster.fetch_kubeconfig()
    assert_whole(cluster)


def test_an_upgrade_is_stopped_half_way_and_resumed(cluster):
    first, second, third = cluster.running()
    cluster.edit_template(version=NEXT)
    with cluster.writing("upgrade"):
        task = cluster.post("upgrade_cluster")
        cluster.await_job(task, second, "upgrade_with_kubeadm", "Moving new manifest")
        cluster.site.request("POST", f"/tasks/{task}/cancel")
        cluster.finish(task, "partial_success")
        versions = cluster.members("version")
        assert [versions[node.name] for node in (first, second, third)] == [NEXT, FIRST, FIRST]
        cluster.succeed("upgrade_cluster")
    assert set(cluster.members("version").values()) == {NEXT}
    for node in cluster.running():
        assert f'"v{NEXT}"' in node.run(f"curl --silent --insecure https://{node.address}:6443/version")
    assert_whole(cluster)


def test_a_lost_quorum_is_restored(cluster):
    cluster.kubectl("create", "secret", "generic", "before", "--from-literal=a=b")
    cluster.succeed("snapshot_cluster")
    approval = {"snapshot": cluster.site.get("/clusters/c/snapshots")[0]["id"], "approve_age_minutes": 60}
    cluster.kubectl("delete", "secret", "before")
    cluster.kubectl("create", "secret", "generic", "after")
    assert "its etcd has a quorum" in cluster.fail("restore_cluster", **approval)

    survivor, *dead = cluster.running()
    for node in dead:
        node.kill()
    assert cluster.try_kubectl("--request-timeout=10s", "create", "secret", "generic", "never").returncode
    cluster.succeed("restore_cluster", nodes_to_remove=[node.name for node in dead], **approval)
    assert cluster.names_of("secrets") == {"before"}
    assert list(survivor.root.glob("var/lib/drydock/etcd-before-restore/*/member/snap/db"))
    assert_whole(cluster)
