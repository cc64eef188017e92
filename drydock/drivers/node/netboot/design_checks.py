"""What the driver can say of a design from its own images and settings."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from drydock.drivers.node.netboot.images import Image, ImageStore
from drydock.drivers.node.netboot.images.fit import check_suits_design
from drydock.drivers.node.netboot.media import uses_virtual_media
from drydock.drivers.node.netboot.options import Settings
from drydock.objects.documents import DocumentId
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Finding, Level
from drydock.objects.networks import Network
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed

_NAMES_SHOWN = 3


def check_images(site: Site, images: ImageStore, settings: Settings) -> Iterator[Finding]:
    users: dict[str, list[Node]] = defaultdict(list)
    for node in site.nodes.values():
        if node.image:
            users[node.image].append(node)
    for name, nodes in users.items():
        if (image := images.find(name)) is None:
            message = f"there is no image {name}, so {len(nodes)} node(s) cannot be deployed"
            yield _warning(message, nodes, "Make it with `drydock image build`, or add one with `drydock image add`.")
            continue
        yield from _misfits(image, nodes)
        if image.has_kernel is False and not _may_reach_mirror_anyway(site, settings):
            closed = {node.name: _closed_boot_networks(site, node) for node in nodes}
            if networks := sorted({network for names in closed.values() for network in names}):
                yield _warning(
                    f"the image {name} has no kernel, and the ramdisk cannot fetch one: "
                    f"the PXE network ({listed(networks)}) lacks a default route or a DNS server",
                    [node for node in nodes if closed[node.name]],
                    "Give that Network both, give the Region a proxy, or use an image that has a kernel.",
                )


def _misfits(image: Image, nodes: list[Node]) -> Iterator[Finding]:
    """These only warn, since the image may yet be replaced. A deploy is refused before it touches the power."""
    faults: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        try:
            check_suits_design(image, node)
        except DrydockError as error:
            faults[str(error)].append(node)
    for fault, unfit in faults.items():
        names = listed([node.name for node in unfit], _NAMES_SHOWN)
        yield _warning(f"{names} cannot be deployed: {fault}", unfit, "Change the design, or the image.")


def _warning(message: str, nodes: list[Node], remedy: str) -> Finding:
    documents = tuple(DocumentId("BaremetalNode", node.name) for node in nodes)
    return Finding("DD3001", Level.WARNING, message, documents, remedy=remedy)


def _may_reach_mirror_anyway(site: Site, settings: Settings) -> bool:
    """The site's own DHCP server may give a route, and a mirror that is named by its address may be next door."""
    urls = [entry.url or "" for entry in (site.region.repositories.model_extra or {}).values()]
    has_proxy = bool(site.region.proxy or settings.platform.http_proxy)
    return has_proxy or settings.proxy_dhcp or any(map(_names_an_address, urls))


def _names_an_address(url: str) -> bool:
    try:
        ipaddress.ip_address(urlsplit(url).hostname or "")
    except ValueError:
        return False
    return True


def _closed_boot_networks(site: Site, node: Node) -> list[str]:
    """Return the networks from which the node's ramdisk may get its lease, if none of them leads anywhere."""
    with suppress(DrydockError):  # The task that boots the node reports a bad setting.
        if uses_virtual_media(node):
            return []
    served = [
        name
        for name, network in site.networks.items()
        if network.is_managed and any(entry.type == "dhcp" for entry in network.ranges)
    ]
    own = [name for name in served if any(name in one.networks for one in node.interfaces.values())] or served
    return [] if any(_leads_out(site.networks[name]) for name in own) else own


def _leads_out(network: Network) -> bool:
    return bool(network.dns.server_list) and any(route.is_default and route.gateway for route in network.routes)
