"""Completes what a ramdisk reports: with the design's RAID volumes among its disks, and its NICs' neighbours."""

from collections.abc import Iterable, Mapping

from drydock.design.layout.raid import disks_of_volumes
from drydock.drivers.hardware.reading import try_to_read_hardware
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.objects.effects import SaveHardware, Say
from drydock.objects.errors import TransientError
from drydock.objects.hardware.reading import Part
from drydock.objects.machines import Inventory, Nic
from drydock.objects.outcomes import Wait
from drydock.objects.progress import Key, Namespace

_VOLUMES: Key[Mapping[str, str]] = Namespace("netboot", was_flat=False).key("volumes", {})
"""By the kernel's names in this boot."""
_TRIES = 3


def find_volumes(context: StepContext, oob: Oob) -> Wait | None:
    """Ask the BMC once the machine has reported, when both see the same. Return None if there is nothing to ask."""
    if not context.node.hardware.raid or _VOLUMES.is_set(context):
        return None
    reading = try_to_read_hardware(context, oob, frozenset({Part.STORAGE}))
    if (fault := reading.faults.get(Part.STORAGE)) and context.task.run.failed_tries + 1 < _TRIES:
        raise TransientError(fault)
    disks = Inventory.model_validate(context.inbox["hello"]).disks
    found = disks_of_volumes(context.node, reading.storage or (), disks)
    said = [Say(f"Warning: its RAID volumes could not be read: {fault}")] if fault else []
    return Wait(0, "its inventory", renews=True, progress=_VOLUMES.to(found), effects=[SaveHardware(reading), *said])


def reported_inventory(context: StepContext) -> Inventory:
    """What the machine reported in this boot. Which disk is which volume is never taken from the machine's word."""
    inventory, volumes = Inventory.model_validate(context.inbox["hello"]), _VOLUMES.of(context)
    disks = tuple(disk.model_copy(update={"volume": volumes.get(disk.name)}) for disk in inventory.disks)
    late = map(Nic.model_validate, context.inbox.get("nics", {}).get("nics", ()))
    return with_links(inventory.model_copy(update={"disks": disks}), late)


def is_listening(context: StepContext) -> bool:
    """Whether the agent has said hello without its NICs' neighbours, and has yet to send them."""
    return bool(context.inbox.get("hello", {}).get("is_listening")) and "nics" not in context.inbox


def with_links(inventory: Inventory, reported: Iterable[Nic]) -> Inventory:
    """Take the neighbours and speeds from a later report of the same boot. Which NICs there are stays as it was."""
    links = {(nic.name, nic.mac): {"neighbour": nic.neighbour, "speed_mbps": nic.speed_mbps} for nic in reported}
    nics = tuple(nic.model_copy(update=links.get((nic.name, nic.mac))) for nic in inventory.nics)
    return inventory.model_copy(update={"nics": nics})
