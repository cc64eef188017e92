import base64
import json

import pytest

from drydock.sim.faults import Fault
from tests.support.clusters import Cluster, active, design_with_cluster, document
from tests.support.site import by_name, errors_of, eventually, messages_of, named

pytestmark = pytest.mark.slow

OSD = {"name": "osd", "roles": ["osd"], "count": 2}
OUTFITTED = OSD | {"data_disks": {"count": 2, "min_size": "2t"}, "open_ports": ["6800-7300"]}


@pytest.fixture
def open_cluster(open_site):
    return lambda nodes=4, group=OSD, **options: Cluster(open_site(design_with_cluster(nodes, group), **options))


def installs(site):
    return {name: machine.installs for name, machine in site.machines.items() if machine.installs}


def file_of(machine, path):
    files = {file["path"]: base64.b64decode(file["base64"]).decode() for file in machine.orders[-1]["files"]}
    return files.get(path)


def test_a_cluster_is_created_grown_shrunk_and_destroyed(open_cluster):
    cluster = open_cluster()
    site = cluster.site
    assert cluster.succeed()["result"]["successes"] == ["n1", "n2"]
    assert (cluster.status, cluster.members("rack")) == ("CREATE_COMPLETE", {"n1": "rack1", "n2": "rack2"})
    assert [machine.boots for machine in site.machines.values()] == [2, 2, 0, 0], "one start inspects and installs"

    cluster.edit_group(count=3)
    cluster.succeed(rollback=True)
    assert (cluster.status, cluster.members()) == ("UPDATE_COMPLETE", active("n1", "n2", "n3"))
    cluster.succeed("verify_cluster")
    assert cluster.get()["health"] == "HEALTHY"

    before = site.counters()
    cluster.succeed()
    cluster.edit_group(count=2)
    assert "would have to leave: n3" in cluster.fail()
    assert "names n4, n9, which the cluster does not have" in cluster.fail(
        nodes_to_remove=["n9", "n4"], allow_shrink=True
    )
    assert (cluster.status, len(cluster.members())) == ("UPDATE_COMPLETE", 3)
    cluster.succeed(allow_shrink=True)
    assert cluster.members() == active("n1", "n2")

    cluster.succeed(nodes_to_remove=["n1"])
    assert cluster.members() == active("n2", "n3")
    site.edit_design(
        lambda documents: documents.remove(next(d for d in documents if d["schema"] == "drydock/Cluster/v1"))
    )
    cluster.succeed("destroy_cluster")
    assert "Cluster c is already gone." in messages_of(cluster.succeed("destroy_cluster"))
    assert (cluster.status, cluster.members(), site.counters()) == ("DELETE_COMPLETE", {}, before)
    assert "the design has no Cluster cc" in Cluster(site, "cc").fail("destroy_cluster")
    statuses = [event["message"].split()[-1] for event in site.get("/events") if event["context_type"] == "cluster"]
    operations = ["CREATE", *["UPDATE"] * 4, "DELETE"]
    assert statuses == [f"{one}_{stage}" for one in operations for stage in ("IN_PROGRESS", "COMPLETE")]


def test_members_get_their_disks_their_firewall_and_their_peers(open_site):
    documents = design_with_cluster(3, OUTFITTED, {"name": "mon", "count": 1})
    asset = {"type": "file", "path": "/etc/peers", "data": "{{ cluster | tojson }} {{ cluster.groups.mon[0].ip }}"}
    documents.append(document("BootAction", "peers", {"assets": [asset | {"data_pipeline": ["template"]}]}))
    cluster = Cluster(open_site(documents))
    cluster.succeed()

    osd, monitor = cluster.site.machines["n1"], cluster.site.machines["n3"]
    variables, _, monitor_address = file_of(osd, "/etc/peers").rpartition(" ")
    seen = json.loads(variables)
    assert (seen["name"], seen["group"], seen["ip"], monitor_address) == ("c", "osd", "10.2.1.1", "10.2.1.3")
    assert [(peer["name"], peer["group"]) for peer in seen["peers"]] == [("n2", "osd"), ("n3", "mon")]
    assert seen["data_disks"] == ["/volumes/disk1", "/volumes/disk2"]
    assert set(seen["data_disks"]) < {filesystem["mountpoint"] for filesystem in osd.orders[-1]["filesystems"]}
    assert "tcp dport 6800-7300 accept" in file_of(osd, "/etc/drydock/firewall.nft")
    assert (len(osd.orders[-1]["disks"]), len(monitor.orders[-1]["disks"])) == (4, 2)
    assert file_of(monitor, "/etc/drydock/firewall.nft") is None

    cluster.succeed("destroy_cluster")
    cluster.succeed()
    assert (cluster.status, installs(cluster.site)) == ("CREATE_COMPLETE", {"n1": 1, "n2": 1, "n3": 1})


def test_a_running_node_is_installed_anew_only_with_approval(open_cluster):
    cluster = open_cluster(2, OUTFITTED)
    site = cluster.site
    site.deploy("n1")
    site.machines["n2"].load_foreign_system()
    assert "n1 was installed with other data disks" in cluster.fail()
    assert (site.get("/clusters"), installs(site)) == ([], {"n1": 1})

    assert "no record of installing" in cluster.fail(approve_wipes=["n1"])
    assert (cluster.members(), site.machines["n2"].power_changes) == ({"n1": "active", "n2": "joining"}, 0)
    cluster.succeed(approve_wipes=["n1", "n2"])
    assert (cluster.status, installs(site)) == ("CREATE_COMPLETE", {"n1": 2, "n2": 1})


def test_a_machine_with_too_few_disks_fails_before_any_write_and_is_passed_over_later(open_cluster):
    cluster = open_cluster(3, OUTFITTED)
    del cluster.site.machines["n1"].disks["sdd"]
    assert "needs 2 data disk(s) of at least 2t, and its spare disks are: sdc" in cluster.fail(rollback=True)
    assert (cluster.members(), installs(cluster.site)) == ({}, {"n2": 1})
    cluster.succeed()
    assert cluster.members() == active("n2", "n3")


def test_a_dry_run_tells_and_changes_nothing(open_cluster):
    cluster = open_cluster()
    said = messages_of(cluster.succeed(dry_run=True))
    assert "n2 joins group osd, in rack rack2. Its disks are overwritten by an install." in said
    assert (cluster.site.get("/clusters"), set(cluster.site.counters().values())) == ([], {(0, 0, 0)})
    cluster.succeed()
    before = cluster.get()
    assert "n1 leaves group osd." in messages_of(cluster.succeed("destroy_cluster", dry_run=True))
    cluster.succeed("verify_cluster", dry_run=True)
    assert "no version to upgrade" in cluster.fail("upgrade_cluster")
    assert "no certificates" in cluster.fail("rotate_cluster_certs")
    assert cluster.get() == before


def test_a_failed_replacement_is_rolled_back_and_can_be_retried(open_cluster):
    cluster = open_cluster()
    site = cluster.site
    cluster.succeed()
    cluster.edit_group(count=3)
    site.machines["n4"].faults.add(Fault.INSTALL_FAILS)
    cluster.fail(rollback=True, nodes_to_remove=["n1"])
    assert (cluster.status, cluster.members()) == ("UPDATE_FAILED", active("n1", "n2"))
    assert cluster.get()["status_reason"].startswith("n4: deploy_node failed: simulated fault")
    assert cluster.failed["result"]["successes"] == []

    site.machines["n4"].faults.clear()
    retried = site.wait(site.request("POST", f"/tasks/{cluster.failed['task_id']}/retry").json()["task_id"])
    assert (errors_of(retried), cluster.members()) == ([], active("n2", "n3", "n4"))
    assert (cluster.get()["status_reason"], installs(site)["n3"]) == (None, 1)


def test_a_member_is_erased_or_reinstalled_only_by_force(open_cluster):
    cluster = open_cluster(2, OUTFITTED)
    site = cluster.site
    cluster.succeed()
    before = site.counters()
    for action in ("destroy_nodes", "redeploy_nodes"):
        assert "belongs to cluster c" in errors_of(site.run(action, "n1"))[0]
    cluster.edit("HostProfile", "base", lambda spec: spec["platform"]["kernel_params"].update(quiet=True))
    plan = site.request("POST", "/plans", json={"design_ref": site.design_ref, "node_filter": by_name("n1")}).json()
    assert "it is a member of cluster c" in plan["changes"][0]["reasons"][0]
    assert site.get(f"/plans/{plan['plan_id']}", outlook=True)["outlook"]["members"] == {"n1": "c"}
    assert "belongs to cluster c" in errors_of(site.run("apply_plan", plan_id=plan["plan_id"], approve_wipes=["n1"]))[0]
    assert (site.counters(), cluster.members()) == (before, active("n1", "n2"))

    site.succeed("destroy_nodes", "n1", force=True)
    site.succeed("redeploy_nodes", "n2", force=True)
    assert file_of(site.machines["n2"], "/etc/drydock/firewall.nft")
    assert "n1: the member is lost" in cluster.fail("verify_cluster")
    assert (cluster.status, cluster.get()["health"]) == ("CREATE_COMPLETE", "UNHEALTHY")
    assert cluster.get()["verification"]["faults"] == dict.fromkeys(("n1", "n2"), "the member is lost")
    cluster.succeed()
    assert cluster.get()["verification"] is None
    assert (cluster.members(), installs(site)) == (active("n1", "n2"), {"n1": 2, "n2": 2})


def test_two_clusters_never_share_a_node(open_site):
    documents = design_with_cluster(3, OSD)
    documents.append(document("Cluster", "d", named(documents, "Cluster", "c")))
    site = open_site(documents, start=False)
    site.start(roles=["api"])
    posted = [Cluster(site, name).post("deploy_cluster") for name in "cd"]
    site.stop()
    site.start()
    assert [site.wait(task)["result"]["status"] for task in posted] == ["success", "failure"]
    assert "n1 belongs to cluster c" in errors_of(site.task(posted[1]))[0]
    assert [cluster["name"] for cluster in site.get("/clusters")] == ["c"]


def test_a_cluster_is_busy_from_the_moment_a_task_is_accepted_until_it_is_cancelled(open_cluster):
    cluster = open_cluster(2, start=False, install_seconds=60)
    site = cluster.site
    site.start(roles=["api"])
    first = cluster.post("deploy_cluster")
    assert cluster.status == "CREATE_IN_PROGRESS"
    second = site.request(
        "POST", "/tasks", json={"action": "destroy_cluster", "design_ref": site.design_ref, "cluster": "c"}
    )
    assert (second.status_code, first in second.json()["message"]) == (409, True)

    site.stop()
    site.start()
    eventually(lambda: installs(site), "an install")
    site.request("POST", f"/tasks/{first}/cancel")
    assert site.wait(first)["status"] == "terminated"
    assert (cluster.status, cluster.get()["status_reason"]) == ("CREATE_FAILED", "cancelled by admin")
    cluster.succeed("destroy_cluster")


def test_a_protected_node_is_neither_installed_nor_removed(open_cluster):
    cluster = open_cluster(3)
    cluster.edit("BaremetalNode", "n1", lambda spec: spec["metadata"].update(protected=True))
    cluster.succeed()
    assert cluster.members() == active("n2", "n3")
    cluster.edit("BaremetalNode", "n2", lambda spec: spec["metadata"].update(protected=True))
    assert "n2 would leave, and is protected" in cluster.fail("destroy_cluster")


def test_requests_that_would_not_do_what_they_say_are_refused(open_cluster):
    site = open_cluster(2).site
    for body, why in [
        ({"action": "deploy_cluster"}, "Missing input required value: cluster"),
        ({"action": "deploy_cluster", "cluster": "C\n"}, "cluster"),
        ({"action": "deploy_cluster", "cluster": "c", "dry_run": "yes"}, "dry_run"),
        ({"action": "destroy_cluster", "cluster": "c", "node_filter": by_name("n1")}, "takes no node_filter"),
        ({"action": "destroy_cluster", "cluster": "c", "nodes_to_remove": ["n1"]}, "takes no nodes_to_remove"),
        ({"action": "upgrade_cluster", "cluster": "c", "max_batch_size": 0}, "max_batch_size"),
        ({"action": "destroy_nodes", "all_nodes": True, "dry_run": True}, "has no dry_run"),
    ]:
        response = site.request("POST", "/tasks", json={"design_ref": site.design_ref, **body})
        assert (response.status_code, why in response.json()["message"]) == (400, True), body
    assert site.request("GET", "/clusters/c").status_code == 404
