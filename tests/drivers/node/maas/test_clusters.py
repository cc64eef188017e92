import pytest

from tests.support.clusters import Cluster, active, design_with_cluster

pytestmark = pytest.mark.slow


def test_a_member_gets_its_data_disks_and_firewall_also_through_the_installer_hook(open_maas_site):
    documents = design_with_cluster(1, {"name": "osd", "data_disks": {"count": 1}, "open_ports": [443]})
    site, maas = open_maas_site(documents, config="installer_hook = true")
    maas.has_installer_hook = True
    cluster = Cluster(site)

    cluster.succeed()

    assert cluster.members() == active("n1")
    assert maas.machine("n1").mounts()["/volumes/disk1"]["filesystem"]["fstype"] == "xfs"
    assert b"tcp dport 443 accept" in maas.metal["n1"].files["/etc/drydock/firewall.nft"][1]
