"""Today's service goes on with a kubeadm cluster that the release built. The nodes are the stand-in's."""

import json
import shutil
from contextlib import ExitStack

import pytest

from tests.compat import rows
from tests.compat.stage import RELEASE, fix_host_keys, staged
from tests.support.clusters import active
from tests.support.kubeadm_stand_in import PKI, StandIn, issuer_of, subjects_in

RECORDED = RELEASE / "kubeadm"


@pytest.fixture
def inherited(tmp_path, new_database):
    """The cluster, which has n1 as its control plane and n2 as its worker, and the stand-in for n1 to n5."""
    facts, url = json.loads((RECORDED / "facts.json").read_text()), new_database()
    rows.load(RECORDED / "database.jsonl", url, facts["stopped_at"])
    design, images = (RECORDED / "design.yaml").read_text(), tmp_path / "images"
    for name, content in facts["images"].items():
        (images / name).parent.mkdir(parents=True, exist_ok=True)
        (images / name).write_text(content)
    with ExitStack() as stack:

        def open_site(documents, start, config):
            site, _ = stack.enter_context(
                staged(tmp_path, design, {}, url, f"[netboot]\nimage_dir = {images}\n{config}")
            )
            site.state_dir.mkdir()
            shutil.copyfile(RECORDED / "throwaway.key", site.state_dir / "encryption.key")
            site.rack.design_path.write_text(design)
            site.design_ref = site.rack.design_path.as_uri()
            site.start()
            return site

        nodes = StandIn(5)
        cluster = nodes.open_cluster(open_site)
        stack.callback(nodes.close)
        fix_host_keys(nodes, cluster.site)
        for name, state in facts["hosts"].items():
            vars(nodes.hosts[name]).update(state, runtime=nodes.hosts[name].offered_runtime)
            cluster.site.machines[name].orders.append({"authorized_keys": facts["logins"][name]})
        nodes.nodes, nodes.manifests = facts["nodes"], facts["manifests"]
        for name, node in nodes.nodes.items():
            node["metadata"]["uid"] = name
        nodes.etcd = {number: nodes.hosts[name] for name, number in facts["etcd"].items()}
        nodes.authority = nodes.hosts["n1"].files[f"{PKI}/ca.crt"]
        yield cluster, nodes


@pytest.mark.slow
def test_a_cluster_of_the_release_is_upgraded_grown_and_rotated(inherited):
    cluster, nodes = inherited
    untouched, (old,) = cluster.site.counters(), subjects_in(nodes.authority)
    assert (cluster.status, cluster.members()) == ("CREATE_COMPLETE", active("n1", "n2"))

    cluster.edit_template(version="1.33.4")
    cluster.succeed("upgrade_cluster")
    assert nodes.did("snapshot", "upgrade") == ["snapshot n1", "upgrade apply n1", "upgrade node n2"]

    cluster.edit_group(0, count=3)
    cluster.edit_group(1, count=2, labels={"level": "b"}, taints=[])
    cluster.succeed()
    assert sorted(nodes.did("init", "join", "reset")) == ["join n3", "join n4", "join n5"]
    assert {node["kubelet"] for node in nodes.nodes.values()} == set(cluster.members("version").values()) == {"1.33.4"}
    labels = nodes.nodes["n2"]["metadata"]["labels"]
    assert (labels.get("tier"), labels["level"], nodes.nodes["n2"]["spec"].get("taints") or []) == (None, "b", [])

    cluster.succeed("rotate_cluster_certs")
    assert sorted(nodes.did("renew")) == sorted(f"renew {host.name}" for host in nodes.etcd.values())
    assert len(nodes.etcd) == 3

    cluster.succeed("rotate_cluster_certs", certificates="authorities")
    (new,) = subjects_in(nodes.hosts["n1"].files[f"{PKI}/ca.crt"])
    assert new != old
    for host in nodes.hosts.values():
        assert (subjects_in(host.files[f"{PKI}/ca.crt"]), issuer_of(host.files["kubelet"])) == ([new], new)
    cluster.succeed("verify_cluster")
    assert [cluster.site.counters()[name] for name in ("n1", "n2")] == [untouched["n1"], untouched["n2"]]
