"""No two nodes share a name, a MAC, a serial number or a BMC. Other documents that share a name draw a warning."""

from collections.abc import Iterator
from dataclasses import replace

from drydock.design.compile.rules.bmc.bmcs import sharing_a_bmc
from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, node_id
from drydock.design.paths import quoted
from drydock.objects.documents import Document
from drydock.objects.identity import Identity


def check(scope: Scope) -> Iterator[Fault]:
    yield from _names(scope)
    yield from _serials(scope)
    first_with: dict[str, str] = {}
    for name, spec in scope.declared_nodes.items():
        if (mac := spec.metadata.boot_mac) and (first := first_with.setdefault(mac, name)) != name:
            detail = f"{mac} is also the boot_mac of {first}"
            yield Fault(node_id(name), ("metadata", "boot_mac"), detail, others=(node_id(first),))
    for node in scope.site.nodes.values():
        if node.bmc.type == "libvirt" and (uri := node.bmc.settings.get("libvirt_uri")):
            domain = node.bmc.settings.get("system_id", node.name)
            if (first := first_with.setdefault(f"{uri} {domain}", node.name)) != node.name:
                detail = f"the libvirt domain {quoted(domain)} is also that of {first}"
                yield Fault(node_id(node.name), ("oob", "system_id"), detail, others=(node_id(first),))
    for first, *later in sharing_a_bmc(scope):
        for name in later:
            address = quoted(scope.site.nodes[name].bmc.address)
            detail = (
                f"its BMC at {address} is also that of {first}: neither oob.port nor oob.system_id tells them apart"
            )
            yield Fault(node_id(name), ("addressing",), detail, others=(node_id(first),))


def _serials(scope: Scope) -> Iterator[Fault]:
    first_with: dict[str, str] = {}
    for name, spec in scope.declared_nodes.items():
        if (given := spec.metadata.serial) is None:
            continue
        at = Fault(node_id(name), ("metadata", "serial"), "")
        if (serial := Identity.of(serial=given).serial) is None:
            yield replace(at, detail=f"{quoted(given)} is a placeholder, which identifies no machine: leave it out")
        elif serial != given.strip():
            yield replace(at, detail="it holds a control character, or is too long for a serial number")
        elif (first := first_with.setdefault(serial.casefold(), name)) != name:
            detail = f"{quoted(given)} is also the serial of {first}. If both machines have it, use boot_mac instead"
            yield replace(at, detail=detail, others=(node_id(first),))


def _names(scope: Scope) -> Iterator[Fault]:
    first_named: dict[tuple[str, str], Document] = {}
    for document in scope.documents:
        kind, name = document.id.kind, document.id.name
        is_node = kind == "BaremetalNode"
        # Host names are case-insensitive, and a site has one Region whatever its name.
        key = "" if kind == "Region" else name.lower() if is_node else name
        first = first_named.setdefault((kind, key), document)
        if first is not document:
            counts = "" if is_node else "; only the last counts" if name != first.id.name else "; only the first counts"
            detail = f"{first.id} is already defined at {first.source}{counts}"
            yield Fault(document.id, (), detail, error_if(is_node), (first.id,), document.source)


RULE = Rule(
    "DD5001", "Unique Identity", "Give each document its own name, and each node its own MAC, serial and BMC.", check
)
