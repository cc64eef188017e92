"""Gives a Ready machine the node's bonds, VLAN interfaces, bridges and addresses."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network

from drydock.design.layout.devices import find_nic
from drydock.design.layout.networks import DEVICE_NAME, bridges_by_tag, lay_out_network, vlan_device_name, vlan_id
from drydock.design.layout.routes import default_networks, routes_of
from drydock.drivers.node.maas.client import Client, Form, RefusedError
from drydock.drivers.node.maas.models import AddressInUse, IpRange, Machine, Named, Subnet, Version, Vlan
from drydock.drivers.node.maas.topology import Topology
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.hosts import Interface
from drydock.objects.machines import Inventory
from drydock.objects.networks import Bonding, Network, NetworkLink
from drydock.objects.site import Node, Site

_HASH_POLICIES = ("layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4")
# Up to 3.0 the form for a VLAN interface has no name, and MAAS always calls it PARENT.VID.
_NAMES_VLANS_SINCE = (3, 1)


def unsupported_network(site: Site, node: Node) -> Iterator[str]:
    """Say what the node's design asks for and MAAS cannot do."""
    for interface in node.interfaces.values():
        link = site.links.get(interface.device_link or "")
        if link is None or not link.is_managed:
            continue
        if link.bonding.mode == "802.3ad" and link.bonding.hash not in _HASH_POLICIES:
            yield f"MAAS cannot give link {interface.device_link} the hash {link.bonding.hash}"
        for name in interface.networks:
            if (network := site.networks.get(name)) and network.is_managed and node.address_on(name):
                yield from _unsupported_gateways(name, network)


def _unsupported_gateways(name: str, network: Network) -> Iterator[str]:
    # An address that cannot be read has a finding of its own.
    with suppress(ValueError):
        for route in routes_of(network):
            # Outside the subnet, MAAS takes only a link-local IPv6 gateway, and that only for the default route.
            if route.on_link or (route.to.prefixlen and route.via not in ip_network(network.cidr, strict=False)):
                yield f"MAAS cannot route to {route.to} through {route.via}, which is outside network {name}"


class NodeNetwork:
    """Making one checks the design against the machine and against MAAS's subnets, and changes nothing."""

    def __init__(self, client: Client, site: Site, node: Node, machine: Machine, inventory: Inventory) -> None:
        if faults := list(unsupported_network(site, node)):
            raise DrydockError("; ".join(faults))
        lay_out_network(site, node, inventory)
        self._client = client
        self._site = site
        self._node = node
        self._machine = machine
        self._inventory = inventory
        self._path = f"{machine.parts_path}interfaces/"
        self._vlan_names: list[str] = []
        self._topology = Topology(client, site)
        self._subnets = {name: self._subnets_of(interface, link) for name, interface, link in self._interfaces()}

    def check(self) -> None:
        """Raise if MAAS would refuse an address or lose a VLAN, which it says only once the machine is released."""
        dynamic = [span for span in self._client.get(list[IpRange], "ipranges/") if span.type == "dynamic"]
        for name, interface, link in self._interfaces():
            is_bond = link.bonding.mode != "disabled"
            parent = name if is_bond else find_nic(self._node, (*interface.slaves, name)[0], self._inventory.nics).name
            for network, subnet in self._subnets[name].items():
                vid = vlan_id(self._site, network, link)
                usual = f"{parent}.{vid}"
                if vid and vlan_device_name(parent, vid, ()) != usual and not self._can_name_vlans():
                    raise _too_long(usual)
                if (entry := self._node.address_on(network)) and entry.is_static:
                    self._check_address(entry.address, network, subnet, dynamic)

    def apply(self) -> None:
        """It starts from MAAS's defaults, so whatever an earlier try left behind is gone."""
        self._client.post(self._machine.path, "restore_networking_configuration")
        restored = self._client.get(Machine, self._machine.path)
        by_mac = {nic.mac_address: nic for nic in restored.nics}
        for name, interface, link in self._interfaces():
            slaves = (interface.slaves or (name,))[: 1 if link.bonding.mode == "disabled" else None]
            nics = [by_mac[find_nic(self._node, slave, self._inventory.nics).mac] for slave in slaves]
            try:
                self._add_interface(name, interface, link, nics)
            except RefusedError as error:
                # MAAS deletes a fabric with no subnet when another machine's last interface leaves it.
                is_passing = "vlan" in error.fields and not self._subnets[name]
                raise (TransientError if is_passing else DrydockError)(f"interface {name}: {error}") from error

    def _interfaces(self) -> Iterator[tuple[str, Interface, NetworkLink]]:
        for name, interface in self._node.interfaces.items():
            if interface.device_link and self._site.links[interface.device_link].is_managed:
                yield name, interface, self._site.links[interface.device_link]

    def _subnets_of(self, interface: Interface, link: NetworkLink) -> dict[str, Subnet]:
        subnets = {}
        for name in (name for name in interface.networks if self._site.networks[name].is_managed):
            network = self._site.networks[name]
            subnet, vid = self._topology.subnet(network.cidr), vlan_id(self._site, name, link)
            if subnet is None or vid not in (0, subnet.vlan.vid):
                raise DrydockError(f"MAAS does not have network {name} as the design gives it: run prepare_site")
            subnets[name] = subnet
        self._check_placement(link, subnets)
        return subnets

    def _check_placement(self, link: NetworkLink, subnets: dict[str, Subnet]) -> None:
        """An interface is on one VLAN, and its VLAN interfaces are on the tagged VLANs of the same fabric."""
        untagged = {name: one for name, one in subnets.items() if not vlan_id(self._site, name, link)}
        if len({subnet.vlan.fabric_id for subnet in subnets.values()}) > 1:
            raise DrydockError(f"the networks {', '.join(subnets)} share a link: move them to one fabric in MAAS")
        if len({subnet.vlan.id for subnet in untagged.values()}) > 1:
            raise DrydockError(f"the networks {', '.join(untagged)} are all untagged: move them to one VLAN in MAAS")
        defaults = {fabric.untagged.id for fabric in self._topology.fabrics.values()}
        for name, subnet in subnets.items():
            if name not in untagged and subnet.vlan.id in defaults:
                raise DrydockError(f"MAAS has the tagged network {name} on an untagged VLAN: run prepare_site")

    def _check_address(self, text: str, network: str, subnet: Subnet, dynamic: list[IpRange]) -> None:
        address = ip_address(text)
        what = f"MAAS cannot give the node {address} on network {network}"
        for span in (span for span in dynamic if span.subnet.id == subnet.id):
            if int(ip_address(span.start_ip)) <= int(address) <= int(ip_address(span.end_ip)):
                raise DrydockError(f"{what}: it is in the dynamic range {span.start_ip} to {span.end_ip}")
        for used in self._client.get(list[AddressInUse], f"subnets/{subnet.id}/", op="ip_addresses"):
            if not used.is_taken or ip_address(used.ip) != address:
                continue
            if (holder := used.node_summary) is None:
                raise DrydockError(f"{what}: it is reserved there. Release it in MAAS, or choose another")
            if holder.system_id != self._machine.system_id:
                raise DrydockError(
                    f"{what}: machine {holder.hostname} ({holder.system_id}) has it. "
                    "Redeploy that one with another address first, or destroy it"
                )

    def _can_name_vlans(self) -> bool:
        return not self._client.get(Version, "version/").is_before(*_NAMES_VLANS_SINCE)

    def _add_interface(self, name: str, interface: Interface, link: NetworkLink, nics: Sequence[Named]) -> None:
        subnets, networks = self._subnets[name], self._site.networks
        native = [network for network in subnets if not vlan_id(self._site, network, link)]
        tagged = [network for network in subnets if network not in native]
        vlan = subnets[native[0]].vlan if native else self._topology.fabric_for(interface.device_link or "").untagged
        # A link that carries VLANs needs its whole MTU, whatever its untagged network asks for.
        mtu = link.mtu if tagged else min([link.mtu, *(networks[network].mtu or link.mtu for network in native)])
        placement: Form = {"vlan": vlan.id, "mtu": mtu}
        for nic in nics:
            self._client.put(f"{self._path}{nic.id}/", placement)
        device: Named = nics[0]
        if link.bonding.mode != "disabled":
            form = {"name": name, "parents": [nic.id for nic in nics], **placement, **_bond_fields(link.bonding)}
            device = self._client.create(Named, self._path, form, op="create_bond")
        bridges = bridges_by_tag(self._site, interface, link)
        untagged = self._bridged(device.id, bridges.get(0), placement)
        self._link(untagged, {network: subnets[network] for network in native})
        for vlan in {subnets[network].vlan.id: subnets[network].vlan for network in tagged}.values():
            carried = {network: subnets[network] for network in tagged if subnets[network].vlan.id == vlan.id}
            own_mtu = max(networks[network].mtu or mtu for network in carried)
            port = self._add_vlan(device, vlan, own_mtu)
            self._link(self._bridged(port, bridges.get(vlan.vid), {"vlan": vlan.id, "mtu": own_mtu}), carried)

    def _bridged(self, port: int, bridge: str | None, placement: Form) -> int:
        """Return the interface that takes the addresses. MAAS gives a bridge the MAC of its port."""
        if bridge is None:
            return port
        form: Form = {"name": bridge, "parent": port, "bridge_stp": False, "bridge_fd": 0, **placement}
        return self._client.create(Named, self._path, form, op="create_bridge").id

    def _add_vlan(self, parent: Named, vlan: Vlan, mtu: int) -> int:
        name = vlan_device_name(parent.name, vlan.vid, self._vlan_names)
        self._vlan_names.append(name)
        is_usual = name == f"{parent.name}.{vlan.vid}"
        form: Form = {"parent": parent.id, "vlan": vlan.id, "mtu": mtu, "name": None if is_usual else name}
        made = self._client.create(Named, self._path, form, op="create_vlan")
        if not DEVICE_NAME.fullmatch(made.name):
            raise _too_long(made.name)
        return made.id

    def _link(self, device: int, subnets: dict[str, Subnet]) -> None:
        forms: list[Form] = []
        for name, subnet in subnets.items():
            address = self._node.address_on(name)
            if address and address.is_static:
                is_way_out = name in default_networks(self._site, self._node) and bool(subnet.gateway_ip)
                static: Form = {"ip_address": address.address, "default_gateway": is_way_out}
                forms.append({"mode": "static", "subnet": subnet.id, **static})
            elif address:
                forms.append({"mode": "dhcp", "subnet": subnet.id})
        idle: Form = {"mode": "link_up", "subnet": next((subnet.id for subnet in subnets.values()), None)}
        for position, form in enumerate(forms or [idle]):
            # Links accumulate, so the first replaces the one that MAAS made.
            try:
                self._client.post(f"{self._path}{device}/", "link_subnet", {**form, "force": position == 0})
            except RefusedError as error:
                if "ip_address" not in form:
                    raise
                # MAAS does not say which address it means.
                raise DrydockError(f"address {form['ip_address']}: {error}") from error


def _too_long(name: str) -> DrydockError:
    return DrydockError(
        f"this MAAS names a VLAN interface {name}, and Linux ignores a name of over 15 characters. "
        "Upgrade MAAS, or put the NIC in a bond with a shorter name"
    )


def _bond_fields(bonding: Bonding) -> Form:
    is_lacp = bonding.mode == "802.3ad"
    return {
        "bond_mode": bonding.mode,
        "bond_miimon": bonding.mon_rate,
        "bond_updelay": bonding.up_delay,
        "bond_downdelay": bonding.down_delay,
        "bond_lacp_rate": bonding.peer_rate if is_lacp else None,
        "bond_xmit_hash_policy": bonding.hash if is_lacp else None,
    }
