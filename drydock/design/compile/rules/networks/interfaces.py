"""Each slave can name a NIC, each NIC and network is on one interface, and each address has an interface to go on."""

import re
from collections.abc import Iterator
from functools import partial

from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, node_id
from drydock.design.layout.networks import DEVICE_NAME
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import FieldPath
from drydock.objects.fields import normalise_mac
from drydock.objects.findings import Level
from drydock.objects.hosts import DeviceAlias
from drydock.objects.site import Node

_KERNEL_NAME = re.compile(r"(en[opsxPd]|eth|em|p|ib[a-z]?|wl)[0-9]\w*|enx\w+|(sd|vd|xvd|hd)[a-z]+|nvme\w+|/dev/.*")
_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", re.IGNORECASE)


def check(scope: Scope) -> Iterator[Fault]:
    yield from scope.each_node(partial(_wiring, scope), "interfaces", "hardware_profile")
    yield from scope.each_node(_aliases, "interfaces", "storage", "hardware_profile", "cabling")
    for node in scope.site.nodes.values():
        yield from _addresses(scope, node)
    yield from _cables(scope)


def _wiring(scope: Scope, node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    first_with: dict[str, str] = {}
    for name, interface in node.interfaces.items():
        link = scope.site.links.get(interface.device_link or "")
        if link is None or not link.is_managed:
            continue
        slaves = interface.slaves or (name,)
        if link.bonding.mode != "disabled":
            if problem := _bond_fault(name, interface.slaves, node):
                yield Fault(identity, ("interfaces", name), problem)
                continue
        elif len(slaves) > 1:
            detail = f"there are {len(slaves)} slaves, but link {interface.device_link} is not bonded"
            yield Fault(identity, ("interfaces", name, "slaves"), detail, Level.WARNING)
            slaves = slaves[:1]
        for slave in slaves:
            field = ("interfaces", name, "slaves", slave) if interface.slaves else ("interfaces", name)
            alias = node.hardware.device_aliases.get(slave)
            if alias is None and (problem := _name_fault(slave)):
                yield Fault(identity, field, problem)
            elif alias and (fault := _alias_fault(alias)):
                yield Fault(identity, field, *fault)
            nic = f"{alias.bus_type}@{alias.address}".lower() if alias else slave
            if nic in first_with:
                detail = f"it is also on interface {quoted(first_with[nic])}, so the node cannot be installed"
                yield Fault(identity, field, detail, Level.WARNING)
            first_with.setdefault(nic, name)


def _bond_fault(name: str, slaves: tuple[str, ...], node: Node) -> str | None:
    # An interface that is named after a device alias has that NIC, even with no slaves.
    is_alias = name in node.hardware.device_aliases
    if not slaves and not is_alias:
        return "its link is bonded, so it needs slaves"
    if name in slaves and not is_alias:
        return "a bond cannot have the name of one of its NICs"
    if not DEVICE_NAME.fullmatch(name):
        return "the bond takes this name, which must be at most 15 letters, digits and '_.-'"
    return None


def _name_fault(name: str) -> str | None:
    """Say why no NIC can be called `name`."""
    if DEVICE_NAME.fullmatch(name):
        return None
    remedy = "use the NIC's name, or a device alias of the HardwareProfile that has its PCI address"
    try:
        normalise_mac(name)
    except ValueError:
        return f"it is no device alias, and a NIC's name is at most 15 letters, digits and '_.-': {remedy}"
    return f"a NIC cannot be chosen by its MAC address: {remedy}"


def _alias_fault(alias: DeviceAlias) -> tuple[str, Level] | None:
    if alias.address.startswith("regexp:"):
        try:
            re.compile(alias.address.removeprefix("regexp:"))
        except (re.error, OverflowError, RecursionError) as error:
            return f"its alias's address is not a regular expression: {error}", Level.ERROR
    elif alias.bus_type.lower() == "pci" and not _PCI_ADDRESS.fullmatch(alias.address):
        return f"its alias will match no NIC, as {quoted(alias.address)} is not of the form 0000:01:00.0", Level.WARNING
    return None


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
    identity = node_id(node.name)
    joined: dict[str, list[str]] = {}
    for name, interface in node.interfaces.items():
        link = scope.site.links.get(interface.device_link or "")
        # A link that is missing has a finding of its own, and should cause no more.
        is_left_alone = link is not None and not link.is_managed
        for member in dict.fromkeys(interface.networks):
            joined.setdefault(member, []).extend([] if is_left_alone else [name])
    seen, configured = set(), set()
    for position, entry in enumerate(node.addressing):
        network = scope.site.networks.get(entry.network)
        if entry.network in seen:
            detail = f"the node already has an address on network {quoted(entry.network)}, so this one is not used"
            yield Fault(identity, ("addressing", position), detail, Level.WARNING)
        elif network and network.is_managed and entry.network not in (*joined, node.bmc.settings.get("network")):
            detail = f"no interface joins network {entry.network}, so the address is not configured"
            yield Fault(identity, ("addressing", position), detail, Level.WARNING)
        elif network and network.is_managed and joined.get(entry.network):
            configured.add(entry.network)
            first, *later = joined[entry.network]
            for name in later:
                detail = f"it is also on interface {quoted(first)}"
                if entry.is_static:
                    detail += ", and only one can have the node's address: bond the NICs, or give each its own Network"
                yield Fault(
                    identity, ("interfaces", name, "networks", entry.network), detail, error_if(entry.is_static)
                )
        seen.add(entry.network)
    # These stay warnings, since a node that is never installed can still be powered, adopted and erased.
    primary = node.primary_network
    if primary in scope.site.networks and primary not in seen:
        detail = f"the node has no address on its primary network, {primary}, so it cannot be installed"
        yield Fault(identity, ("addressing",), detail, Level.WARNING)
    elif primary in scope.site.networks and primary not in configured:
        detail = f"no interface is configured on network {primary}, so the node cannot be installed"
        yield Fault(identity, ("primary_network",), detail, Level.WARNING)


RULE = Rule("DD5004", "Interfaces", "Put each NIC, and each network that has an address, on one interface.", check)
