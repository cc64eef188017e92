"""Looks from the ramdisk at the network that the new system will have: are its links up, and its addresses free?"""

import ipaddress
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from drydock.agent.checks import neighbours
from drydock.agent.link import Link
from drydock.agent.orders import DEVICE_KINDS
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.uplink import bring_up, has_link

_LINK_SECONDS = 60
_SCATTER = (5, 11, 22, 45)
_WAY_OUT = "No disk was written. To install regardless, set [netboot] check_network = false"


@dataclass(frozen=True)
class _Interface:
    """A device of the netplan document that gets an address."""

    name: str
    macs: list[str]
    """Those of the NICs under it."""
    vlan: int | None
    addresses: list[neighbours.Address]


def check_network(shell: Shell, netplan: Mapping[str, Any], nics: Sequence[Mapping[str, Any]], link: Link) -> None:
    interfaces = list(_interfaces(netplan["network"]))
    ports = {one.name: [nic["name"] for nic in nics if nic["mac"] in one.macs] for one in interfaces}
    if dark := _await_links(shell, ports, link):
        listed = ", ".join(f"{name} (on {', '.join(ports[name]) or 'a NIC that is gone'})" for name in dark)
        if len(dark) == len(interfaces):
            raise OrderError(f"the new system would have no network: there is no link on {listed}. {_WAY_OUT}")
        link.warnings.append(f"there is no link on {listed}")
    with ExitStack() as stack:
        asked = []
        for interface in interfaces:
            for port in filter(has_link, ports[interface.name] if interface.addresses else ()):
                if device := _on_vlan(shell, port, interface.vlan, stack) if interface.vlan else port:
                    asked += [(device, address) for address in interface.addresses]
        # The ramdisk may have the address itself, and a switch may remember that the old system had it.
        own = {nic["mac"] for nic in nics}
        answers = {answer for answer in neighbours.holders(asked) if answer[2] not in own}
        proxied = _from_proxies(answers)
    link.warnings += sorted(
        {f"{address} was not checked, as {mac} answers for any address" for _, address, mac in proxied}
    )
    if taken := sorted({f"{address} is in use by {mac}" for _, address, mac in answers - proxied}):
        raise OrderError(f"another machine has this node's address: {', '.join(taken)}. {_WAY_OUT}")


def _from_proxies(answers: set[neighbours.Answer]) -> set[neighbours.Answer]:
    """Return those of a router or firewall with proxy ARP, which shows by answering for scattered addresses too."""
    controls = {
        (device, address, mac): [(device, type(address)(int(address) ^ bits)) for bits in _SCATTER]
        for device, address, mac in answers
    }
    if not controls:
        return set()
    heard = neighbours.holders({control for group in controls.values() for control in group})
    # One of them may be the network's own address, or be answered by its holder alone.
    return {
        answer
        for answer, group in controls.items()
        if sum((*control, answer[2]) in heard for control in group) >= len(group) - 1
    }


def _interfaces(network: Mapping[str, Any]) -> Iterator[_Interface]:
    devices = {name: one for kind in DEVICE_KINDS for name, one in network.get(kind, {}).items()}

    def macs_under(device: Mapping[str, Any]) -> list[str]:
        if "match" in device:
            return [device["match"]["macaddress"]]
        lower = [device["link"]] if "link" in device else device["interfaces"]
        return [mac for name in lower for mac in macs_under(devices[name])]

    for name, device in devices.items():
        addresses = [ipaddress.ip_interface(entry).ip for entry in device.get("addresses", ())]
        if addresses or device.get("dhcp4") or device.get("dhcp6"):
            port = devices[device["interfaces"][0]] if name in network.get("bridges", {}) else device
            yield _Interface(name, macs_under(device), port.get("id"), addresses)


def _await_links(shell: Shell, ports: Mapping[str, list[str]], link: Link) -> list[str]:
    """Return the interfaces on which no NIC has a link."""
    for port in sorted({port for names in ports.values() for port in names}):
        bring_up(shell, port)
    until = time.monotonic() + _LINK_SECONDS
    while (dark := [name for name in ports if not any(map(has_link, ports[name]))]) and time.monotonic() < until:
        link.pause(1)
    return dark


def _on_vlan(shell: Shell, port: str, vlan: int, stack: ExitStack) -> str | None:
    """Return a device for that VLAN, or None if there can be none. One that is made here goes with `stack`."""
    present = [one for one in json.loads(shell.run("ip", "-json", "-details", "link", "show", "type", "vlan")) if one]
    for device in present:
        if device.get("link") == port and device["linkinfo"]["info_data"]["id"] == vlan:
            return str(device["ifname"])
    name = f"probe{len(present)}"
    try:
        shell.run("ip", "link", "add", "name", name, "link", port, "up", "type", "vlan", "id", str(vlan))
    except OrderError:
        return None
    stack.callback(shell.run, "ip", "link", "delete", "dev", name, check=False)
    return name
