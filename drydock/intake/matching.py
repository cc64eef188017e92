"""Finds the node that a row already has in the design, and how the two differ."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from drydock.design.compile.rules.rule import IpAddress
from drydock.design.paths import quoted
from drydock.intake import values
from drydock.intake.profiles import Catalogue
from drydock.intake.rows import BadValueError, Remarks, Row
from drydock.objects.hosts import Cable
from drydock.objects.site import Node

# The strongest evidence comes first, so that a node which a person has renamed is still found.
_KEYS: Mapping[str, tuple[Callable[[Row], str | None], Callable[[Node], str | None]]] = {
    "serial": (lambda row: row.serial, lambda node: node.serial and node.serial.strip()),
    "BMC MAC": (lambda row: row.bmc_mac, lambda node: node.bmc.mac),
    "boot MAC": (lambda row: row.boot_mac, lambda node: node.boot_mac),
    "host name": (lambda row: row.hostname, lambda node: node.name),
}


def refuse_repeats(rows: Sequence[Row], remarks: Remarks) -> None:
    """Two rows cannot have one name, serial or MAC. Nor can one row's BMC have the MAC that a host boots from."""
    first_with: dict[tuple[str, str], tuple[Row, str]] = {}
    for label, (of_row, _) in _KEYS.items():
        kind = label.split()[-1]
        for row in rows:
            if value := of_row(row):
                first, first_label = first_with.setdefault((kind, value.casefold()), (row, label))
                if first is not row or first_label != label:
                    shown = "" if value == row.password else f" {quoted(value)}"
                    remarks.fault(row, f"its {label}{shown} is also the {first_label} of {first.place}")


def note_shared_places(rows: Sequence[Row], remarks: Remarks) -> None:
    """It is no fault, since the nodes of one chassis share its position."""
    first_at: dict[tuple[str, float], Row] = {}
    for row in rows:
        if row.rack and row.position is not None and first_at.setdefault((row.rack, row.position), row) is not row:
            remarks.note(row, "an earlier machine has the same rack and position")


def match(rows: Sequence[Row], nodes: Mapping[str, Node], remarks: Remarks) -> dict[Row, Node]:
    """Pair rows with nodes, one to one. A row that is left over is a new machine."""
    matched: dict[Row, Node] = {}
    row_of: dict[str, Row] = {}
    for label, (of_row, of_node) in _KEYS.items() if nodes else ():
        by_value = {value.casefold(): node for node in nodes.values() if (value := of_node(node))}
        for row in rows:
            if row in matched or not (node := by_value.get((of_row(row) or "").casefold())):
                continue
            if (first := row_of.setdefault(node.name, row)) is row:
                matched[row] = node
            elif row not in remarks.bad_rows:
                remarks.fault(row, f"its {label} is that of the design's node {node.name}, which is {first.place}")
    return matched


def differences(row: Row, node: Node, catalogue: Catalogue) -> Iterator[str]:
    """Say where the row differs from the node. What the row leaves empty is no difference."""
    declared, oob = catalogue.nodes[node.name], node.bmc.settings
    pairs: list[tuple[str, object, object]] = [
        *((label, of_row(row), of_node(node)) for label, (of_row, of_node) in _KEYS.items()),
        ("rack", row.rack, node.rack),
        ("position", row.position, node.position),
        ("BMC port", row.bmc_port and str(row.bmc_port), oob.get("port")),
        ("BMC address", row.bmc_address, _parsed(node.bmc.address)),
    ]
    for label, theirs, ours in pairs:
        if theirs is not None and str(theirs).casefold() != str(ours).casefold():
            yield _difference(label, theirs, ours)
    if row.user and row.user != oob.get("account"):
        yield "the BMC user differs"  # It is not quoted, since it is often the password too.
    if row.profile and not catalogue.inherits_from(declared, profile := catalogue.profile(row.profile).name):
        yield _difference("profile", profile, node.host_profile)
    own_tags = {tag for tag in declared.metadata.tags if not tag.startswith("!")}
    if row.tags is not None and not own_tags <= set(row.tags) <= set(node.tags):
        yield _difference("list of tags", ", ".join(row.tags) or None, ", ".join(node.tags) or None)
    for key, value in (row.labels or {}).items():
        if value != node.labels.get(key):
            yield _difference(f"label {quoted(key)}", value, node.labels.get(key))
    yield from _of_addresses(row, node, catalogue)
    if row.cabling is not None:
        yield from _of_cables(row.cabling, node.cabling)
    elif row.boot_cable and node.host_profile and (nic := catalogue.profile(node.host_profile).boot_nic):
        yield from _of_cables({**node.cabling, nic: row.boot_cable}, node.cabling)


def _of_addresses(row: Row, node: Node, catalogue: Catalogue) -> Iterator[str]:
    held = {entry.network: _parsed(entry.address) or entry.address for entry in node.addressing}
    subnets = catalogue.pools.subnets
    for address in row.addresses:
        if address not in held.values():
            network = next((name for name in held if name in subnets and address in subnets[name]), None)
            yield _difference(f"address on {network}" if network else "address", address, held.get(network or ""))


def _of_cables(theirs: Mapping[str, Cable], ours: Mapping[str, Cable]) -> Iterator[str]:
    for nic in dict.fromkeys([*theirs, *ours]):
        there, here = (
            f"{cable.switch} port {cable.port}" if cable else None for cable in (theirs.get(nic), ours.get(nic))
        )
        if (there or "").lower() != (here or "").lower():
            yield _difference(f"cable of {quoted(nic)}", there, here)


def _difference(label: str, theirs: object, ours: object) -> str:
    return f"the {label} is {_shown(theirs)}, and in the design {_shown(ours)}"


def _shown(value: object) -> str:
    if value is None:
        return "absent"
    return quoted(value) if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else str(value)


def _parsed(text: str | None) -> IpAddress | None:
    try:
        return values.address(text or "")
    except BadValueError:
        return None
