"""Brings MAAS's fabrics, VLANs, subnets, ranges, DHCP and routes in line with the design.

Only what differs is written, so a second run changes nothing, and a run that was cut short is simply repeated.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from drydock.design.layout.networks import vlan_id
from drydock.design.layout.routes import routes_of
from drydock.drivers.node.maas.client import Client, Form
from drydock.drivers.node.maas.models import Controller, Fabric, IpRange, StaticRoute, Subnet, Vlan
from drydock.drivers.node.maas.names import fabric_name, subnet_name, vlan_name
from drydock.drivers.node.maas.topology import Topology, ensure_domain, normal_cidr, normal_ip
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.networks import Network, NetworkLink
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.site import Site

_RANGE_TYPES = {"dhcp": "dynamic", "reserved": "reserved"}
_DEFAULT_METRIC = 100


class SiteNetworks:
    def __init__(self, client: Client, site: Site) -> None:
        self._client = client
        self._site = site
        self._topology = Topology(client, site)
        self._placed: dict[str, Network] = {}
        self._faults: list[str] = []

    def apply(self) -> Outcome:
        """A fault in one link or network does not keep the others from being set up."""
        for name, link in self._site.links.items():
            if link.is_managed:
                with self._noting(f"link {name}"):
                    self._place_link(name, link)
        # Routes and relays lead to other networks, so they wait until all are there.
        ranges = self._client.get(list[IpRange], "ipranges/")
        routes = self._client.get(list[StaticRoute], "static-routes/")
        for name, network in self._placed.items():
            with self._noting(f"network {name}"):
                subnet = self._subnet(network.cidr)
                self._add_ranges(network, subnet, ranges)
                if any(span.type == "dhcp" for span in network.ranges):
                    self._serve_dhcp(network, subnet.vlan)
                self._add_routes(network, subnet, routes)
        if self._faults:
            return Failed("; ".join(self._faults))
        return Done(effects=[Say(f"MAAS has the networks {', '.join(self._placed) or '(none)'}.")])

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except TransientError:
            raise
        except DrydockError as error:
            self._faults.append(f"{what}: {error}")

    def _place_link(self, link_name: str, link: NetworkLink) -> None:
        fabric, name = self._topology.fabric_for(link_name), fabric_name(link_name)
        is_taken = any(other.name == name for other in self._topology.fabrics.values())
        # Two links may share a fabric, and must not take turns renaming it.
        if not is_taken and fabric.name not in map(fabric_name, self._site.links):
            self._client.put(f"fabrics/{fabric.id}/", {"name": name})
        networks = self._topology.networks_on(link)
        for network_name, network in networks.items():
            with self._noting(f"network {network_name}"):
                self._place_network(network_name, network, link, self._topology.fabrics[fabric.id])
                self._placed[network_name] = network
            self._topology.read()
        self._topology.read()
        fabric = self._topology.fabric_for(link_name)
        vlans = {vlan.id: vlan for vlan in fabric.vlans}
        mtus: dict[int, int] = {}
        for network in (network for network_name, network in networks.items() if network_name in self._placed):
            carrier = self._subnet(network.cidr).vlan.id
            mtus[carrier] = max(mtus.get(carrier, 0), network.mtu or link.mtu)
        if fabric.name == name:
            mtus.setdefault(fabric.untagged.id, link.mtu)
        for carrier, mtu in mtus.items():
            self._change(vlans[carrier].path, {"mtu": vlans[carrier].mtu}, {"mtu": mtu})

    def _place_network(self, name: str, network: Network, link: NetworkLink, fabric: Fabric) -> None:
        ensure_domain(self._client, network.dns.domain)
        subnet = self._topology.subnet(network.cidr)
        if vid := vlan_id(self._site, name, link):
            vlan = self._tagged_vlan(fabric, vid, vlan_name(name))
        else:
            # A rack controller may reach with a tag what the nodes reach without, so a known subnet stays put.
            # The other half of a dual-stack network joins it there.
            known = subnet or self._untagged_subnet(link)
            vlan = known.vlan if known else fabric.untagged
        gateway = (network.default_route and network.default_route.gateway) or ""
        servers = ",".join(map(normal_ip, network.dns.server_list))
        wanted: Form = {
            "name": subnet_name(name),
            "vlan": vlan.id,
            "gateway_ip": normal_ip(gateway),
            "dns_servers": servers,
        }
        if subnet is None:
            self._client.post("subnets/", None, {"cidr": normal_cidr(network.cidr), **wanted})
            return
        present = {
            "name": subnet.name,
            "vlan": subnet.vlan.id,
            "gateway_ip": subnet.gateway_ip or "",
            "dns_servers": ",".join(subnet.dns_servers or ()),
        }
        self._change(f"subnets/{subnet.id}/", present, wanted)

    def _untagged_subnet(self, link: NetworkLink) -> Subnet | None:
        untagged = self._topology.networks_on(link).get(link.trunking.default_network or "")
        return self._topology.subnet(untagged.cidr) if untagged else None

    def _tagged_vlan(self, fabric: Fabric, vid: int, name: str) -> Vlan:
        if fabric.untagged.vid == vid:
            # Airship Drydock renumbers the untagged VLAN, on which no VLAN interface can then be made.
            self._client.put(fabric.untagged.path, {"vid": 0})
        elif vlan := next((vlan for vlan in fabric.vlans if vlan.vid == vid), None):
            if vlan.name not in {vlan_name(network) for network in self._site.networks}:
                self._client.put(vlan.path, {"name": name})
            return vlan
        return self._client.create(Vlan, f"fabrics/{fabric.id}/vlans/", {"name": name, "vid": vid})

    def _add_ranges(self, network: Network, subnet: Subnet, present: list[IpRange]) -> None:
        spans = {(span.start_ip, span.end_ip) for span in present if span.subnet.id == subnet.id}
        for span in network.ranges:
            start, end = normal_ip(span.start), normal_ip(span.end)
            if span.type in _RANGE_TYPES and (start, end) not in spans:
                form: Form = {"type": _RANGE_TYPES[span.type], "subnet": subnet.id, "start_ip": start, "end_ip": end}
                self._client.post("ipranges/", None, form)
                spans.add((start, end))

    def _serve_dhcp(self, network: Network, vlan: Vlan) -> None:
        racks = [rack for rack in self._client.get(list[Controller], "rackcontrollers/") if not rack.faults]
        present = {
            "dhcp_on": vlan.dhcp_on,
            "primary_rack": vlan.primary_rack or "",
            "secondary_rack": vlan.secondary_rack or "",
            "relay_vlan": vlan.relay_vlan.id if vlan.relay_vlan else "",
        }
        target = network.dhcp_relay and network.dhcp_relay.upstream_target
        served = _vlan_with_address(racks, normal_ip(target)) if target else vlan
        if served.id != vlan.id:
            wanted: Form = {"dhcp_on": False, "primary_rack": "", "secondary_rack": "", "relay_vlan": served.id}
        else:
            primary, secondary = _serving_racks(racks, vlan)
            wanted = {"dhcp_on": True, "primary_rack": primary, "secondary_rack": secondary, "relay_vlan": ""}
        self._change(vlan.path, present, wanted)

    def _add_routes(self, network: Network, source: Subnet, present: list[StaticRoute]) -> None:
        wanted = {
            (self._subnet(str(route.to)).id, str(route.via)): route.metric
            for route in routes_of(network)
            if route.to.prefixlen
        }
        own = {(route.destination.id, route.gateway_ip): route for route in present if route.source.id == source.id}
        for (destination, gateway), metric in wanted.items():
            form: Form = {"metric": _DEFAULT_METRIC if metric is None else metric}
            if route := own.get((destination, gateway)):
                self._change(f"static-routes/{route.id}/", {"metric": route.metric}, form)
            else:
                ends: Form = {"source": source.id, "destination": destination, "gateway_ip": gateway}
                self._client.post("static-routes/", None, {**ends, **form})
        destinations = {destination for destination, _ in wanted}
        for key, route in own.items():
            if route.destination.id in destinations and key not in wanted:
                self._client.delete(f"static-routes/{route.id}/")

    def _subnet(self, cidr: str) -> Subnet:
        subnet = self._topology.subnet(cidr)
        if subnet is None:
            raise DrydockError(f"MAAS has no subnet {cidr}, and it routes only to subnets that it has")
        return subnet

    def _change(self, path: str, present: Mapping[str, object], wanted: Form) -> None:
        if present != wanted:
            self._client.put(path, wanted)


def _vlan_with_address(racks: list[Controller], address: str) -> Vlan:
    for interface in (interface for rack in racks for interface in rack.interface_set):
        if interface.vlan and any(link.ip_address == address for link in interface.links):
            return interface.vlan
    raise DrydockError(f"no healthy rack controller has the address {address}, to which DHCP is relayed")


def _serving_racks(racks: list[Controller], vlan: Vlan) -> tuple[str, str]:
    """Those that serve the VLAN already keep their places."""
    attached = {rack.system_id for rack in racks if any(i.vlan and i.vlan.id == vlan.id for i in rack.interface_set)}
    if not attached:
        raise DrydockError("no healthy rack controller is on its VLAN to serve DHCP: attach one, or set dhcp_relay")
    chosen = sorted(attached, key=lambda rack: (rack != vlan.primary_rack, rack != vlan.secondary_rack, rack))
    return chosen[0], chosen[1] if len(chosen) > 1 else ""
