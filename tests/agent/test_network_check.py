"""VLANs, which a host's kernel may lack. tests/services/test_agent_network.py has the rest, on real links."""

import json
from types import SimpleNamespace

import pytest

from drydock.agent.checks import network
from tests.support.recording_shell import RecordingShell

NETPLAN = {
    "ethernets": {"eno1": {"match": {"macaddress": "02:00:00:00:00:01"}}},
    "bonds": {"bond0": {"interfaces": ["eno1"]}},
    "vlans": {"bond0.7": {"id": 7, "link": "bond0", "addresses": ["192.0.2.10/24"]}},
}
BRIDGED = NETPLAN | {
    "vlans": {"bond0.7": {"id": 7, "link": "bond0"}},
    "bridges": {"br0": {"interfaces": ["bond0.7"], "addresses": ["192.0.2.10/24"]}},
}


@pytest.mark.parametrize("netplan", [NETPLAN, BRIDGED], ids=["plain", "bridged"])
@pytest.mark.parametrize(("vlan_of_uplink", "device", "changes"), [(7, "uplink", []), (8, "probe1", ["add", "delete"])])
def test_a_tagged_address_is_probed_on_its_vlan(vlan_of_uplink, device, changes, netplan, monkeypatch):
    uplink = {"ifname": "uplink", "link": "eth0", "linkinfo": {"info_data": {"id": vlan_of_uplink}}}
    shell, asked = RecordingShell(ip=json.dumps([{}, uplink])), []
    monkeypatch.setattr(network, "has_link", lambda name: True)
    monkeypatch.setattr(network.neighbours, "holders", lambda questions: asked.extend(questions) or set())
    nics = [{"name": "eth0", "mac": "02:00:00:00:00:01"}]
    network.check_network(shell, {"network": netplan}, nics, SimpleNamespace(warnings=[]))
    assert [(name, str(address)) for name, address in asked] == [(device, "192.0.2.10")]
    assert [command[2] for command in shell.commands if device in command] == changes
