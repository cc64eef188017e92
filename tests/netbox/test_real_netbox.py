"""`drydock import` against a real NetBox, with a token that can only read."""

import pynetbox
import pytest

from drydock.intake.netbox.selection import FILTERS
from drydock.objects.hosts import Cable
from tests.support.intake import Desk


@pytest.fixture(scope="module")
def api(netbox):
    """Three servers and a switch in one site, with one cable through a patch panel, and a server in another site."""
    api = pynetbox.api(netbox.url, token=netbox.tokens["writer"])
    api.http_session.trust_env = False
    dcim = api.dcim

    def named(endpoint, *names, **more):
        return {name: endpoint.create(name=name, slug=name, **more).id for name in names}

    sites, roles = named(dcim.sites, "dc1", "dc2"), named(dcim.device_roles, "control", "compute", "switch")
    tags = named(api.extras.tags, "gpu")
    racks = {name: dcim.racks.create(name=name, site=sites["dc1"]).id for name in ("r1", "R2")}
    kind = dcim.device_types.create(manufacturer=named(dcim.manufacturers, "acme")["acme"], model="S1", slug="s1").id

    def device(name, role, rack=None, site="dc1", **more):
        place = {"rack": racks[rack], "face": "front"} if rack else {}
        return dcim.devices.create(name=name, role=roles[role], site=sites[site], device_type=kind, **place, **more)

    def port(owner, name, mac=None, address=None, **more):
        made = dcim.interfaces.create(device=owner.id, name=name, type="1000base-t", **more)
        assigned = {"assigned_object_type": "dcim.interface", "assigned_object_id": made.id}
        if mac:
            dcim.mac_addresses.create(mac_address=mac, **assigned)
        return api.ipam.ip_addresses.create(address=address, **assigned) if address else made

    def cable(*ends):
        one, other = ([{"object_type": f"dcim.{what}", "object_id": end.id}] for what, end in ends)
        dcim.cables.create(a_terminations=one, b_terminations=other)

    switch, panel = device("sw1", "switch", "r1"), device("panel", "switch", "r1")
    rear = dcim.rear_ports.create(device=panel.id, name="rear", type="8p8c", positions=1)
    mapping = [{"position": 1, "rear_port": rear.id, "rear_port_position": 1}]
    front = dcim.front_ports.create(device=panel.id, name="front", type="8p8c", rear_ports=mapping)
    cable(("rearport", rear), ("interface", port(switch, "Ethernet1")))
    n1 = device("n1", "control", "r1", serial="00E12345", position=10, status="planned")
    bmc = port(n1, "bmc", "00:00:5E:00:53:01", "192.0.2.10/24", mgmt_only=True)
    n1.update({"oob_ip": bmc.id, "primary_ip4": port(n1, "eno2", address="198.51.100.50/24").id})
    cable(("interface", port(n1, "eno1", "00:00:5E:00:53:A1")), ("frontport", front))
    n2 = device("n2", "compute", "r1", serial="CZ02", position=12.5, tags=[tags["gpu"]])
    cable(("interface", port(n2, "eno2")), ("interface", port(switch, "Ethernet2")))
    device("n3", "compute", "R2", serial="CZ03")
    device("far", "compute", site="dc2", serial="CZ04")
    api.ipam.ip_addresses.create(address="198.51.100.3/24", description="Given to something else")
    return api


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def run(api, netbox, desk):
    def run(query, *more, token="v2", **options):
        token = netbox.tokens.get(token, token)
        said = desk.run(f"netbox+{netbox.url}/?{query}", *more, env={"NETBOX_TOKEN": token}, **options)
        assert not token or token not in said
        return said

    return run


@pytest.mark.parametrize("token", ["v1", "v2"])
def test_devices_become_nodes(run, desk, token):
    assert "device 'sw1', device 'panel': left out" in run("site=dc1", token=token)
    n1, n2, n3 = desk.nodes().values()
    assert (n1.host_profile, n1.serial, n1.rack, n1.position) == ("control", "00E12345", "r1", 10)
    assert (n1.bmc.address, n1.bmc.mac, n1.boot_mac) == ("192.0.2.10", "00:00:5e:00:53:01", "00:00:5e:00:53:a1")
    assert n1.cabling == {"eno1": Cable(switch="sw1", port="Ethernet1")}
    assert (n2.host_profile, n2.position, n2.tags, n3.rack) == ("worker", 12.5, ("gpu",), "R2")
    assert desk.addresses("oam") == {"n1": "198.51.100.50", "n2": "198.51.100.9", "n3": "198.51.100.10"}


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("site=dc2", ["far"]),
        ("rack=r2", ["n3"]),
        ("rack=r1&rack=R2&role=compute", ["n2", "n3"]),
        ("status=planned", ["n1"]),
        ("tag=gpu", ["n2"]),
    ],
)
def test_filters_select(run, desk, query, names):
    run(query)
    assert list(desk.nodes()) == names


@pytest.mark.parametrize("name", FILTERS)
def test_netbox_ignores_none_of_the_filters_that_are_allowed(run, name):
    said = run(f"{name}=999999", status=1)
    assert any(refusal in said for refusal in ("HTTP 400", "has no server that fits", "has no rack"))


@pytest.mark.parametrize(
    ("token", "words"), [("", "were not provided"), ("nbt_abc.defghi", "Invalid"), ("blind", "do not have permission")]
)
def test_a_refusal_is_quoted(run, token, words):
    assert words in run("site=dc1", token=token, status=1)


def test_check_tells_when_netbox_has_changed(run, api):
    run("site=dc1")
    run("site=dc1", "--check")
    run("rack=r2", "--check", output=False)
    port = api.dcim.interfaces.get(device="sw1", name="Ethernet2")
    port.update({"name": "Ethernet7"})
    try:
        assert "the cable of 'eno2' is 'sw1 port Ethernet7'" in run("site=dc1", "--check", status=3)
    finally:
        port.update({"name": "Ethernet2"})
