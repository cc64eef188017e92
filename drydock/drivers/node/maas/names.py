"""The design's names, in the forms that MAAS accepts."""

import re

from drydock.objects.site import Node


def host_and_domain(node: Node) -> tuple[str, str]:
    """MAAS's host names are single labels, so the rest of a dotted name goes to the domain."""
    host, _, domain = node.fqdn.partition(".")
    return host, domain


def tag_name(text: str) -> str:
    """Host names have no underscore, so two nodes never come to share a tag."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)


def fabric_name(link: str) -> str:
    # MAAS keeps `fabric-<number>` for the fabrics that it makes itself.
    return re.sub(r"^fabric-(\d+)$", r"fabric_\1", tag_name(link))
