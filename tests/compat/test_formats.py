"""Stored designs read as they were written, and stored digests still match, however the models change."""

import json
from dataclasses import replace

import pytest
from pydantic import Field, model_validator

from drydock.actions.plans.planner import digest_of
from drydock.design.clusters import firewall
from drydock.design.clusters.member_config import config_digest
from drydock.design.compile import snapshot
from drydock.design.compile.compiler import compile_design
from drydock.design.compile.restoring import defaults_of
from drydock.design.read.references import DesignFile
from drydock.objects.cluster_documents import Cluster, ClusterTemplate, NodeGroup
from drydock.objects.clusters import ClusterRecord
from drydock.objects.codec import UnreadableError
from drydock.objects.documents import STORED_KINDS, Region
from drydock.objects.machines import NodeRecord
from drydock.objects.networks import NetworkLink
from drydock.store import formats
from drydock.store.cipher import Cipher
from tests.compat.stage import RELEASE

DESIGN = compile_design([DesignFile("design.yaml", (RELEASE / "design.yaml").read_bytes())])
CIPHER = Cipher((RELEASE / "throwaway.key").read_bytes().strip())


def stored(table):
    lines = map(json.loads, (RELEASE / "database.jsonl").read_text().splitlines())
    return [row for name, row in lines if name == table]


def first_snapshot():
    digest = next(row["design_digest"] for row in stored("drydock_nodes") if row["name"] == "deployed")
    return CIPHER.open(next(row["content"] for row in stored("drydock_designs") if row["digest"] == digest).encode())


def later_link(**fields):
    """Return NetworkLink as a later release might have it: it refuses every link, and has other defaults."""

    def refuse(self):
        raise ValueError("is no longer allowed")

    namespace = {"__annotations__": dict.fromkeys(fields, int), "refuse": model_validator(mode="after")(refuse)}
    return type("NetworkLink", (NetworkLink,), namespace | fields | {"__module__": __name__})


def test_a_baseline_of_the_release_is_the_site_that_its_design_compiles_to():
    assert snapshot.thaw(first_snapshot()) == DESIGN.site


@pytest.mark.parametrize("written", [first_snapshot, lambda: snapshot.freeze(DESIGN.documents)])
def test_a_stricter_model_and_a_changed_default_do_not_alter_a_baseline(monkeypatch, written):
    content = written()
    monkeypatch.setitem(STORED_KINDS, "NetworkLink", later_link(mtu=Field(default=9216, ge=9216), lanes=4))
    links = snapshot.thaw(content).links.values()
    assert {link.mtu for link in links} == {1500, 9000}
    assert {link.lanes for link in links} == {4}


def test_the_defaults_that_inheritance_starts_from_have_not_changed():
    """Inheritance merges over blank models, which have the present defaults and not a snapshot's."""
    first, present = snapshot._first_defaults(), defaults_of(STORED_KINDS.values())
    assert first.keys() <= present.keys(), "a model that is renamed needs an upgrade that renames its stored defaults"
    for model in ("Interface", "PhysicalDevice", "RaidArray", "VolumeGroup", "Platform", "HostMetadata"):
        assert first[model].items() <= present[model].items()


def test_any_extra_key_of_an_open_model_survives():
    region = Region.model_validate({"repositories": {"cls": {"url": "http://mirror", "_fields_set": 1}}})
    (document,) = [one for one in DESIGN.documents if one.id.kind == "Region"]
    assert snapshot.thaw(snapshot.freeze([replace(document, spec=region)])).region == region


def test_a_snapshot_with_a_field_of_a_later_release_is_refused():
    later = json.loads(snapshot.freeze(DESIGN.documents))
    next(one for one in later["items"] if "/NetworkLink/" in one["schema"])["data"]["lanes"] = 4
    with pytest.raises(UnreadableError, match=r"NetworkLink\.lanes is unknown"):
        snapshot.thaw(json.dumps(later).encode())


def test_a_cluster_whose_documents_would_now_be_refused_is_still_read():
    record = json.loads(CIPHER.open(stored("drydock_clusters")[0]["sealed_record"].encode()))
    record["spec"]["node_groups"][0]["name"] = "Not A Name"
    assert formats.CLUSTER.read(record).spec.node_groups[0].name == "Not A Name"


# The digests below were computed by the release.
@pytest.mark.parametrize(
    ("engine", "subnet", "group", "digest"),
    [
        ("generic", "10.0.0.0/24", {}, None),
        (
            "generic",
            "10.0.0.0/24",
            {"open_ports": []},
            "55b0010d5c6d0b23e743fed9ff0c19a63d42c46464a9194e2e0e50fde60d1bfe",
        ),
        (
            "generic",
            "10.0.0.0/24",
            {"data_disks": {"count": 1, "mount_prefix": "/données/d"}},
            "d664aa43e10fc8ee9d463a319de9d601c643c1fb2b479105c7a1fe7bdd14923c",
        ),
        (
            "kubeadm",
            "fd00::1/64",
            {
                "roles": ["control-plane"],
                "open_ports": ["53/udp", "80-90", "22"],
                "data_disks": {"count": 2, "min_size": "1g"},
            },
            "05b3563c6a88392acf452a07b1734f0cc7b92e2518e633158e2ee1d2c4b17b48",
        ),
    ],
)
def test_the_digest_of_a_members_configuration_is_that_of_the_release(monkeypatch, engine, subnet, group, digest):
    monkeypatch.setattr(firewall, "_ruleset", lambda accepted: "reworded")
    group = NodeGroup(name="all", **group)
    spec, template = Cluster(template="t", network="n", node_groups=(group,)), ClusterTemplate(engine=engine)
    cluster = ClusterRecord(name="c", id="1", spec=spec, template=template, subnet=subnet, task_id="1", updated=0)
    assert config_digest(cluster, group) == digest


def test_the_digest_that_a_plan_holds_of_a_record_is_that_of_the_release():
    disk = {"name": "sda", "size": 10**12, "blank": False, "model": 'Disque é "1"', "bus_addresses": ["pci@0"]}
    labelling = {"over": "abc", "labels": {"b": "1", "a": "\t"}, "rack": None}
    identity = {"serial": "S1", "macs": ["02:00:00:00:00:01"]}
    record = NodeRecord(
        name="n",
        state="Deployed",
        bmc=None,
        design_digest="abc",
        identity=identity,
        relabelled=labelling,
        owned_disks=[disk],
    )
    assert digest_of(record) == "c51ac631599fc48c68d2641233475fea873b17af2663332d7cabae00adaaadf0"
