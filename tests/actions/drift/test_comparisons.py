from dataclasses import replace

import pytest

from drydock.actions.drift.comparisons import Drift, Unchecked, of_record
from drydock.objects.hosts import Cable
from drydock.objects.identity import Identity
from drydock.objects.machines import Inventory, Neighbour, Nic, NodeRecord, NodeState
from tests.support.hardware import site_with

SWITCH = Neighbour(chassis="00:1c:73:00:00:01", name="Tor1.example.com", port="Ethernet12")


def cabling_report(cable, first, second=None):
    site, node = site_with()
    nics = [Nic(name=f"eth{n}", mac=f"02:00:00:00:00:0{n}", neighbour=one) for n, one in enumerate([first, second])]
    inventory = Inventory(boot_mode="uefi", cpu_count=1, memory_mib=1, disks=(), nics=nics)
    seen = {"inventory": inventory, "inventory_at": 3600, "inspected_at": 60}
    record = NodeRecord(name=node.name, state=NodeState.DEPLOYED, identity=Identity(), bmc=None, **seen)
    return [
        one for one in of_record(site, replace(node, cabling={"eth0": cable}), record, 7200) if one.kind == "cabling"
    ]


@pytest.mark.parametrize(
    ("switch", "port", "matches"),
    [
        ("tor1", "ethernet12", True),
        ("tor1.example.com", "Ethernet12", True),
        ("00:1C:73:00:00:01", "Ethernet12", True),
        ("tor1.example.org", "Ethernet12", False),
        ("tor", "Ethernet12", False),
        ("tor1", "Ethernet1", False),
    ],
)
def test_a_switch_goes_by_any_of_its_names(switch, port, matches):
    assert (cabling_report(Cable(switch=switch, port=port), SWITCH) == []) is matches


def test_a_silent_port_is_drift_only_where_lldp_is_known_to_work():
    cable = Cable(switch="tor1", port="1")
    assert [type(one) for one in cabling_report(cable, None)] == [Unchecked]
    assert cabling_report(cable, None, SWITCH) == [
        Drift("cabling", "NIC eth0", "tor1 port 1", "no LLDP neighbour", "1970-01-01T00:01:00+00:00")
    ]
