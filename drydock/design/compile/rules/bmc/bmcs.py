"""What the rules about management controllers share."""

from collections import defaultdict
from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Scope, node_id
from drydock.design.paths import quoted
from drydock.objects.findings import Level
from drydock.objects.hosts import CREDENTIAL_KEYS
from drydock.objects.site import Bmc, Node


def sharing_a_bmc(scope: Scope) -> Iterator[list[str]]:
    """Yield each group of nodes whose power commands could reach the same machine."""
    by_endpoint: dict[object, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node in scope.site.nodes.values():
        if node.bmc.address:
            by_endpoint[_endpoint(scope, node.bmc)][_system(node.bmc)].append(node.name)
    for by_system in by_endpoint.values():
        groups = list(by_system.values())
        if None in by_system:  # A node that names no system may get any of them.
            groups = [[name for group in groups for name in group]]
        yield from (group for group in groups if len(group) > 1)


def _endpoint(scope: Scope, bmc: Bmc) -> tuple[object, str]:
    """Return the address and the port, so that two spellings of one are equal."""
    plain_http = bmc.settings.get("use_ssl", "").lower() in ("false", "no", "off", "0")
    default = {"ipmi": "623", "redfish": "80" if plain_http else "443"}.get(bmc.type or "", "")
    return scope.address(bmc.address or "") or bmc.address, bmc.settings.get("port", default).lstrip("0")


def _system(bmc: Bmc) -> str | None:
    """Return the Id that `oob.system_id` gives as an Id or a path. IPMI has no such thing."""
    given = bmc.settings.get("system_id") if bmc.type != "ipmi" else None
    return given.rstrip("/").rpartition("/")[2].lower() if given else None


def login_faults(node: Node) -> Iterator[Fault]:
    """Check what a driver needs to log in to a BMC on the node's `oob.network`."""
    identity, settings = node_id(node.name), node.bmc.settings
    lacking = [key for key in ("network", "account") if not settings.get(key)]
    if not any(key in settings for key in CREDENTIAL_KEYS):
        lacking.append("credential")
    for key in lacking:
        yield Fault(identity, ("oob",), f"{node.bmc.type} needs oob.{key}")
    if settings.get("network") and node.bmc.address is None:
        yield Fault(identity, ("addressing",), f"it has no static address on oob.network {quoted(settings['network'])}")


def mac_faults(scope: Scope) -> Iterator[Fault]:
    """Check `oob.mac`. These are warnings, since `oob` is an open map and a BMC may have its address already."""
    first_with: dict[str, Node] = {}
    first_at: dict[str, Node] = {}
    booting = {node.boot_mac: node.name for node in scope.site.nodes.values()}
    for node in (node for node in scope.site.nodes.values() if "mac" in node.bmc.settings):
        if (mac := node.bmc.mac) is None:
            detail = "it is not a MAC address (six pairs of hex digits)"
        elif node.bmc.address is None:
            detail = "the node has no static address on oob.network"
        elif mac in booting:
            detail = f"{mac} is also the boot_mac of {booting[mac]}"
        elif (first := first_with.setdefault(mac, node)).bmc.address != node.bmc.address:
            detail = f"{mac} is also the oob.mac of {first.name}, whose BMC has another address"
        elif (first := first_at.setdefault(node.bmc.address, node)).bmc.mac != mac:
            detail = f"{first.name} gives the same BMC address another MAC"
        else:
            continue
        yield Fault(node_id(node.name), ("oob", "mac"), f"{detail}, so DHCP reserves nothing for it", Level.WARNING)
