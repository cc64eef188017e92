"""Each NIC and network is on one interface, and each address has an interface to go on."""

import re
from collections.abc import Iterator
from functools import partial

from drydock.design.compile.rules.rule import Fault, Rule, Scope, node_id
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import FieldPath
from drydock.objects.findings import Level
from drydock.objects.site import Node

_KERNEL_NAME = re.compile(r"(en[opsxPd]|eth|em|p|ib[a-z]?|wl)[0-9]\w*|enx\w+|(sd|vd|xvd|hd)[a-z]+|nvme\w+|/dev/.*")


def check(scope: Scope) -> Iterator[Fault]:
    yield from scope.each_node(partial(_wiring, scope), "interfaces")
    yield from scope.each_node(_aliases, "interfaces", "storage", "hardware_profile", "cabling")
    for node in scope.site.nodes.values():
        yield from _addresses(scope, node)
    yield from _cables(scope)


def _wiring(scope: Scope, node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    first_with: dict[tuple[str, str], str] = {}
    for name, interface in node.interfaces.items():
        link = scope.site.links.get(interface.device_link or "")
        if link and not link.is_managed:
            continue
        if link and link.bonding.mode == "disabled" and len(interface.slaves) > 1:
            detail = f"there are {len(interface.slaves)} slaves, but link {interface.device_link} is not bonded"
            yield Fault(identity, ("interfaces", name, "slaves"), detail, Level.WARNING)
        for key, members in (("slaves", interface.slaves), ("networks", interface.networks)):
            for member in members:
                if (first := first_with.setdefault((key, member), name)) != name:
                    detail = f"it is also on interface {quoted(first)}"
                    yield Fault(identity, ("interfaces", name, key, member), detail, Level.WARNING)


def _aliases(node: Node) -> Iterator[Fault]:
    """A name that is no alias is taken as the kernel's name for a device, so a misspelt alias shows only at deploy."""
    aliases = node.hardware.device_aliases
    used: list[FieldPath] = [("storage", "physical_devices", name) for name in node.physical_devices]
    used += [("interfaces", name, "slaves", nic) for name, entry in node.interfaces.items() for nic in entry.slaves]
    used += [("cabling", nic) for nic in node.cabling]
    for field in used:
        name = str(field[-1])
        if name not in aliases and not _KERNEL_NAME.fullmatch(name) and (hint := did_you_mean(name, aliases)):
            detail = f"HardwareProfile {node.hardware_profile} has no such device alias{hint}"
            yield Fault(node_id(node.name), field, detail, Level.WARNING)


def _cables(scope: Scope) -> Iterator[Fault]:
    first_in: dict[tuple[str, str], str] = {}
    for node in scope.site.nodes.values():
        for nic, cable in node.cabling.items():
            end = f"{quoted(nic)} of {node.name}"
            if (first := first_in.setdefault((cable.switch.lower(), cable.port.lower()), end)) != end:
                yield Fault(node_id(node.name), ("cabling", nic), f"{first} is cabled to the same port", Level.WARNING)


def _addresses(scope: Scope, node: Node) -> Iterator[Fault]:
    joined = {network for interface in node.interfaces.values() for network in interface.networks}
    seen = set()
    for position, entry in enumerate(node.addressing):
        network = scope.site.networks.get(entry.network)
        if entry.network in seen:
            detail = f"the node already has an address on network {quoted(entry.network)}"
            yield Fault(node_id(node.name), ("addressing", position), detail, Level.WARNING)
        elif network and network.is_managed and entry.network not in (*joined, node.bmc.settings.get("network")):
            detail = f"no interface joins network {entry.network}, so the address is not configured"
            yield Fault(node_id(node.name), ("addressing", position), detail, Level.WARNING)
        seen.add(entry.network)
    if node.primary_network in scope.site.networks and node.primary_network not in seen:
        detail = f"the node has no address on its primary network, {node.primary_network}"
        yield Fault(node_id(node.name), ("addressing",), detail, Level.WARNING)


RULE = Rule("DD5004", "Interfaces", "Put each NIC, and each network that has an address, on one interface.", check)
