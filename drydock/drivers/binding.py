"""Checks that a node's BMC leads to the machine that the node's name is bound to."""

from collections.abc import Callable, Collection, Sequence

from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.net.http import without_password
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord
from drydock.objects.site import Bmc, Node

Owners = Callable[[Collection[str]], Sequence[NodeRecord]]
"""Finds the nodes that are bound to any of some `Identity.keys`."""

_FOUND_BY_NAME = ("libvirt", "manual")


class WrongMachineError(DrydockError):
    pass


def location_of(bmc: Bmc) -> str:
    """Where the BMC is, fit to be shown and stored."""
    location = bmc.address or without_password(bmc.settings.get("libvirt_uri", "")) or f"({bmc.type})"
    if port := bmc.settings.get("port"):
        location += f" port {port}"
    if system := bmc.machine_name if bmc.type in _FOUND_BY_NAME else bmc.settings.get("system_id"):
        location += f" system {system}"
    return location


def confirm_machine(context: StepContext, oob: Oob, owners: Owners) -> Identity:
    """Ask the BMC which machine it controls. Raise WrongMachineError unless that may be this node's."""
    node, record = context.node, context.record
    seen, location = oob.identify(node.bmc), location_of(node.bmc)
    if other := next((owner.name for owner in owners(seen.keys) if owner.name != node.name), None):
        raise WrongMachineError(
            f"the BMC at {location} controls the machine of node {other} ({seen}). "
            f"Correct the BMC address; if the node was renamed, run `drydock node forget {other}`"
        )
    if record is not None and not is_same_machine(record, seen, location):
        raise WrongMachineError(
            f"the BMC at {location} reports {seen}, but {node.name} is bound to {record.identity} at {record.bmc}. "
            f"Correct the BMC address; if the machine was replaced, run `drydock node forget {node.name}`"
        )
    return seen


def confirm_boot_mac(node: Node, seen: Identity) -> None:
    """Until a node is bound, its `boot_mac` is the only thing that can show a wrong BMC address."""
    if node.boot_mac and seen.macs and not seen.may_lack_macs and node.boot_mac not in seen.macs:
        raise WrongMachineError(
            f"the BMC at {location_of(node.bmc)} reports {seen}, without the node's boot_mac {node.boot_mac}. "
            "Correct the BMC address or the boot_mac; if the BMC does not list that card, leave boot_mac out"
        )


def confirm_expected(bmc: Bmc, seen: Identity) -> None:
    """Raise WrongMachineError if `seen` shows that the BMC does not lead to `bmc.expected`."""
    if bmc.expected and bmc.expected.is_same_machine(seen) is False:
        raise WrongMachineError(
            f"the BMC at {location_of(bmc)} now reports {seen}, and not {bmc.expected}, so nothing was sent to it. "
            "Its address may have passed to another machine"
        )


def is_same_machine(record: NodeRecord, seen: Identity, location: str) -> bool:
    verdict = record.identity.is_same_machine(seen)
    return record.bmc == location if verdict is None else verdict
