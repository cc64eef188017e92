"""A link without trunking, like each VLAN of a trunk, carries one network, or one each for IPv4 and IPv6."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope, link_id, network_id
from drydock.design.paths import quoted
from drydock.objects.findings import Level
from drydock.objects.networks import NetworkLink


def check(scope: Scope) -> Iterator[Fault]:
    for name, link in scope.site.links.items():
        yield from (_plain_link if link.trunking.mode == "disabled" else _trunk)(scope, name, link)


def _plain_link(scope: Scope, name: str, link: NetworkLink) -> Iterator[Fault]:
    networks = [scope.site.networks.get(allowed) for allowed in link.allowed_networks]
    versions = {network.ip_version for network in networks if network and not network.vlan}
    if len(networks) > max(len(versions), 1):
        detail = "with trunking disabled, a link carries only one network, or one each for IPv4 and IPv6 with no vlan"
        yield Fault(link_id(name), ("allowed_networks",), detail)
    untagged = link.trunking.default_network
    if untagged is None:
        yield Fault(link_id(name), ("trunking",), "with trunking disabled, a link needs a default_network")
    elif (network := scope.site.networks.get(untagged)) and network.vlan:
        detail = f"trunking is disabled, but network {untagged} has a vlan"
        yield Fault(link_id(name), ("trunking", "default_network"), detail, others=(network_id(untagged),))


def _trunk(scope: Scope, name: str, link: NetworkLink) -> Iterator[Fault]:
    first_with: dict[tuple[str, int], str] = {}
    for allowed in link.allowed_networks:
        network = scope.site.networks.get(allowed)
        if not (network and network.vlan):
            continue
        if (first := first_with.setdefault((network.vlan.lstrip("0"), network.ip_version), allowed)) != allowed:
            detail = f"networks {first} and {allowed} both use VLAN {quoted(network.vlan)}"
            yield Fault(link_id(name), ("allowed_networks", allowed), detail, Level.WARNING, (network_id(allowed),))


# The title keeps Airship Drydock's spelling: its codes are not unique, so tools tell its rules apart by title.
RULE = Rule("DD2004", "Network Trunking Rationalty", "Enable 802.1q trunking, or carry one untagged network.", check)
