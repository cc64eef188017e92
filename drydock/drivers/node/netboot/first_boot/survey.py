"""Holds what a first boot says of its network devices and mounts against the design."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

_BOND_SETTINGS = {
    "mode": ("mode", "the mode"),
    "mii-monitor-interval": ("miimon", "a link check interval of"),
    "lacp-rate": ("lacp_rate", "the LACP rate"),
    "transmit-hash-policy": ("xmit_hash_policy", "the hash policy"),
}
_NO_PARTNER = "00:00:00:00:00:00"
_LONGEST_VALUE = 200


class Survey:
    """The output of `drydock.agent.seed.report.SURVEY`."""

    def __init__(self, text: str) -> None:
        self.mountpoints: set[str] = set()
        self._devices: dict[str, dict[str, str]] = defaultdict(dict)
        for line in text.splitlines():
            if line.startswith("/"):
                # findmnt writes each byte of an unusual character as \xNN.
                raw = re.sub(rb"\\x([0-9a-f]{2})", lambda found: bytes.fromhex(found[1].decode()), line.encode())
                self.mountpoints.add(raw.decode(errors="replace"))
            elif found := re.fullmatch(r"([!-.0-~]{1,15})/([\w/]+):([ -~]*)", line):
                self._devices[found[1]][found[2]] = found[3][:_LONGEST_VALUE]

    def network_faults(self, netplan: Mapping[str, Any]) -> Iterator[str]:
        network = netplan["network"]
        nics = {name: self._nic_with(one["match"]["macaddress"]) for name, one in network.get("ethernets", {}).items()}
        for section, kind in (("ethernets", "NIC"), ("bonds", "bond"), ("vlans", "VLAN"), ("bridges", "bridge")):
            for name, designed in network.get(section, {}).items():
                if not (found := self._devices.get(nics.get(name, name) or "")):
                    yield f"the {kind} {name} is missing"
                    continue
                if found.get("mtu") != str(designed["mtu"]):
                    yield f"{name} has MTU {found.get('mtu')}, not {designed['mtu']}"
                if kind == "bond":
                    yield from self._bond_faults(name, designed, nics)

    def _nic_with(self, mac: str) -> str | None:
        """An image names NICs by its own rules. A bond, VLAN or bridge may have the same address, but no device."""
        for name, found in self._devices.items():
            if "device/uevent" in found and found.get("bonding_slave/perm_hwaddr", found.get("address")) == mac:
                return name
        return None

    def _bond_faults(self, name: str, designed: Mapping[str, Any], nics: Mapping[str, str | None]) -> Iterator[str]:
        found = self._devices[name]
        for key, (file, words) in _BOND_SETTINGS.items():
            # The kernel adds a number to each name.
            wanted, actual = designed["parameters"].get(key), found.get(f"bonding/{file}", "none").partition(" ")[0]
            if wanted is not None and actual != str(wanted):
                yield f"{name} has {words} {actual}, not {wanted}"
        for member in designed["interfaces"]:
            if (nic := nics[member]) and nic not in found.get("bonding/slaves", "").split():
                yield f"{name} lacks its member {member}"
            elif nic and self._devices[nic].get("operstate") == "down":
                yield f"{name}'s member {member} has no link"
        if found.get("bonding/ad_partner_mac") == _NO_PARTNER:
            yield f"no switch has answered {name}'s LACP yet"
