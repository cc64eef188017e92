import json
import shutil
import subprocess

import pytest

from drydock.design.layout.networks import lay_out_network
from drydock.objects.errors import DrydockError
from tests.support.hardware import inventory, nic, site_with

NETWORKS = {
    "oam": {
        "cidr": "192.0.2.0/24",
        "vlan": "21",
        "mtu": 9000,
        "dns": {"domain": "example.test", "servers": "192.0.2.2, 192.0.2.3"},
        "routes": [{"subnet": "0.0.0.0/0", "gateway": "192.0.2.1", "metric": 100}],
    },
    "pxe": {"cidr": "198.51.100.0/24", "routes": [{"subnet": "0.0.0.0/0", "gateway": "198.51.100.1"}]},
    "six": {
        "cidr": "2001:db8:1::/64",
        "vlan": "6",
        "mtu": 1500,
        "routedomain": "storage",
        "routes": [{"routedomain": "storage", "gateway": "2001:db8:1::1", "metric": 5}],
    },
    "far": {"cidr": "2001:db8:2::/64", "routedomain": "storage"},
    "bare": {"cidr": "203.0.113.0/24", "vlan": "30"},
}
ADDRESSES = {"oam": "192.0.2.10", "pxe": "dhcp", "six": "2001:db8:1::10"}


def netplan(mode="802.3ad", slaves=("eno1", "eno2"), networks=NETWORKS, mtu=9000, nics=None, hardware=None, **more):
    attached = ["oam", "pxe", "six", "bare"]
    site, node = site_with(
        hardware,
        links={"link": {"allowed_networks": attached, "mtu": mtu, "bonding": {"mode": mode, "up_delay": 1000}}},
        networks=networks,
        interfaces={"bond0": {"device_link": "link", "slaves": list(slaves), "networks": attached, **more}},
        addressing=[{"network": network, "address": address} for network, address in ADDRESSES.items()],
    )
    return lay_out_network(site, node, inventory(nics=nics))["network"]


def test_the_mtu_reaches_members_bond_and_vlan():
    plan = netplan()
    devices = plan["ethernets"] | plan["bonds"] | plan["vlans"]
    assert {name for name in devices if devices[name]["mtu"] != 9000} == {"bond0.6"}
    assert len(devices) == 6


def test_addresses_routes_and_dns_go_to_the_device_of_their_network():
    plan = netplan()
    oam, six = plan["vlans"]["bond0.21"], plan["vlans"]["bond0.6"]
    assert oam["addresses"] == ["192.0.2.10/24"]
    assert oam["routes"] == [{"to": "0.0.0.0/0", "via": "192.0.2.1", "metric": 100}]
    assert oam["nameservers"] == {"addresses": ["192.0.2.2", "192.0.2.3"], "search": ["example.test"]}
    assert six["addresses"] == ["2001:db8:1::10/64"]
    assert six["routes"] == [{"to": "2001:db8:2::/64", "via": "2001:db8:1::1", "metric": 5}]
    assert "addresses" not in plan["vlans"]["bond0.30"]


def test_a_dhcp_network_that_is_not_primary_gives_no_default_route():
    bond = netplan()["bonds"]["bond0"]
    assert (bond["dhcp4"], bond["dhcp4-overrides"], bond.get("routes")) == (True, {"use-routes": False}, None)


def test_a_vlan_on_a_long_nic_name_gets_a_name_that_the_kernel_accepts():
    plan = netplan("disabled", ["enp129s0f0np0"], nics=[nic("enp129s0f0np0")])
    assert list(plan["vlans"]) == ["vlan21", "enp129s0f0np0.6", "vlan30"]


def test_a_pattern_alias_takes_the_first_nic_that_it_fits():
    nics = [nic(f"eno{n}", n, bus_addresses=[f"pci@0000:{bus}:00.0"]) for n, bus in enumerate(["01", "44", "43"])]
    hardware = {"device_aliases": {"fast": {"bus_type": "pci", "address": "regexp:0000:4[34]"}}}
    assert list(netplan(slaves=["fast"], nics=nics, hardware=hardware)["ethernets"]) == ["eno2"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"slaves": ["eno9"]}, r"no NIC matches eno9. The machine has: eno1 \(52:54:00:00:00:01\)"),
        (
            {
                "slaves": ["eno1", "same"],
                "nics": [nic(bus_addresses=["pci@0000:01:00.0"])],
                "hardware": {"device_aliases": {"same": {"bus_type": "pci", "address": "0000:01:00.0"}}},
            },
            "the NIC eno1 .* is used twice",
        ),
        ({"mtu": 1500}, "network oam has MTU 9000, above its link's 1500"),
        ({"networks": {name: NETWORKS[name] for name in ADDRESSES}}, "the design has no Network bare"),
        ({"networks": NETWORKS | {"bare": {"cidr": "203.0.113.0/24", "vlan": "x"}}}, "network bare has the VLAN 'x'"),
    ],
)
def test_a_fault_names_node_and_interface(change, cause):
    with pytest.raises(DrydockError, match=f"interface bond0 of n1: {cause}"):
        netplan(**change)


@pytest.mark.skipif(not shutil.which("netplan"), reason="needs netplan.io")
@pytest.mark.parametrize(
    ("mode", "slaves"), [("802.3ad", ["eno1", "eno2"]), ("balance-rr", ["eno1", "eno2"]), ("active-backup", ["eno1"])]
)
def test_netplan_accepts_every_bond_mode(mode, slaves, tmp_path):
    path = tmp_path / "etc/netplan/50.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"network": netplan(mode, slaves)}))
    path.chmod(0o600)
    # The generator itself: `netplan generate` would also reload this machine's udev and systemd.
    generator = shutil.which("generate", path="/usr/libexec/netplan:/lib/netplan")
    subprocess.run([generator, "--root-dir", tmp_path], check=True)
    made = tmp_path / "run/systemd/network"
    assert {f"Mode={mode}", "UpDelaySec=1000ms"} <= set((made / "10-netplan-bond0.netdev").read_text().split())
    assert "Address=2001:db8:1::10/64" in (made / "10-netplan-bond0.6.network").read_text()


BRIDGES = {"br-oam": "oam", "br-pxe": "pxe", "br-bare": "bare"}


def test_a_bridge_takes_over_its_networks_addresses_routes_and_name_servers():
    plain, plan = netplan(), netplan(bridges=BRIDGES)
    mac = plan["bonds"]["bond0"]["macaddress"]
    own = {"macaddress": mac, "mtu": 9000, "accept-ra": False, "parameters": {"stp": False, "forward-delay": 0}}
    moved = {key: plain["vlans"]["bond0.21"][key] for key in ("addresses", "routes", "nameservers")}
    assert plan["bridges"]["br-oam"] == {"interfaces": ["bond0.21"], **own, **moved}
    assert plan["bridges"]["br-bare"] == {"interfaces": ["bond0.30"], **own}
    assert not moved.keys() & plan["vlans"]["bond0.21"].keys()
    assert (plan["bridges"]["br-pxe"]["dhcp4"], "dhcp4" in plan["bonds"]["bond0"]) == (True, False)
    assert plan["vlans"]["bond0.6"] == plain["vlans"]["bond0.6"]


def test_both_halves_of_a_dual_stack_network_go_onto_its_bridge():
    plan = netplan(networks=NETWORKS | {"six": NETWORKS["six"] | {"vlan": "21"}}, bridges={"br0": "oam"})
    assert plan["bridges"]["br0"]["addresses"] == ["192.0.2.10/24", "2001:db8:1::10/64"]


@pytest.mark.parametrize(("name", "cause"), [("eno1", "name of a NIC"), ("bond0.6", "two network devices")])
def test_a_bridge_cannot_take_another_devices_name(name, cause):
    with pytest.raises(DrydockError, match=cause):
        netplan(bridges={name: "oam"})


def test_netplan_makes_the_bridges(tmp_path):
    generator = shutil.which("generate", path="/usr/libexec/netplan:/lib/netplan") or pytest.skip("needs netplan")
    (tmp_path / "etc/netplan").mkdir(parents=True)
    (tmp_path / "etc/netplan/50.yaml").write_text(json.dumps({"network": netplan(bridges=BRIDGES)}))
    subprocess.run([generator, "--root-dir", tmp_path], check=True, capture_output=True)
    made = {path.name.removeprefix("10-netplan-"): path.read_text() for path in tmp_path.glob("run/systemd/network/*")}
    assert "STP=false" in made["br-oam.netdev"]
    assert "Address=192.0.2.10/24" in made["br-oam.network"]
    assert "Bridge=br-oam" in made["bond0.21.network"]
    assert {"Bridge=br-pxe", "VLAN=bond0.21"} <= set(made["bond0.network"].split())
