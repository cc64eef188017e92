"""Checks that a node's BMC leads to the machine that the node's name is bound to."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.net.http import without_password
from drydock.objects.errors import DrydockError, TransientError, reworded
from drydock.objects.identity import Expectation, Identity, Kind
from drydock.objects.machines import NodeRecord, NodeState, PowerState
from drydock.objects.site import Bmc, Node

Owners = Callable[[Collection[str]], Sequence[NodeRecord]]
"""Finds the nodes that are bound to any of some `Identity.keys`."""

_FOUND_BY_NAME = ("libvirt", "manual")


class WrongMachineError(DrydockError):
    pass


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Where a BMC's report is at odds with the design's `metadata.boot_mac` and `metadata.serial`."""

    lacks_boot_mac: bool
    has_another_serial: bool
    leaves_serial_unproven: bool
    claims: tuple[tuple[str, str], ...]
    """The other nodes that the design gives this machine to, each with the key of `metadata` that does so."""


def mismatch(node: Node, seen: Identity, nodes: Iterable[Node] = ()) -> Mismatch:
    """Hold a report against the design alone. A task and `drydock probe` both judge by this."""
    has_boot_mac = node.boot_mac in seen.macs
    is_named = has_boot_mac or (node.serial and seen.serial)
    claims = []
    for other in () if is_named else nodes:
        has_serial = other.serial and seen.has_serial(other.serial)
        if other.name != node.name and (has_serial or other.boot_mac in seen.macs):
            claims.append((other.name, "serial" if has_serial else "boot_mac"))
    return Mismatch(
        lacks_boot_mac=bool(node.boot_mac and seen.macs and not seen.may_lack_macs and not has_boot_mac),
        has_another_serial=bool(node.serial and seen.serial and not seen.has_serial(node.serial)),
        leaves_serial_unproven=bool(node.serial and not is_named and node.bmc.type != "manual"),
        claims=tuple(claims),
    )


def location_of(bmc: Bmc) -> str:
    """Where the BMC is, fit to be shown and stored."""
    host, port, system = place_of(bmc)
    return host + (f" port {port}" if port else "") + (f" system {system}" if system else "")


def place_of(bmc: Bmc) -> tuple[str, str | None, str | None]:
    """Return the parts of its location: the host, the port, and the system where it controls several."""
    host = bmc.address or without_password(bmc.settings.get("libvirt_uri", "")) or f"({bmc.type})"
    system = bmc.machine_name if bmc.type in _FOUND_BY_NAME else bmc.settings.get("system_id")
    return host, bmc.settings.get("port"), system


def confirm_machine(context: StepContext, oob: Oob, owners: Owners) -> Identity:
    """Ask the BMC which machine it controls. Raise WrongMachineError unless that may be this node's.

    Raise TransientError if too little could be read to tell.
    """
    node, record = context.node, context.record
    seen, location = oob.identify(node.bmc), location_of(node.bmc)
    expected = expectation(node, record.reported, record.shared_identifiers) if record else None
    verdict = expected.is_same_machine(seen) if expected else None
    _refuse_another_serial(node, seen)
    if expected and expected.keys and verdict is None:
        raise _unconfirmed(node.bmc, seen, expected)
    # The node's past speaks for the machine only once that is known to be the same.
    _refuse_other_nodes(context, oob, owners, bind(node, record if verdict else None, seen))
    if record and expected:
        has_only_its_address = expected.keys <= expected.shared
        if verdict is False or (has_only_its_address and record.bmc != location):
            has_new_cards = expected.compare(seen, expected.shared).differ == {Kind.MAC} and not node.boot_mac
            raise WrongMachineError(
                f"the BMC at {location} reports {seen}, but {node.name} is bound to {record.identity} at {record.bmc}. "
                f"Correct the BMC address; if its board was replaced, run `drydock node accept {node.name} "
                f"--new-board`; if the whole machine was, run `drydock node forget {node.name}`"
                + ("; if only its network cards were, set metadata.boot_mac" if has_new_cards else "")
            )
    if not verdict or (record and Kind.MAC in record.reported.compare(seen).differ):
        _refuse_what_the_design_gives_away(context, seen)
    _require_the_serial(node, record if verdict else None, seen)
    return seen


def bind(node: Node, record: NodeRecord | None, seen: Identity) -> NodeRecord:
    """Return the node's record as it is to be stored, once `confirm_machine` has returned `seen`."""
    record = record or NodeRecord(name=node.name, state=NodeState.NEW, identity=seen, bmc=None)
    changes = {"bmc": location_of(node.bmc), "boot_mac": node.boot_mac, "serial": node.serial}
    return record.model_copy(update=changes | {"identity": record.identity.updated(seen)})


def expectation(node: Node, bound: Identity, shared: frozenset[str] = frozenset()) -> Expectation:
    return Expectation(**bound.model_dump(), shared=shared, boot_mac=node.boot_mac, designed_serial=node.serial)


def confirm_boot_mac(node: Node, seen: Identity) -> None:
    """Until a node is bound, only its `boot_mac` and its serial can show a wrong BMC address."""
    if mismatch(node, seen).lacks_boot_mac:
        raise WrongMachineError(
            f"the BMC at {location_of(node.bmc)} reports {seen}, without the node's boot_mac {node.boot_mac}. "
            "Correct the BMC address or the boot_mac; if the BMC does not list that card, leave boot_mac out"
        )


def confirm_expected(bmc: Bmc, seen: Identity) -> None:
    """Raise WrongMachineError if `seen` shows that the BMC does not lead to `bmc.expected`.

    Raise TransientError if it shows nothing either way.
    """
    if bmc.expected and bmc.expected.keys:
        verdict = bmc.expected.is_same_machine(seen)
        if verdict is None:
            raise _unconfirmed(bmc, seen, bmc.expected)
        if not verdict:
            serial = bmc.expected.designed_serial if isinstance(bmc.expected, Expectation) else None
            is_by_design = serial and seen.serial and not seen.has_serial(serial)
            wanted = f"the node's metadata.serial {serial}" if is_by_design else bmc.expected
            raise WrongMachineError(
                f"the BMC at {location_of(bmc)} now reports {seen}, and not {wanted}, so nothing was sent to it. "
                "Its address may have passed to another machine"
            )


def _unconfirmed(bmc: Bmc, seen: Identity, expected: Identity) -> TransientError:
    return TransientError(
        f"the BMC at {location_of(bmc)} reports {seen}, which does not show that it still controls {expected}. "
        "Its address alone proves nothing. Reset the BMC if it has lost those values; "
        f"if the machine was replaced, run `drydock node forget {bmc.node_name or 'NAME'}`"
    )


def _refuse_another_serial(node: Node, seen: Identity) -> None:
    if mismatch(node, seen).has_another_serial:
        raise WrongMachineError(
            f"the BMC at {location_of(node.bmc)} reports {seen}, but the node's metadata.serial is {node.serial}. "
            "Correct the BMC address or the serial"
        )


def _require_the_serial(node: Node, record: NodeRecord | None, seen: Identity) -> None:
    """A BMC that gives no serial number must show in another way that it has the machine which the design names."""
    if not node.serial or not mismatch(node, seen).leaves_serial_unproven:
        return
    if not (record and any(known.has_serial(node.serial) for known in (record.reported, record.inspected))):
        raise TransientError(
            f"the BMC at {location_of(node.bmc)} reports {seen}, so nothing shows that its machine has the node's "
            f"metadata.serial {node.serial}. If this BMC never gives a serial number, leave metadata.serial out"
        )


def _refuse_what_the_design_gives_away(context: StepContext, seen: Identity) -> None:
    """The design may name the machine as another node's before that node has any record."""
    if claims := mismatch(context.node, seen, context.site.nodes.values()).claims:
        other, key = claims[0]
        raise WrongMachineError(
            f"the BMC at {location_of(context.node.bmc)} reports {seen}, which has the "
            f"metadata.{key} of node {other}. Correct the BMC address"
        )


def _refuse_other_nodes(context: StepContext, oob: Oob, owners: Owners, wanted: NodeRecord) -> None:
    seen, location = wanted.identity, wanted.bmc
    for other in owners(seen.keys - wanted.shared_identifiers):
        if other.name == wanted.name or (other.identifiers and not seen.keys & other.identifiers):
            continue
        own = seen.keys - other.shared_identifiers
        is_apart = wanted.is_distinct_from(other) or bool(own and other.identifiers and not own & other.identifiers)
        if wanted.clash_with(other) or not (is_apart or _is_twin(context, oob, seen, other)):
            hint = "; if two machines report the same, give each node its boot_mac"
            raise WrongMachineError(
                f"the BMC at {location} controls the machine of node {other.name} ({seen}). "
                f"Correct the BMC address; if the node was renamed, run `drydock node forget {other.name}`"
                + ("" if seen.macs or wanted.boot_mac else hint)
            )


def _is_twin(context: StepContext, oob: Oob, seen: Identity, other: NodeRecord) -> bool:
    """Whether there are two machines that report the same: the other node's must still be where it was."""
    theirs = context.site.nodes.get(other.name)
    if theirs is None or location_of(theirs.bmc) != other.bmc:
        return False
    try:
        if other.reported.is_same_machine(oob.identify(theirs.bmc)) is not True:
            return False
        # One BMC can have two addresses. That is likelier than two values in common, and harms a machine that runs.
        is_alike = len(seen.keys & other.identifiers - other.shared_identifiers) > 1
        return not is_alike or any(oob.power_state(node.bmc) is PowerState.OFF for node in (context.node, theirs))
    except DrydockError as error:
        cause = f"it reports what the machine of node {other.name} does, whose BMC could not be checked: {error}"
        raise reworded(error, f"the BMC at {location_of(context.node.bmc)}: {cause}") from error
