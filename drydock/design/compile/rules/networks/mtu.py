"""An MTU is between 1280 and 65536, and a network's is no larger than its link's."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, link_id, network_id

_LEAST, _MOST = 1280, 65536


def check(scope: Scope) -> Iterator[Fault]:
    site = scope.site
    declared = [(link_id(name), link.mtu) for name, link in site.links.items()]
    for identity, mtu in (*declared, *((network_id(name), network.mtu) for name, network in site.networks.items())):
        if mtu is not None and not _LEAST <= mtu <= _MOST:
            yield Fault(identity, ("mtu",), f"{mtu} is outside {_LEAST}..{_MOST}")
    for link_name, link in site.links.items():
        untagged = link.trunking.default_network
        for name in dict.fromkeys([*link.allowed_networks, untagged or ""]):
            network = site.networks.get(name)
            if network and network.mtu and network.mtu > link.mtu:
                configured = (link_name, name) in scope.attachments and link.is_managed and network.is_managed
                detail = f"{network.mtu} is above the MTU of its link {link_name}, {link.mtu}"
                level = error_if(name == untagged or configured)
                yield Fault(network_id(name), ("mtu",), detail, level, (link_id(link_name),))


RULE = Rule("DD2003", "MTU Rationality", "Use an MTU from 1280 to 65536 that the link can carry.", check)
