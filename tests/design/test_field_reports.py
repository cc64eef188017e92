"""Failures that operators reported against other provisioners, from the design's text to what a node would get."""

import pytest
import yaml

from drydock.design.compile import snapshot
from drydock.design.layout.disks import lay_out_disks
from drydock.design.layout.networks import lay_out_network
from drydock.objects.errors import DrydockError
from drydock.objects.sizes import MIB, Size
from tests.support.hardware import GB, disk, inventory, nic
from tests.support.site_documents import compiled, design_with, said, site_text

PARTITIONS = "HostProfile/worker storage physical_devices bootdisk partitions"
MACHINE = inventory([disk(size=100 * GB, bus_addresses=["scsi@0:2.0.0"])], [nic(f"eno{n}", n) for n in (1, 2, 3)])


def partitions(changes):
    return lay_out_disks(design_with(changes).site.nodes["n1"], MACHINE).disks[0].partitions


def netplan(changes=None):
    design = design_with(changes)
    assert said(design) == []
    return lay_out_network(design.site, design.site.nodes["n1"], MACHINE)["network"]


def test_the_rest_of_the_disk_fits_after_the_partition_table():
    last = partitions({f"{PARTITIONS} 2": {"name": "var", "size": ">1g"}})[-1]
    assert MIB <= 100 * GB - (last.start + last.size) < 2 * MIB


def test_decimal_and_binary_units_differ():
    assert [Size.parse(text).amount for text in ("1GB", "1GiB", "1g", "1Mi", "1t")] == [GB, 2**30, GB, MIB, 10**12]


def test_an_oversized_layout_is_refused_before_any_write():
    with pytest.raises(DrydockError, match="does not fit"):
        partitions({f"{PARTITIONS} 0 size": "99g"})


def test_a_jumbo_vlan_sets_the_mtu_of_members_bond_and_vlan():
    plan = netplan()
    devices = [plan["ethernets"]["eno2"], plan["ethernets"]["eno3"], plan["bonds"]["bond0"], plan["vlans"]["bond0.100"]]
    assert [device["mtu"] for device in devices] == [9000] * 4


def test_a_vlan_above_its_links_mtu_fails_validation():
    (finding,) = design_with({"NetworkLink/trunk mtu": 1500}).errors
    assert "Network oam: mtu: 9000 is above the MTU of its link trunk, 1500" in finding.message


@pytest.mark.parametrize("mode", ["802.3ad", "balance-rr", "active-backup"])
def test_a_bond_of_one_member_has_the_kernels_mode_and_its_timers(mode):
    bonding = {"mode": mode, "mon_rate": 50, "up_delay": 150, "down_delay": 250}
    plan = netplan({"NetworkLink/trunk bonding": bonding, "HostProfile/worker interfaces bond0 slaves": ["eno2"]})
    expected = {"mode": mode, "mii-monitor-interval": 50, "up-delay": 150, "down-delay": 250}
    assert plan["bonds"]["bond0"]["interfaces"] == ["eno2"]
    assert plan["bonds"]["bond0"]["parameters"].items() >= expected.items()


def test_an_unknown_network_is_an_error_that_names_node_and_interface():
    (finding,) = design_with({"HostProfile/worker interfaces bond0 networks 1": "storage"}).errors
    assert "(used by n1, n2): interfaces.bond0.networks.storage: there is no Network 'storage'" in finding.message


def test_each_rendering_holds_exactly_the_declared_addresses():
    site = design_with().site
    for _ in range(2):
        plan = lay_out_network(site, site.nodes["n1"], MACHINE)["network"]
        devices = [device for kind in ("ethernets", "bonds", "vlans") for device in plan[kind].values()]
        assert [a for device in devices for a in device.get("addresses", ())] == ["192.0.2.11/24", "198.51.100.11/24"]


def test_an_unquoted_mac_of_digits_stays_a_mac_also_for_a_yaml_1_1_reader():
    design = compiled(site_text().replace("52:54:00:aa:00:02", "52:54:00:12:34:56"))
    written = list(yaml.safe_load_all(snapshot.as_yaml(design.documents)))
    assert design.site.nodes["n2"].boot_mac == written[-1]["data"]["metadata"]["boot_mac"] == "52:54:00:12:34:56"


def test_an_unquoted_version_keeps_its_zero():
    assert compiled(site_text().replace("bookworm", "22.10")).site.nodes["n1"].image == "22.10"


@pytest.mark.parametrize("word", ["on", "off", "no"])
def test_on_and_off_stay_text_while_real_booleans_are_booleans(word):
    text = site_text(
        {"BaremetalNode/n1 metadata protected": True, "HostProfile/worker platform kernel_params iommu": "WORD"}
    )
    design = compiled(text.replace("role: worker", f"role: {word}").replace("WORD", word))
    for site in (
        design.site,
        snapshot.thaw(snapshot.freeze(design.documents)),
        compiled(snapshot.as_yaml(design.documents)).site,
    ):
        node = site.nodes["n1"]
        assert (node.labels, node.kernel_arguments) == ({"role": word}, ["quiet", f"iommu={word}"])
        assert node.protected is True
