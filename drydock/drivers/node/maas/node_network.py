"""Gives a Ready machine the node's bonds, VLAN interfaces and addresses."""

from collections.abc import Iterator

from drydock.design.layout.devices import find_nic
from drydock.design.layout.networks import lay_out_network, vlan_id
from drydock.design.layout.routes import default_networks
from drydock.drivers.node.maas.client import Client, Form, RefusedError
from drydock.drivers.node.maas.models import Created, Machine, Subnet
from drydock.drivers.node.maas.topology import Topology
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.hosts import Interface
from drydock.objects.machines import Inventory
from drydock.objects.networks import Bonding, NetworkLink
from drydock.objects.site import Node, Site


class NodeNetwork:
    """Making one checks the design against the machine and against MAAS's subnets, and changes nothing."""

    def __init__(self, client: Client, site: Site, node: Node, machine: Machine, inventory: Inventory) -> None:
        lay_out_network(site, node, inventory)
        self._client = client
        self._site = site
        self._node = node
        self._machine = machine
        self._inventory = inventory
        self._path = f"{machine.parts_path}interfaces/"
        self._topology = Topology(client, site)
        self._subnets = {name: self._subnets_of(interface, link) for name, interface, link in self._interfaces()}

    def apply(self) -> None:
        """It starts from MAAS's defaults, so whatever an earlier try left behind is gone."""
        self._client.post(self._machine.path, "restore_networking_configuration")
        restored = self._client.get(Machine, self._machine.path)
        nic_ids = {nic.mac_address: nic.id for nic in restored.nics}
        for name, interface, link in self._interfaces():
            slaves = (interface.slaves or (name,))[: 1 if link.bonding.mode == "disabled" else None]
            nics = [nic_ids[find_nic(self._node, slave, self._inventory.nics).mac] for slave in slaves]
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
        return subnets

    def _add_interface(self, name: str, interface: Interface, link: NetworkLink, nics: list[int]) -> None:
        subnets, networks = self._subnets[name], self._site.networks
        native = [network for network in subnets if not vlan_id(self._site, network, link)]
        tagged = [network for network in subnets if network not in native]
        vlan = subnets[native[0]].vlan if native else self._topology.fabric_for(interface.device_link or "").untagged
        # A link that carries VLANs needs its whole MTU, whatever its untagged network asks for.
        mtu = link.mtu if tagged else min([link.mtu, *(networks[network].mtu or link.mtu for network in native)])
        placement: Form = {"vlan": vlan.id, "mtu": mtu}
        for nic in nics:
            self._client.put(f"{self._path}{nic}/", placement)
        device = nics[0]
        if link.bonding.mode != "disabled":
            form = {"name": name, "parents": nics, **placement, **_bond_fields(link.bonding)}
            device = self._client.create(Created, self._path, form, op="create_bond").id
        self._link(device, {network: subnets[network] for network in native})
        for carrier in dict.fromkeys(subnets[network].vlan.id for network in tagged):
            carried = {network: subnets[network] for network in tagged if subnets[network].vlan.id == carrier}
            form = {"parent": device, "vlan": carrier, "mtu": max(networks[network].mtu or mtu for network in carried)}
            self._link(self._client.create(Created, self._path, form, op="create_vlan").id, carried)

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
            self._client.post(f"{self._path}{device}/", "link_subnet", {**form, "force": position == 0})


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
