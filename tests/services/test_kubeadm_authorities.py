"""The rotation of a cluster's authorities through the whole service, on the stand-in for its nodes."""

import base64
import json

import yaml

from tests.support.kubeadm_stand_in import PKI, groups, issuer_of, subjects_in

AUTHORITIES = {"certificates": "authorities"}


def test_a_rotation_goes_in_phases_and_is_resumed_after_a_control_plane_is_replaced(start_kubeadm):
    cluster, nodes = start_kubeadm(5, *groups(3, 1), endpoint="api.example.test")
    cluster.succeed()

    def trusted(node, authority="ca"):
        return subjects_in(nodes.hosts[node].files[f"{PKI}/{authority}.crt"])

    def issuer_of_a_kubeconfig():
        issued = yaml.safe_load(cluster.site.request("POST", "/clusters/c/kubeconfig").json()["kubeconfig"])
        return issuer_of(base64.b64decode(issued["users"][0]["user"]["client-certificate-data"]).decode())

    (old,), others = trusted("n1"), {*trusted("n1", "etcd/ca"), *trusted("n1", "front-proxy-ca")}
    nodes.hosts["n4"].failing.add("restart_kubelet")
    cluster.fail("rotate_cluster_certs", **AUTHORITIES)
    _, new = trusted("n1")
    assert (nodes.did("renew", "login"), issuer_of_a_kubeconfig()) == ([], old)

    nodes.hosts["n4"].failing, nodes.hosts["n2"].failing = set(), {"renew"}
    cluster.fail("rotate_cluster_certs", **AUTHORITIES)
    assert (trusted("n1"), trusted("n3"), issuer_of_a_kubeconfig()) == ([new, old], [old, new], new)
    cluster.edit_template(version="1.33.4")
    assert "authorities is unfinished" in cluster.fail("upgrade_cluster")
    cluster.edit_template(version="1.32.3")
    nodes.hosts["n2"].die()
    assert "the old authorities may still be trusted" in json.dumps(cluster.succeed(nodes_to_remove=["n2"]))
    assert trusted("n5") == [old, new]

    nodes.did()
    nodes.hosts["n5"].failing.add("forget")
    assert "still takes a certificate from the old authority" in cluster.fail("rotate_cluster_certs", **AUTHORITIES)
    assert nodes.did("login") == ["login n1", "login n3", "login n5", "login n4"]
    nodes.hosts["n5"].failing.clear()
    cluster.succeed("rotate_cluster_certs", **AUTHORITIES)
    assert nodes.did("login") == []
    for node in cluster.members():
        assert (trusted(node), issuer_of(nodes.hosts[node].files["kubelet"])) == ([new], new)
    assert others.isdisjoint([*trusted("n5", "etcd/ca"), *trusted("n5", "front-proxy-ca")])
    assert set(nodes.hosts["n4"].files) == {f"{PKI}/ca.crt", "kubelet"}
    assert subjects_in(nodes.config_maps["extension-apiserver-authentication"]["client-ca-file"]) == [new]
    assert "may still be trusted" not in json.dumps(cluster.succeed("verify_cluster"))
