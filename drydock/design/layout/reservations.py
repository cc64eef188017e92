"""The addresses that DHCP keeps for BMCs, by the MACs in `oob.mac`."""

from collections import Counter, defaultdict

from drydock.objects.site import Site


def bmc_reservations(site: Site) -> dict[str, dict[str, str]]:
    """Return the address of each MAC, by Network. A MAC or an address that is in doubt gets no reservation."""
    wanted = {
        (node.bmc.settings.get("network", ""), node.bmc.mac, node.bmc.address)
        for node in site.nodes.values()
        if node.bmc.mac and node.bmc.address
    }
    uses = Counter(value for _, *values in wanted for value in values)
    uses.update(node.boot_mac for node in site.nodes.values() if node.boot_mac)
    reservations: dict[str, dict[str, str]] = defaultdict(dict)
    for network, mac, address in sorted(wanted):
        if uses[mac] == uses[address] == 1:
            reservations[network][mac] = address
    return dict(reservations)
