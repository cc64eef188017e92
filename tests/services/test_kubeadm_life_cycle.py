"""The kubeadm engine through the whole service, on the simulated rack and the stand-in for its nodes."""

import json

import yaml

from drydock.drivers.node.netboot.images import ImageStore
from drydock.sim.whole_disks import supply_image
from tests.support.clusters import active
from tests.support.first_boot import whole_disk
from tests.support.kubeadm_stand_in import CNI, PKI, TEMPLATE, groups
from tests.support.site import eventually, named
from tests.support.ssh_server import key_from, new_key_text, public

ENDPOINT = {"endpoint": "api.example.test"}


def test_a_cluster_is_built_relabelled_shrunk_and_destroyed(start_kubeadm):
    cluster, nodes = start_kubeadm(
        5, *groups(3, 2, labels={"tier": "a", "old": "x"}, taints=["db=1:NoSchedule"]), **ENDPOINT
    )
    cluster.succeed()
    acts = nodes.did("init", "join")
    assert (acts[:3], sorted(acts[3:])) == (["init n1", "join n2", "join n3"], ["join n4", "join n5"])
    assert (cluster.get()["endpoint"], nodes.tokens, nodes.manifests) == (
        "api.example.test:6443",
        {},
        [CNI["manifest"]],
    )
    assert (nodes.hosts["n4"].files, nodes.hosts["n4"].server.logins) == ({}, 1)
    assert nodes.nodes["n1"]["spec"]["taints"] == [
        {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    ]

    nodes.nodes["n4"]["metadata"]["labels"]["theirs"] = "yes"
    nodes.nodes["n4"]["spec"]["taints"].append({"key": "theirs", "effect": "NoExecute"})
    cluster.edit_group(1, count=1, labels={"tier": "b"}, taints=[])
    cluster.succeed(nodes_to_remove=["n5"])
    assert nodes.did("init", "join", "apt", "drain", "reset") == ["drain n5", "reset n5"]
    assert (sorted(nodes.nodes), nodes.nodes["n4"]["spec"]["taints"]) == (
        ["n1", "n2", "n3", "n4"],
        [{"key": "theirs", "effect": "NoExecute"}],
    )
    assert nodes.nodes["n4"]["metadata"]["labels"] == {
        "tier": "b",
        "theirs": "yes",
        "example.com/role": "worker",
        "node-role.kubernetes.io/worker": "",
        "topology.kubernetes.io/zone": "rack2",
    }

    secret = nodes.hosts["n1"].files[f"{PKI}/ca.key"].splitlines()[1]
    shown = [cluster.site.get(path) for path in ("/clusters", "/events", "/tasks")]
    assert secret not in json.dumps(shown)
    nodes.hosts["n2"].die()
    nodes.hosts["n3"].owner = "somebody else's"
    cluster.succeed("destroy_cluster")
    assert (sorted(nodes.did("drain", "reset")), cluster.members()) == (["reset n1", "reset n4"], {})
    assert cluster.site.service.store.clusters.secrets("c") == {}


def test_nodes_with_capitals_join_and_are_drained(start_kubeadm):
    cluster, nodes = start_kubeadm(2, *groups(1, 1), capitals=("n1", "n2"))
    cluster.succeed()
    cluster.edit_group(1, count=0)
    cluster.succeed(nodes_to_remove=["N2"])
    assert (nodes.did("drain"), list(nodes.nodes), cluster.members()) == (["drain n2"], ["n1"], active("N1"))


def test_a_node_from_a_whole_disk_joins_and_one_that_cannot_is_not_installed(start_kubeadm):
    cluster, nodes = start_kubeadm(1, *groups(1, 0))
    nodes.hosts["n1"].os = "rocky"
    supply_image(ImageStore(cluster.site.rack.design_path.parent / "images"), "cloud")
    flatcar = named(whole_disk(None, "ignition"), "HostProfile", "base")
    cluster.edit("HostProfile", "base", lambda spec: spec.update(flatcar))
    assert "has the user_data_format ignition" in cluster.fail()
    assert not cluster.site.machines["n1"].installs
    cluster.edit(
        "HostProfile", "base", lambda spec: spec["platform"].update(user_data_format="cloud-init", image="cloud")
    )
    cluster.edit_group(open_ports=[])
    cluster.succeed()
    assert (cluster.members(), cluster.members("os")) == (active("n1"), {"n1": "rocky"})


def test_a_dead_control_plane_is_replaced_and_a_quorum_is_never_given_up(start_kubeadm):
    cluster, nodes = start_kubeadm(4, *groups(3, 0), config="[timeouts]\ndrydock_timeout = 0.1\n", **ENDPOINT)
    cluster.succeed()
    nodes.hosts["n1"].die()
    assert "n1: preflight failed: cannot reach 127.78.1.1" in cluster.fail()
    nodes.did()
    cluster.succeed(nodes_to_remove=["n1"])
    assert nodes.did("unenrol", "join", "drain", "reset") == ["unenrol n1", "join n4", "drain n1"]
    assert (cluster.members(), sorted(nodes.nodes)) == (active("n2", "n3", "n4"), ["n2", "n3", "n4"])

    nodes.hosts["n3"].failing.add("etcd")
    assert "would lose its quorum through a restart: 127.78.1.3" in cluster.fail("rotate_cluster_certs")
    cluster.edit_group(count=1)
    cluster.succeed(nodes_to_remove=["n2", "n3"])
    assert nodes.did("renew", "unenrol") == ["unenrol n3", "unenrol n2"]


def test_with_a_virtual_ip_the_first_control_plane_can_be_replaced(start_kubeadm):
    cluster, nodes = start_kubeadm(5, *groups(3, 1), virtual_ip="127.78.9.9")

    def peers():
        return {name: " ".join(host.peers) for name, host in nodes.hosts.items() if host.peers is not None}

    nodes.stranger = "52:54:00:00:00:09"
    assert "the virtual_ip 127.78.9.9 is in use already, by 52:54:00:00:00:09" in cluster.fail()
    assert (peers(), nodes.did("init")) == ({}, [])
    nodes.stranger = ""
    cluster.succeed()
    assert (cluster.get()["endpoint"], peers()) == ("127.78.9.9:6443", {"n1": "n2 n3", "n2": "n1 n3", "n3": "n1 n2"})
    assert [name for name, host in nodes.hosts.items() if "keepalived" in host.packages] == ["n1", "n2", "n3"]

    cluster.succeed(nodes_to_remove=["n1"])
    assert nodes.did("release", "unenrol") == ["release n1", "unenrol n1"]
    assert peers() == {"n2": "n3 n5", "n3": "n2 n5", "n5": "n2 n3"}
    nodes.hosts["n2"].peers = None
    assert "n2: check_virtual_ip failed: drydock-virtual-ip.service is not running" in cluster.fail("verify_cluster")
    cluster.succeed()
    assert peers()["n2"] == "n3 n5"
    cluster.edit("Cluster", "c", lambda spec: spec.update(virtual_ip="127.78.9.10"))
    assert "stays 127.78.9.9" in cluster.fail()


def test_a_control_plane_that_has_left_etcd_goes_on_leaving_after_a_rollback(start_kubeadm):
    cluster, nodes = start_kubeadm(4, *groups(3, 0), **ENDPOINT)
    cluster.succeed()
    nodes.hosts["n1"].die()
    nodes.hosts["n4"].failing.add("leak")
    cluster.fail(nodes_to_remove=["n1"], rollback=True)
    assert (nodes.did("unenrol"), cluster.members()) == (["unenrol n1"], {"n1": "leaving", **active("n2", "n3")})
    nodes.hosts["n4"].failing.clear()
    cluster.succeed()
    assert cluster.members() == active("n2", "n3", "n4")


def test_an_upgrade_goes_in_order_and_resumes_after_a_failure(start_kubeadm):
    cluster, nodes = start_kubeadm(6, *groups(3, 3), **ENDPOINT)
    cluster.succeed()
    for version, action, why in [
        ("1.34.0", "upgrade_cluster", "the next upgrade is to 1.33"),
        ("1.32.1", "upgrade_cluster", "cannot go back"),
        ("1.33.4", "deploy_cluster", "run upgrade_cluster first"),
    ]:
        cluster.edit_template(version=version)
        assert why in cluster.fail(action)
    nodes.hosts["n2"].failing.add("upgrade")
    nodes.nodes["n6"]["spec"]["unschedulable"] = True
    nodes.did()
    assert "upgrade has failed on n2" in cluster.fail("upgrade_cluster")
    first = ["snapshot n1", "upgrade apply n1", "drain n1", "restart_kubelet n1"]
    assert (nodes.did("snapshot", "upgrade", "drain", "restart_kubelet"), cluster.status) == (first, "UPDATE_FAILED")

    nodes.hosts["n2"].failing.clear()
    nodes.hosts["n4"].held.add("upgrade_kubelet")
    task = cluster.post("upgrade_cluster", max_batch_size=2)
    eventually(lambda: cluster.members("version")["n5"] == "1.33.4", "the first batch")
    upgraded = nodes.did("upgrade")
    assert (upgraded[:2], sorted(upgraded[2:])) == (
        ["upgrade node n2", "upgrade node n3"],
        ["upgrade node n4", "upgrade node n5"],
    )
    nodes.hosts["n4"].held.clear()
    assert cluster.site.wait(task)["result"]["status"] == "success"
    assert {node["kubelet"] for node in nodes.nodes.values()} == set(cluster.members("version").values()) == {"1.33.4"}
    assert [name for name, node in nodes.nodes.items() if node["spec"].get("unschedulable")] == ["n6"]
    cluster.succeed()


def test_an_upgrade_that_stops_half_way_is_neither_undone_nor_built_on(start_kubeadm):
    cluster, nodes = start_kubeadm(5, *groups(3, 0), config="[timeouts]\ndrain_node = 0.02\n", **ENDPOINT)
    cluster.succeed()
    cluster.edit_template(version="1.33.4")
    nodes.hosts["n1"].failing.add("drain")
    assert "drain has failed on n1" in cluster.fail("upgrade_cluster")
    cluster.edit_template(version="1.32.3")
    assert "runs 1.33.4, and cannot go back" in cluster.fail("upgrade_cluster")

    cluster.edit_template(version="1.33.4")
    nodes.hosts["n1"].failing, nodes.hosts["n3"].failing = set(), {"upgrade"}
    cluster.fail("upgrade_cluster")
    cluster.edit_group(1, count=1)
    assert "would be newer than the API server of n3" in cluster.fail()

    cluster.edit_group(1, count=0)
    for action in ("deploy_cluster", "verify_cluster"):
        assert "the upgrade to 1.33.4 has yet to reach n3." in json.dumps(cluster.succeed(action))
    assert "yet to reach" not in json.dumps(cluster.succeed(nodes_to_remove=["n3"]))
    nodes.did()
    cluster.succeed("upgrade_cluster")
    assert nodes.did("upgrade", "drain") == ["upgrade node n1"]


def test_a_control_plane_is_not_taken_for_well_or_for_a_worker_because_of_its_record(start_kubeadm):
    cluster, nodes = start_kubeadm(3, *groups(1, 0), config="[timeouts]\nawait_ready = 0.03\n", **ENDPOINT)
    cluster.succeed()
    nodes.hosts["n1"].failing.add("health")
    assert "waiting for the control plane to be well" in cluster.fail()

    nodes.hosts["n1"].failing, nodes.hosts["n2"].failing = set(), {"health"}
    more = {"name": "more", "roles": ["control-plane"], "count": 2}
    cluster.edit("Cluster", "c", lambda spec: spec["node_groups"].append(more))
    cluster.fail()
    assert (cluster.members()["n2"], len(nodes.etcd)) == ("joining", 2)
    cluster.edit_group(2, roles=["worker"])
    assert "n2 cannot become or stop being a control plane" in cluster.fail()


def test_certificates_and_keys_are_renewed(start_kubeadm):
    cluster, nodes = start_kubeadm(3, *groups(3, 0), **ENDPOINT)
    cluster.succeed()
    nodes.hosts["n2"].expires = nodes.hosts["n3"].expires = "2020-01-01T00:00:00Z"
    assert "n2: check_certificates failed: the certificate apiserver expired on 2020" in cluster.fail("verify_cluster")
    nodes.did()
    cluster.succeed("rotate_cluster_certs")
    assert nodes.did("renew", "restart") == [f"{act} n{n}" for n in (2, 3, 1) for act in ("renew", "restart")]
    cluster.succeed("verify_cluster")
    assert {when[:4] for when in cluster.members("certificates_expire").values()} == {"2100"}

    def keys(name):
        return {host.files[f"{PKI}/{name}"] for host in nodes.hosts.values()}

    (old_key,), (old_public,) = keys("sa.key"), keys("sa.pub")
    nodes.hosts["n3"].failing.add("restart")
    cluster.fail("rotate_cluster_certs", certificates="service_account")
    trusted = keys("sa.pub")
    assert keys("sa.key") == {old_key}
    nodes.hosts["n3"].failing.clear()
    cluster.succeed("rotate_cluster_certs", certificates="service_account")
    (new_key,), (both,) = keys("sa.key"), keys("sa.pub")
    assert (new_key != old_key, {both}, both.endswith(old_public), both.count("BEGIN")) == (True, trusted, True, 2)
    assert cluster.site.service.store.clusters.secrets("c")["sa.key"] == new_key


def test_the_preflight_stops_a_cluster_before_any_node_is_changed(start_kubeadm):
    cluster, nodes = start_kubeadm(6, *groups(1, 5))
    nodes.hosts["n2"].os = "flatcar"
    nodes.hosts["n3"].has_sudo = False
    nodes.hosts["n4"].address = "127.78.9.9"
    nodes.hosts["n5"].server.key = key_from(new_key_text())
    nodes.hosts["n6"].owner = "another cluster"
    errors = cluster.fail()
    for why in (
        "n2: preflight failed: it runs 'flatcar', and the kubeadm engine knows only debian, ubuntu, almalinux",
        "n3: preflight failed: the account on n3 needs sudo",
        "n4: preflight failed: no interface that is up has its address on management",
        "n5: preflight failed: 127.78.1.5 shows the host key",
        "n6: preflight failed: it runs a Kubernetes that is not this cluster's",
    ):
        assert why in errors
    assert (nodes.acts, nodes.hosts["n5"].server.logins, cluster.status) == ([], 0, "CREATE_FAILED")


def test_a_cluster_is_of_one_family_and_has_a_runtime_that_is_new_enough(start_kubeadm):
    cluster, nodes = start_kubeadm(2, *groups(1, 1), template=TEMPLATE | {"version": "1.37.1"})
    nodes.hosts["n1"].os = "rocky"
    assert "one family of operating systems, and there is RHEL on n1; Debian on n2" in cluster.fail()
    nodes.hosts["n2"].os, nodes.hosts["n2"].offered_runtime = "almalinux", "1.5.9"
    assert "n2: check_runtime failed: Kubernetes 1.37.1 needs containerd 1.6 or later, not 1.5.9" in cluster.fail()
    assert nodes.did("apt", "dnf", "init") == []

    nodes.hosts["n2"].offered_runtime = "1.7.27"
    cluster.succeed()
    assert "dnf n2 containerd kubeadm-1.37.1 kubelet-1.37.1 kubectl-1.37.1 conntrack-tools" in nodes.did("dnf")[1]
    nodes.hosts["n1"].runtime, nodes.hosts["n2"].runtime = "v2.1.0", "1.7.27"
    cluster.edit_template(version="1.38.0")
    assert "n2: preflight failed: Kubernetes 1.38.0 needs containerd 2.0" in cluster.fail("upgrade_cluster")
    assert (nodes.acts, cluster.members("os")) == ([], {"n1": "rocky", "n2": "almalinux"})


def test_a_runtime_that_could_not_be_foreseen_is_refused_before_kubeadm_runs(start_kubeadm):
    cluster, nodes = start_kubeadm(1, *groups(1, 0), template=TEMPLATE | {"version": "1.38.0"})
    nodes.hosts["n1"].failing.add("lists")
    assert "needs containerd 2.0 or later, not 1.7.24~ds1-6" in cluster.fail()
    assert [act.split()[0] for act in nodes.did("apt", "init")] == ["apt"]


def test_nodes_that_no_cluster_installed_need_the_operators_key(start_kubeadm, tmp_path):
    (key := tmp_path / "key").write_text(new_key_text())
    cluster, nodes = start_kubeadm(1, *groups(1, 0), config=f"ssh_key_file = {key}\n")
    cluster.site.deploy()
    assert "add this to its authorized_keys: ssh-ed25519 " in cluster.fail()
    nodes.extra_keys.append(public(key_from(key.read_text())))
    cluster.succeed()
    assert cluster.site.machines["n1"].installs == 1


def test_failed_joins_are_rolled_back_or_begun_again_and_show_no_token(start_kubeadm):
    cluster, nodes = start_kubeadm(3, *groups(1, 0), config="[timeouts]\ndrain_node = 0.02\n")
    cluster.succeed()
    cluster.edit_group(1, count=2)
    nodes.hosts["n3"].failing.add("leak")
    assert "cannot use the token ***" in cluster.fail(rollback=True)
    assert (cluster.members(), list(nodes.nodes), sorted(nodes.did("reset"))) == (
        active("n1"),
        ["n1"],
        ["reset n2", "reset n3"],
    )

    nodes.hosts["n3"].failing = {"join"}
    cluster.fail()
    nodes.hosts["n3"].failing = {"drain"}
    cluster.succeed()
    cluster.edit_group(1, count=1)
    assert "drain has failed on n3" in cluster.fail(nodes_to_remove=["n3"])
    assert (cluster.members()["n3"], nodes.did("reset")) == ("leaving", [])
    nodes.hosts["n3"].failing.clear()
    cluster.succeed()
    assert cluster.members() == active("n1", "n2")


def test_changes_that_a_running_cluster_cannot_take_are_refused(start_kubeadm):
    cluster, nodes = start_kubeadm(3, *groups(1, 1))
    cluster.succeed()
    before = cluster.get()
    assert "n1 is the cluster's endpoint" in cluster.fail(nodes_to_remove=["n1"])
    cluster.edit("Cluster", "c", lambda spec: spec.update(ENDPOINT))
    assert "stays 127.78.1.1:6443" in cluster.fail()
    cluster.edit("Cluster", "c", lambda spec: spec.pop("endpoint"))
    cluster.edit_template(pod_cidr="10.200.0.0/16")
    assert "pod_cidr cannot change" in cluster.fail()
    assert cluster.get() == before

    cluster.edit_template(pod_cidr="10.244.0.0/16", addons=[CNI, {"name": "odd", "manifest": "a: b"}])
    assert "addon odd: error: error validating" in cluster.fail()
    cluster.site.succeed("destroy_nodes", "n1", force=True)
    assert "no control plane is left" in cluster.fail()
    cluster.succeed("destroy_cluster")
    assert nodes.did("reset") == ["reset n2"]


def test_a_kubeconfig_is_short_lived_and_has_a_rule_of_its_own(start_kubeadm, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text('"physical_provisioner:read_cluster": "role:reader"')
    cluster, _ = start_kubeadm(1, *groups(1, 0), config=f"[oslo_policy]\npolicy_file = {policy}\n")
    site = cluster.site
    cluster.succeed()
    issued = site.request("POST", "/clusters/c/kubeconfig", params={"minutes": 5})
    assert yaml.safe_load(issued.json()["kubeconfig"])["clusters"][0]["cluster"]["server"] == "https://127.78.1.1:6443"
    assert issued.headers["Cache-Control"] == "no-store"
    assert site.request("POST", "/clusters/c/kubeconfig", params={"minutes": 1441}).status_code == 400
    reader = {"X-Auth-Token": site.request("POST", "/tokens", json={"name": "r", "roles": ["reader"]}).json()["token"]}
    assert site.request("GET", "/clusters/c", reader).status_code == 200
    assert site.request("POST", "/clusters/c/kubeconfig", reader).status_code == 403


def test_a_job_outlives_a_killed_service_and_not_a_cancel(start_kubeadm):
    cluster, nodes = start_kubeadm(2, *groups(1, 1), start=False, config="[DEFAULT]\nlease_seconds = 2\n")
    site = cluster.site
    process = site.spawn()
    for host in nodes.hosts.values():
        host.held.add("run_kubeadm")
    task = cluster.post("deploy_cluster")
    eventually(lambda: "init n1" in nodes.acts, "kubeadm init")
    process.kill()
    process.wait()
    nodes.hosts["n1"].held.clear()
    site.spawn()
    eventually(lambda: "join n2" in nodes.acts, "kubeadm join")
    site.request("POST", f"/tasks/{task}/cancel")
    site.wait(task)
    assert nodes.did("init", "join", "stop") == ["init n1", "join n2", "stop n2"]
    assert cluster.members() == {"n1": "active", "n2": "joining"}
