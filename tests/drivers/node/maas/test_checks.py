"""What MAAS would refuse, or get wrong, is found before a machine is released. These run without the service."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from drydock.drivers.node.maas import models
from drydock.drivers.node.maas.client import Client
from drydock.drivers.node.maas.names import unsupported_names
from drydock.drivers.node.maas.node_network import NodeNetwork, unsupported_network
from drydock.drivers.node.maas.node_storage import NodeStorage, unsupported_storage
from drydock.drivers.node.maas.power_settings import power_settings
from drydock.drivers.node.maas.site_networks import SiteNetworks
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Done
from drydock.objects.site import Bmc
from tests.support.hardware import ROOT, inventory, nic, site_with
from tests.support.maas import API_KEY, MaasStandIn
from tests.support.maas.machine import Machine

LONG = "enp175s0f1np1"
HARDWARE = inventory(nics=[nic(LONG)]).model_copy(update={"boot_mac": nic().mac})
NETWORKS = {
    "rack1.oam": {"cidr": "192.0.2.0/24", "vlan": "400", "routes": [{"subnet": "0.0.0.0/0", "gateway": "192.0.2.1"}]},
    "oam+six": {"cidr": "2001:db8::/64", "vlan": "400", "routes": [{"subnet": "::/0", "gateway": "fe80::1"}]},
}


def design(networks=NETWORKS, **link):
    return site_with(
        links={"link": {"allowed_networks": list(networks), "trunking": {"mode": "802.1q"}, **link}},
        networks=networks,
        primary_network="rack1.oam",
        interfaces={"eth": {"device_link": "link", "slaves": [LONG], "networks": list(networks)}},
        addressing=[
            {"network": "rack1.oam", "address": "192.0.2.10"},
            {"network": "oam+six", "address": "2001:db8::a"},
        ],
    )


@pytest.fixture
def maas():
    with MaasStandIn() as maas:
        maas.client = Client(maas.url, API_KEY, 5)
        assert isinstance(SiteNetworks(maas.client, design()[0]).apply(), Done)
        maas.own = Machine(maas.region, HARDWARE, "")
        maas.own.commissioned()
        yield maas


def network_of(maas):
    return NodeNetwork(maas.client, *design(), models.Machine.model_validate(maas.own.view()), HARDWARE)


def test_names_take_a_form_that_maas_accepts_and_then_stay(maas):
    since = len(maas.calls)
    SiteNetworks(maas.client, design()[0]).apply()
    assert {(one["name"], one["vlan"]["name"]) for one in maas.region.subnets.values()} == {
        ("rack1.oam", "rack1_oam"),
        ("oam_six", "rack1_oam"),
    }
    assert maas.writes(since) == []


def test_a_dual_stack_vlan_on_a_long_nic_name(maas):
    network_of(maas).apply()
    network_of(maas).check()  # The machine's own addresses are no obstacle.

    assert [link["ip_address"] for link in maas.own.named("vlan400")["links"]] == ["192.0.2.10", "2001:db8::a"]
    assert [call.params["default_gateway"] for call in maas.calls if "ip_address" in call.params] == ["true", "true"]


@pytest.mark.parametrize("method", ["check", "apply"])
def test_an_old_maas_cannot_shorten_the_name(maas, method):
    maas.region.version = "3.0.2"
    with pytest.raises(DrydockError, match=f"names a VLAN interface {LONG}.400"):
        getattr(network_of(maas), method)()


def test_an_address_that_is_reserved_or_dynamic_is_refused_and_one_that_was_only_seen_is_not(maas):
    maas.region.other_addresses = [{"ip": "2001:db8::a", "alloc_type": 6}]
    network_of(maas).check()
    maas.region.other_addresses = [{"ip": "2001:db8::a", "alloc_type": 4}]
    with pytest.raises(DrydockError, match=r"2001:db8::a on network oam\+six: it is reserved"):
        network_of(maas).check()
    maas.client.post(
        "ipranges/", None, {"type": "dynamic", "subnet": 1, "start_ip": "192.0.2.9", "end_ip": "192.0.2.11"}
    )
    with pytest.raises(DrydockError, match=r"it is in the dynamic range 192\.0\.2\.9 to"):
        network_of(maas).check()


def test_networks_that_maas_has_in_the_wrong_place_are_refused(maas):
    fabric = maas.region.add_fabric()
    fabric["vlans"][0]["vid"] = 400
    first, second = maas.region.subnets.values()
    first["vlan"] = fabric["vlans"][0]
    with pytest.raises(DrydockError, match="move them to one fabric"):
        network_of(maas)
    second["vlan"] = first["vlan"]
    with pytest.raises(DrydockError, match="on an untagged VLAN: run prepare_site"):
        network_of(maas)


@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("rack1.oam", {"subnet": "0.0.0.0/0", "gateway": "198.51.100.1", "on_link": True}),
        ("oam+six", {"subnet": "2001:db8:1::/64", "gateway": "fe80::1"}),
    ],
)
def test_a_gateway_that_maas_cannot_use(name, route):
    (fault,) = unsupported_network(*design(NETWORKS | {name: NETWORKS[name] | {"routes": [route]}}))
    assert f"through {route['gateway']}, which is outside network {name}" in fault


def test_a_hash_that_maas_lacks():
    (fault,) = unsupported_network(*design(bonding={"mode": "802.3ad", "hash": "vlan+srcmac"}))
    assert "the hash vlan+srcmac" in fault


def with_partition(**partition):
    return site_with(storage={"physical_devices": {"sda": {"partitions": [{"name": "extra", **partition}, ROOT]}}})[1]


@pytest.mark.parametrize(
    ("partition", "words"),
    [
        ({"filesystem": {"fstype": "vfat", "fs_uuid": "1A2B-3C4D"}}, "fs_uuid 1A2B-3C4D"),
        ({"part_uuid": "11111111-1111-1111-1111-111111111111"}, "part_uuid 1111"),
    ],
)
def test_only_a_version_4_uuid_can_be_set(partition, words):
    (fault,) = unsupported_storage(with_partition(size="1g", **partition))
    assert words in fault


def test_a_partition_that_is_too_small(maas):
    with pytest.raises(DrydockError, match="partition extra: its least is 4 MiB"):
        NodeStorage(maas.client, with_partition(size="2m"), models.Machine.model_validate(maas.own.view()), HARDWARE)


@pytest.mark.parametrize("change", [{"name": "n1-"}, {"domain": "lab-.test"}, {"tags": ("t" * 257,)}])
def test_a_name_that_maas_refuses(change):
    assert len(list(unsupported_names(replace(site_with()[1], **change)))) == 1


@pytest.mark.parametrize(
    ("by_default", "oob", "address"),
    [
        (True, {}, "192.0.2.9"),
        (True, {"use_ssl": "no", "port": "8000"}, "http://192.0.2.9:8000"),
        (False, {}, "http://192.0.2.9"),
        (False, {"use_ssl": "true"}, "192.0.2.9"),
        (False, {"ca_file": "bmc.pem"}, "192.0.2.9"),
    ],
)
def test_maas_is_given_the_scheme_that_drydock_uses(by_default, oob, address):
    settings = SimpleNamespace(use_node_oob_params=True, redfish_uses_ssl=by_default)
    maas = SimpleNamespace(settings=settings, services=SimpleNamespace(with_credential=lambda bmc: bmc))
    bmc = Bmc("redfish", "192.0.2.9", {"account": "admin", "credential": "secret", **oob})
    assert power_settings(maas, bmc)["power_parameters_power_address"] == address


@pytest.mark.parametrize(("level", "given"), [("operator", "OPERATOR"), ("ADMINISTRATOR", "ADMIN"), (None, None)])
def test_maas_is_given_the_ipmi_accounts_level_by_its_own_name_for_it(level, given):
    services = SimpleNamespace(with_credential=lambda bmc: bmc)
    maas = SimpleNamespace(settings=SimpleNamespace(use_node_oob_params=True), services=services)
    oob = {"account": "admin", "credential": "secret", **({"privilege_level": level} if level else {})}
    assert power_settings(maas, Bmc("ipmi", "192.0.2.9", oob)).get("power_parameters_privilege_level") == given


@pytest.mark.parametrize(
    ("commissioning", "testing", "is_repeated"),
    [("Passed", "Passed", True), ("Aborted", "Aborted", False), ("Passed", "Aborted", False)],
)
def test_a_commissioning_that_somebody_aborted_is_not_repeated(maas, commissioning, testing, is_repeated):
    maas.own.become("New", script_statuses={"commissioning": commissioning, "testing": testing})
    assert models.Machine.model_validate(maas.own.view()).is_new_though_passed is is_repeated
