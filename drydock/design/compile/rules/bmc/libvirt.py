"""A libvirt node has a `qemu+ssh` URI and a boot MAC."""

from collections.abc import Iterator
from urllib.parse import parse_qs

from drydock.design.compile.rules.rule import Fault, Rule, Scope, node_id


def check(scope: Scope) -> Iterator[Fault]:
    for node in scope.site.nodes.values():
        if node.bmc.type != "libvirt":
            continue
        identity, field = node_id(node.name), ("oob", "libvirt_uri")
        uri = node.bmc.settings.get("libvirt_uri")
        if not uri:
            yield Fault(identity, ("oob",), "libvirt needs oob.libvirt_uri")
        elif not uri.startswith("qemu+ssh"):
            yield Fault(identity, field, "the URI must start with qemu+ssh")
        elif "command" in parse_qs(uri.partition("?")[2].replace(";", "&").lower()):
            yield Fault(identity, field, "the URI's 'command' parameter would run a program on the service's host")
        if not node.boot_mac:
            yield Fault(identity, (), "a libvirt node needs metadata.boot_mac")


RULE = Rule("DD4002", "Valid Libvirt Configuration", "Set a qemu+ssh oob.libvirt_uri and metadata.boot_mac.", check)
