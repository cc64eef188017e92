import pytest

from drydock.design.compile.snapshot import as_yaml, freeze, thaw
from drydock.sim.rewriting import bmc_addresses, rewrite
from tests.support.cluster_documents import CLUSTER, TEMPLATE, WITH_A_CLUSTER, WORKERS
from tests.support.site_documents import compiled, design_with, said

EVERY_FIELD = WITH_A_CLUSTER | {
    f"{TEMPLATE} packages": {"debian": {"repository": "", "kubeadm": "kubeadm={version}-*", "runtime": ""}},
    f"{TEMPLATE} extra_args": {"scheduler": {"leader-elect": False, "v": 2}},
    f"{CLUSTER} endpoint": "[2001:db8::1]:443",
    f"{WORKERS} data_disks": {"count": 2, "min_size": "1t"},
    f"{CLUSTER} node_groups 0 open_ports": [],
}


def test_cluster_documents_survive_a_snapshot_an_upload_and_the_simulator(tmp_path):
    design = design_with(EVERY_FIELD)
    assert said(design) == []
    assert [group.open_ports for group in design.site.clusters["prod"].node_groups] == [(), ("443", "53/udp")]
    simulated = rewrite(design.documents, bmc_addresses(["n1", "n2"]), lambda _: {"type": "redfish"}, tmp_path, {})
    for site in (thaw(freeze(design.documents)), *(compiled(as_yaml(d)).site for d in (design.documents, simulated))):
        assert (site.clusters, site.cluster_templates) == (design.site.clusters, design.site.cluster_templates)


def test_the_simulator_keeps_an_addon_from_being_fetched(tmp_path):
    design = design_with(WITH_A_CLUSTER | {f"{TEMPLATE} addons 1": {"name": "far", "location": "https://a.test/b"}})
    simulated = rewrite(design.documents, bmc_addresses(["n1", "n2"]), lambda _: {"type": "redfish"}, tmp_path, {})
    assert b"a.test" not in as_yaml(simulated)


@pytest.mark.parametrize(
    ("place", "value", "why"),
    [
        (f"{TEMPLATE} engine", "swarm", "kubeadm"),
        (f"{TEMPLATE} version", "1.33", "a full version"),
        (f"{TEMPLATE} packages", {"centos": {}}, "debian"),
        (f"{TEMPLATE} packages", {"debian": {"kubelet": "--purge"}}, "NAME or NAME=VERSION"),
        (f"{TEMPLATE} packages", {"debian": {"repository": "http://a/\ndeb b"}}, "an HTTP or HTTPS URL"),
        (f"{CLUSTER} endpoint", "https://api:6443", "HOST or HOST:PORT"),
        (f"{WORKERS} count", -1, "count"),
        (f"{WORKERS} taints", ["a=b"], "EFFECT"),
        (f"{WORKERS} open_ports", ["80 accept;"], "a port or a range"),
        (f"{WORKERS} open_ports", ["90-80"], "a port or a range"),
        (f"{WORKERS} open_ports", [65536], "a port or a range"),
        (f"{WORKERS} data_disks", {"count": 1, "min_size": "40%"}, "a plain size"),
        (f"{WORKERS} data_disks", {"count": 1, "mount_prefix": "/a/../b"}, "a plain absolute path"),
    ],
)
def test_a_malformed_value_is_named(place, value, why):
    assert why in design_with(WITH_A_CLUSTER | {place: value}).errors[0].message
