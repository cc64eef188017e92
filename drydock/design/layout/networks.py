"""Turns a node's interfaces into a netplan configuration for the NICs of one machine."""

import ipaddress
import re
from collections.abc import Collection
from typing import Any

from drydock.design.layout.devices import describe, find_nic
from drydock.design.layout.routes import PlacedRoute, default_networks, routes_of
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import Interface
from drydock.objects.machines import Inventory, Nic
from drydock.objects.networks import Bonding, Network, NetworkLink
from drydock.objects.site import Node, Site

# The kernel allows a name 15 characters.
DEVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}")

_Settings = dict[str, Any]


def lay_out_network(site: Site, node: Node, inventory: Inventory) -> dict[str, Any]:
    """Return a netplan document. NICs are matched by MAC and keep the names that they had in the ramdisk."""
    builder = _Builder(site, node, inventory)
    for name, interface in node.interfaces.items():
        try:
            builder.add_interface(name, interface)
        except (DrydockError, ValueError) as error:
            raise DrydockError(f"interface {name} of {node.name}: {error}") from error
    if not builder.addressed:
        raise DrydockError(f"no interface of {node.name} is on a network where the node has an address")
    if node.primary_network and node.primary_network not in builder.addressed:
        raise DrydockError(f"no interface of {node.name} has an address on its primary network, {node.primary_network}")
    sections = {name: devices for name, devices in builder.sections.items() if devices}
    return {"network": {"version": 2, "renderer": "networkd", **sections}}


class _Builder:
    """Collects the ethernets, bonds, VLANs and bridges of a netplan document."""

    def __init__(self, site: Site, node: Node, inventory: Inventory) -> None:
        self._site = site
        self._node = node
        self._inventory = inventory
        self._default_networks = default_networks(site, node)
        self.sections: dict[str, dict[str, _Settings]] = {"ethernets": {}, "bonds": {}, "vlans": {}, "bridges": {}}
        self._devices: dict[str, _Settings] = {}
        self.addressed: set[str] = set()

    def add_interface(self, name: str, interface: Interface) -> None:
        if interface.device_link is None and not interface.networks:
            return
        link = self._site.links.get(interface.device_link or "")
        if link is None:
            raise DrydockError(f"the design has no NetworkLink {interface.device_link}")
        if not link.is_managed:
            return
        networks = self._managed_networks(interface)
        tags = {name: vlan_id(self._site, name, link) for name in networks}
        # A link that carries VLANs needs its whole MTU, whatever its untagged network asks for.
        mtu = link.mtu if any(tags.values()) else min([link.mtu, *(n.mtu for n in networks.values() if n.mtu)])
        parent, mac = self._add_link(name, interface, link.bonding, mtu)
        bridges = bridges_by_tag(self._site, interface, link)
        for network_name, network in networks.items():
            if network.mtu and network.mtu > link.mtu:
                raise DrydockError(f"network {network_name} has MTU {network.mtu}, above its link's {link.mtu}")
            tag = tags[network_name]
            device = self._add_vlan(parent, tag, network.mtu or mtu) if tag else parent
            if tag in bridges:
                device = self._add_bridge(bridges[tag], device, mac)
            self._address(self._devices[device], network_name, network)

    def _managed_networks(self, interface: Interface) -> dict[str, Network]:
        if unknown := [name for name in interface.networks if name not in self._site.networks]:
            raise DrydockError(f"the design has no Network {', '.join(unknown)}")
        return {name: self._site.networks[name] for name in interface.networks if self._site.networks[name].is_managed}

    def _add_link(self, name: str, interface: Interface, bonding: Bonding, mtu: int) -> tuple[str, str]:
        """Return the name and the MAC of the NIC or the bond."""
        slaves = interface.slaves or (name,)
        if bonding.mode == "disabled":
            nic = find_nic(self._node, slaves[0], self._inventory.nics)
            self._add_nic(nic, mtu)
            return nic.name, nic.mac
        nics = [find_nic(self._node, slave, self._inventory.nics) for slave in slaves]
        for nic in nics:
            # The bond is up while any member is, so booting must not wait for them all.
            self._add_nic(nic, mtu)["optional"] = True
        if any(nic.name == name for nic in self._inventory.nics):
            raise DrydockError("a bond cannot have the name of a NIC")
        members = [nic.name for nic in nics]
        self._add("bonds", name, mtu, interfaces=members, macaddress=nics[0].mac, parameters=_bond_parameters(bonding))
        return name, nics[0].mac

    def _add_nic(self, nic: Nic, mtu: int) -> _Settings:
        if nic.name in self.sections["ethernets"]:
            raise DrydockError(f"the NIC {describe(nic)} is used twice")
        return self._add("ethernets", nic.name, mtu, **{"match": {"macaddress": nic.mac}, "set-name": nic.name})

    def _add_vlan(self, parent: str, tag: int, mtu: int) -> str:
        vlans = self.sections["vlans"]
        for name, vlan in vlans.items():
            if (vlan["link"], vlan["id"]) == (parent, tag):
                return name
        name = vlan_device_name(parent, tag, vlans)
        self._add("vlans", name, mtu, id=tag, link=parent)
        return name

    def _add_bridge(self, name: str, port: str, mac: str) -> str:
        """It keeps the NIC's MAC, which DHCP servers know. It sends no BPDU, for which a switch may shut the port."""
        if any(nic.name == name for nic in self._inventory.nics):
            raise DrydockError(f"the bridge {name} cannot have the name of a NIC")
        if self.sections["bridges"].get(name, {}).get("interfaces") != [port]:
            parameters = {"stp": False, "forward-delay": 0}
            mtu = self._devices[port]["mtu"]
            self._add("bridges", name, mtu, interfaces=[port], macaddress=mac, parameters=parameters)
            # The port has no use for an address of its own.
            self._devices[port]["link-local"] = []
        return name

    def _add(self, section: str, name: str, mtu: int, **settings: object) -> _Settings:
        if not DEVICE_NAME.fullmatch(name):
            raise DrydockError(f"{name!r} cannot name a network device: use at most 15 letters, digits and _.-")
        if name in self._devices:
            raise DrydockError(f"two network devices would be named {name}")
        self._devices[name] = self.sections[section][name] = {**settings, "mtu": mtu, "accept-ra": False}
        return self._devices[name]

    def _address(self, device: _Settings, name: str, network: Network) -> None:
        entry = self._node.address_on(name)
        if entry is None:
            return
        is_first = name not in self.addressed
        if entry.is_static and not is_first:
            raise DrydockError(f"another interface already has the node's address on network {name}")
        self.addressed.add(name)
        gives_default = is_first and name in self._default_networks
        subnet = ipaddress.ip_network(network.cidr, strict=False)
        if entry.is_static:
            device.setdefault("addresses", []).append(f"{ipaddress.ip_address(entry.address)}/{subnet.prefixlen}")
        elif subnet.version == 4:
            device |= {"dhcp4": True, "dhcp-identifier": "mac", "dhcp4-overrides": {"use-routes": gives_default}}
        else:
            device |= {"dhcp6": True, "accept-ra": True}
        if "dhcp4" in device and "dhcp6" in device:
            # netplan refuses a device whose two sets of overrides differ. DHCPv6 carries no routes in any case.
            device["dhcp6-overrides"] = dict(device["dhcp4-overrides"])
        if routes := [_route(route) for route in routes_of(network) if gives_default or route.to.prefixlen]:
            device.setdefault("routes", []).extend(routes)
        if servers := [str(ipaddress.ip_address(server)) for server in network.dns.server_list]:
            nameservers = device.setdefault("nameservers", {"addresses": [], "search": []})
            nameservers["addresses"] = list(dict.fromkeys([*nameservers["addresses"], *servers]))
            nameservers["search"] = list(dict.fromkeys([*nameservers["search"], network.dns.domain]))


def bridges_by_tag(site: Site, interface: Interface, link: NetworkLink) -> dict[int, str]:
    """Return the name of the bridge on each VLAN that has one. Networks that share a device share its bridge."""
    bridges: dict[int, str] = {}
    for name, network in interface.bridges.items():
        if network not in interface.networks or network not in site.networks:
            raise DrydockError(f"the bridge {name} is for {network}, which is not among the interface's networks")
        if not (link.is_managed and site.networks[network].is_managed):
            raise DrydockError(f"the bridge {name} is for {network}, which the label noconfig leaves alone")
        if (first := bridges.setdefault(vlan_id(site, network, link), name)) != name:
            raise DrydockError(f"the bridges {first} and {name} are for one VLAN, which can be in only one")
    return bridges


def vlan_device_name(parent: str, tag: int, taken: Collection[str]) -> str:
    names = (f"{parent}.{tag}", f"vlan{tag}", f"vlan{tag}.{len(taken)}")
    return next(name for name in names if DEVICE_NAME.fullmatch(name) and name not in taken)


def vlan_id(site: Site, name: str, link: NetworkLink) -> int:
    """Return 0 for a network that the link carries untagged."""
    network, untagged = site.networks[name], site.networks.get(link.trunking.default_network or "")
    if network.vlan is None or name == link.trunking.default_network:
        return 0
    if untagged and untagged.vlan == network.vlan and untagged.ip_version != network.ip_version:
        # The two halves of a dual-stack network are one VLAN, which a port cannot carry both with and without a tag.
        return 0
    if not network.vlan.isdecimal() or int(network.vlan) > 4094:
        raise DrydockError(f"network {name} has the VLAN {network.vlan!r}, which is not a number up to 4094")
    return int(network.vlan)


def _bond_parameters(bonding: Bonding) -> _Settings:
    parameters: _Settings = {
        "mode": bonding.mode,
        "mii-monitor-interval": bonding.mon_rate,
        "up-delay": bonding.up_delay,
        "down-delay": bonding.down_delay,
    }
    if bonding.mode == "802.3ad":
        parameters |= {"transmit-hash-policy": bonding.hash, "lacp-rate": bonding.peer_rate}
    return parameters


def _route(route: PlacedRoute) -> _Settings:
    settings: _Settings = {"to": str(route.to), "via": str(route.via)}
    if route.metric is not None:
        settings["metric"] = route.metric
    if route.on_link:
        settings["on-link"] = True
    return settings
