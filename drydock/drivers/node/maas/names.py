"""The design's names, in the forms that MAAS accepts."""

import re
from collections.abc import Iterator

from drydock.objects.site import Node

_LONGEST_TAG = 256


def unsupported_names(node: Node) -> Iterator[str]:
    """Say which of the node's names MAAS would refuse, and cannot be given in another form."""
    for label in node.fqdn.split("."):
        if label.endswith("-"):
            yield f"MAAS refuses {label} in a host or domain name, as it ends in a hyphen"
    if any(not 0 < len(tag) <= _LONGEST_TAG for tag in node.tags):
        yield f"MAAS refuses a tag that is empty or has over {_LONGEST_TAG} characters"


def host_and_domain(node: Node) -> tuple[str, str]:
    """MAAS's host names are single labels, so the rest of a dotted name goes to the domain."""
    host, _, domain = node.fqdn.partition(".")
    return host, domain


def tag_name(text: str) -> str:
    """Host names have no underscore, so two nodes never come to share a tag."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)


def vlan_name(network: str) -> str:
    return re.sub(r"[^\w -]", "_", network)


def subnet_name(network: str) -> str:
    return re.sub(r"[^\w .:/-]", "_", network)


def fabric_name(link: str) -> str:
    # MAAS keeps `fabric-<number>` for the fabrics that it makes itself.
    return re.sub(r"^fabric-(\d+)$", r"fabric_\1", tag_name(link))
