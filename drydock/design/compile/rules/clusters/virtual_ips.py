"""A cluster's virtual IP is a free address of its network, and agrees with its endpoint."""

from collections.abc import Iterable, Iterator
from ipaddress import ip_address

from drydock.design.compile.rules.rule import Fault, IpAddress, Rule, Scope
from drydock.objects.cluster_documents import API_PORT, Cluster, Endpoint
from drydock.objects.documents import DocumentId


def check(scope: Scope) -> Iterator[Fault]:
    first_with: dict[str, str] = {}
    for name, cluster in scope.site.clusters.items():
        if cluster.virtual_ip is None:
            continue
        identity, address = DocumentId("Cluster", name), ip_address(cluster.virtual_ip)
        template = scope.site.cluster_templates.get(cluster.template)
        if template and template.engine != "kubeadm":
            yield Fault(identity, ("virtual_ip",), f"the {template.engine} engine cannot hold one")
        if (first := first_with.setdefault(cluster.virtual_ip, name)) != name:
            detail = f"{address} is also the virtual_ip of {first}"
            yield Fault(identity, ("virtual_ip",), detail, others=(DocumentId("Cluster", first),))
        if use := next(_other_uses(scope, cluster, address), None):
            yield Fault(identity, ("virtual_ip",), f"{address} is {use}")
        if cluster.endpoint:
            host, port = Endpoint.parse(cluster.endpoint)
            if port != API_PORT or scope.address(host) not in (None, address):
                detail = f"with a virtual_ip, it is a name for that address, on port {API_PORT}"
                yield Fault(identity, ("endpoint",), detail)


def _other_uses(scope: Scope, cluster: Cluster, address: IpAddress) -> Iterator[str]:
    if (subnet := scope.subnets.get(cluster.network)) is None:
        return
    network = scope.site.networks[cluster.network]
    if address not in subnet:
        yield f"not in network {cluster.network}, {subnet}"
    if address == subnet[0] or (subnet.version == 4 and address == subnet[-1]):
        yield f"the network address or the broadcast address of {subnet}"
    servers: dict[str, Iterable[str | None]] = {
        "a gateway": [route.gateway for route in network.routes],
        "a name server": network.dns.server_list,
        "the DHCP relay": [network.dhcp_relay.self_ip] if network.dhcp_relay else [],
    }
    for role, texts in servers.items():
        if any(text and scope.address(text) == address for text in texts):
            yield f"{role} of network {cluster.network}"
    for span in network.ranges:
        start, end = scope.address(span.start), scope.address(span.end)
        if span.type == "dhcp" and start and end and int(start) <= int(address) <= int(end):
            yield f"in the DHCP range {start} to {end}"
    for name, node in scope.declared_nodes.items():
        if any(scope.address(entry.address) == address for entry in node.addressing):
            yield f"also given to {name}"


RULE = Rule("DD6003", "Virtual IP", "Choose an address of the cluster's network that nothing else has.", check)
