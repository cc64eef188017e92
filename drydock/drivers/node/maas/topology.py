"""Where the design's links and networks are among MAAS's fabrics, VLANs and subnets."""

import ipaddress

from drydock.drivers.node.maas.client import Client, RefusedError
from drydock.drivers.node.maas.models import Fabric, Named, Subnet
from drydock.drivers.node.maas.names import fabric_name
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.networks import Network, NetworkLink
from drydock.objects.site import Site


class Topology:
    """As it was at the last `read`. It is never kept between steps, since MAAS deletes fabrics that fall empty."""

    def __init__(self, client: Client, site: Site) -> None:
        self._client = client
        self._site = site
        self.read()

    def read(self) -> None:
        self._subnets = {normal_cidr(one.cidr): one for one in self._client.get(list[Subnet], "subnets/")}
        self.fabrics = {fabric.id: fabric for fabric in self._client.get(list[Fabric], "fabrics/")}

    def networks_on(self, link: NetworkLink) -> dict[str, Network]:
        networks = self._site.networks
        return {
            name: networks[name] for name in link.allowed_networks if name in networks and networks[name].is_managed
        }

    def subnet(self, cidr: str) -> Subnet | None:
        return self._subnets.get(normal_cidr(cidr))

    def fabric_for(self, link_name: str) -> Fabric:
        """Return the fabric that holds the link's subnets, or else the one named after it, made if need be."""
        subnets = [self.subnet(network.cidr) for network in self.networks_on(self._site.links[link_name]).values()]
        holders = {subnet.vlan.fabric_id for subnet in subnets if subnet}
        if not holders <= self.fabrics.keys():
            raise TransientError(f"the fabrics of link {link_name} changed while they were being read")
        if len(holders) > 1:
            names = ", ".join(sorted(self.fabrics[holder].name for holder in holders))
            raise DrydockError(f"its networks are spread over the fabrics {names}: move them to one in MAAS")
        if holders:
            return self.fabrics[holders.pop()]
        name = fabric_name(link_name)
        if fabric := next((fabric for fabric in self.fabrics.values() if fabric.name == name), None):
            return fabric
        try:
            fabric = self._client.create(Fabric, "fabrics/", {"name": name})
        except RefusedError as error:
            if "already exists" in str(error):
                raise TransientError(f"another task was making fabric {name} at the same moment") from error
            raise
        self.fabrics[fabric.id] = fabric
        return fabric


def ensure_domain(client: Client, name: str) -> None:
    def exists() -> bool:
        return any(domain.name == name for domain in client.get(list[Named], "domains/"))

    if not exists():
        try:
            client.post("domains/", None, {"name": name, "authoritative": False})
        except RefusedError:
            if not exists():
                raise


def normal_cidr(cidr: str) -> str:
    """MAAS drops host bits."""
    try:
        return str(ipaddress.ip_network(cidr, strict=False))
    except ValueError as error:
        raise DrydockError(str(error)) from error


def normal_ip(address: str) -> str:
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        return address
