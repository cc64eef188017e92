import json
import shutil
import subprocess

import pytest

from drydock.design.layout.networks import lay_out_network
from tests.support.hardware import inventory, site_with


def network(cidr, vlan, gateway=None, subnet=None, **route):
    everywhere = "::/0" if ":" in cidr else "0.0.0.0/0"
    routes = [{"subnet": subnet or everywhere, "gateway": gateway, **route}] if gateway else []
    return {"cidr": cidr, "vlan": vlan, "routes": routes}


FOUR = network("192.0.2.0/24", "4", "192.0.2.1"), "192.0.2.10"
SIX = network("2001:db8:4::/64", "4", "fe80::1"), "2001:db8:4::10"
OTHER_SIX = network("2001:db8:5::/64", "5", "2001:db8:5::1", metric=50), "2001:db8:5::10"


def netplan(untagged=None, **joined):
    """Lay out one NIC on these networks, each with the node's address. `oam` is the primary network."""
    site, node = site_with(
        links={"link": {"allowed_networks": list(joined), "trunking": {"mode": "802.1q", "default_network": untagged}}},
        networks={name: spec for name, (spec, _) in joined.items()},
        interfaces={"eno1": {"device_link": "link", "networks": list(joined)}},
        addressing=[{"network": name, "address": address} for name, (_, address) in joined.items()],
    )
    return lay_out_network(site, node, inventory())["network"]


def routes(plan):
    return [route for device in plan["vlans"].values() for route in device.get("routes", ())]


def gateways(**joined):
    return {route["via"] for route in routes(netplan(**joined))}


def test_dual_stack_gets_a_default_route_for_each_version():
    assert routes(netplan(oam=FOUR, six=SIX)) == [
        {"to": "0.0.0.0/0", "via": "192.0.2.1"},
        {"to": "::/0", "via": "fe80::1"},
    ]


def test_an_ipv6_primary_network_leaves_ipv4_to_another():
    assert gateways(other=OTHER_SIX, oam=SIX, four=FOUR) == {"fe80::1", "192.0.2.1"}


def test_the_other_version_prefers_the_vlan_of_the_primary_network():
    costly = network("2001:db8:4::/64", "4", "fe80::1", metric=900), SIX[1]
    assert gateways(oam=FOUR, other=OTHER_SIX, six=costly) == {"192.0.2.1", "fe80::1"}


def test_elsewhere_the_lowest_metric_wins():
    costly = network("2001:db8:6::/64", "6", "fe80::6", metric=900), "2001:db8:6::10"
    assert gateways(oam=FOUR, costly=costly, other=OTHER_SIX) == {"192.0.2.1", "2001:db8:5::1"}


def test_dhcp_gives_the_ipv4_route_beside_an_ipv6_primary_network():
    device = netplan(oam=SIX, four=(network("192.0.2.0/24", "4"), "dhcp"))["vlans"]["eno1.4"]
    assert device["dhcp4-overrides"] == {"use-routes": True}


def test_both_halves_of_the_untagged_vlan_are_untagged():
    plan = netplan("oam", oam=FOUR, six=SIX)
    assert plan["ethernets"]["eno1"]["addresses"] == ["192.0.2.10/24", "2001:db8:4::10/64"]
    assert "vlans" not in plan


def test_an_ipv6_network_may_write_its_default_route_as_ipv4_does():
    six = network("2001:db8:4::/64", "4", "2001:db8:4::1", subnet="0.0.0.0/0"), SIX[1]
    assert routes(netplan(oam=six)) == [{"to": "::/0", "via": "2001:db8:4::1"}]


@pytest.mark.parametrize(
    ("cidr", "address", "gateway", "on_link"),
    [
        ("192.0.2.10/31", "192.0.2.10", "192.0.2.11", False),
        ("192.0.2.10/32", "192.0.2.10", "192.0.2.1", True),
        ("192.0.2.0/24", "192.0.2.10", "169.254.0.1", True),
        ("2001:db8::10/128", "2001:db8::10", "2001:db8::1", True),
        ("2001:db8::10/128", "2001:db8::10", "fe80::1", False),
    ],
)
def test_a_gateway_that_no_address_leads_to_is_on_link(cidr, address, gateway, on_link):
    (route,) = routes(netplan(oam=(network(cidr, "4", gateway), address)))
    assert route.get("on-link", False) == on_link


def test_a_route_domain_joins_only_networks_of_one_version():
    domain = {"routedomain": "site"}
    site, _ = site_with(
        networks={
            "oam": {"cidr": "192.0.2.0/24", "routes": [{**domain, "gateway": "192.0.2.1", "metric": 5}], **domain},
            "far": {"cidr": "198.51.100.0/24", **domain},
            "six": {"cidr": "2001:db8::/64", **domain},
        }
    )
    assert [route.subnet for route in site.networks["oam"].routes] == [None, "198.51.100.0/24"]


@pytest.mark.skipif(not shutil.which("netplan"), reason="needs netplan.io")
def test_netplan_accepts_the_routes(tmp_path):
    plan = netplan(
        oam=(network("192.0.2.10/32", "4", "192.0.2.1"), "192.0.2.10"),
        six=SIX,
        leased=(network("198.51.100.0/24", "7", "198.51.100.1", subnet="2001:db8:9::/64"), "dhcp"),
        leased6=(network("2001:db8:7::/64", "7"), "dhcp"),
    )
    path = tmp_path / "etc/netplan/50.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"network": plan}))
    path.chmod(0o600)
    # The generator itself: `netplan generate` would also reload this machine's udev and systemd.
    subprocess.run(
        [shutil.which("generate", path="/usr/libexec/netplan:/lib/netplan"), "--root-dir", tmp_path], check=True
    )
    made = (tmp_path / "run/systemd/network/10-netplan-eno1.4.network").read_text()
    assert "Destination=0.0.0.0/0\nGateway=192.0.2.1\nGatewayOnLink=true" in made
    assert "Destination=::/0\nGateway=fe80::1\n" in made
