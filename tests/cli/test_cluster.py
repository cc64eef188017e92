import yaml

from tests.support.clusters import design_with_cluster


def test_a_cluster_is_worked_from_the_command_line(open_site, command_for, monkeypatch):
    site = open_site(design_with_cluster(2, {"name": "all", "roles": ["osd"], "count": 1}, endpoint="ceph.test:80"))
    drydock, design = command_for(site), site.rack.design_path
    assert "n1 joins group all, in rack rack1." in drydock("cluster", "deploy", "c", design, "--dry-run").stderr
    assert drydock.json("cluster", "list") == []
    assert drydock.json("cluster", "deploy", "c", design, "--json")["result"]["successes"] == ["n1"]
    drydock("cluster", "deploy", "c", design, "--remove", "n7", status=1)
    assert "is HEALTHY" in drydock("cluster", "verify", "c", design).stderr

    spec = yaml.safe_load(drydock("cluster", "export", "c").stdout)
    assert (spec["engine"], spec["endpoint"], spec["node_groups"][0]["spread"]) == (
        "generic",
        "ceph.test:80",
        "preferred",
    )
    assert spec["node_groups"][0]["members"] == [
        {"node": "n1", "rack": "rack1", "address": "10.2.1.1", "state": "active"}
    ]
    inventory = yaml.safe_load(drydock("cluster", "export", "c", "-f", "ansible").stdout)["all"]
    assert list(inventory["children"]) == ["all_", "rack_rack1", "role_osd"]
    assert (
        "roles that KubeMarine knows"
        in drydock("cluster", "export", "c", "-f", "kubemarine", "--ssh-key", "k", status=1).stderr
    )
    assert drydock("cluster", "snapshots", "c").stdout.strip() == "[]"
    assert "has no kubeconfig" in drydock("cluster", "kubeconfig", "c", status=1).stderr

    monkeypatch.setattr("drydock.cli.cluster.is_terminal", lambda: True)
    assert "CREATE_COMPLETE" in drydock("cluster", "list").stdout
    assert "10.2.1.1" in drydock("cluster", "show", "c").stdout
    drydock("cluster", "destroy", "c", design)
    assert "has no members" in drydock("cluster", "export", "c", status=1).stderr
