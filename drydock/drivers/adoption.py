"""Recording a running machine as deployed, and saying what is known of one that is recorded so."""

from dataclasses import replace

from drydock.drivers.binding import Owners, bind, confirm_boot_mac, confirm_machine
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Announce, DropSignals, Effect, SaveNode, Say
from drydock.objects.machines import NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Failed, Finished, Outcome

# With no inventory, no later task takes the machine's disks for its own.
_NOTHING_KNOWN = {
    "inventory": None,
    "owned_disks": (),
    "written_disks": (),
    "relabelled": None,
    "outfit": None,
    "host_key": None,
    "image": None,
}


def is_adoption(context: StepContext) -> bool:
    return context.task.options.adopt and context.task.action == "prepare_node"


def adopt(context: StepContext, record: NodeRecord, power: PowerState) -> Outcome:
    """`record` is bound to the machine, whose `power` has just been read. Nothing is sent to the machine."""
    if power is not PowerState.ON:
        return Failed(f"the machine's power is {power}, so it runs no system to adopt. power_on_nodes would start it")
    changes: dict[str, object] = {"state": NodeState.DEPLOYED}
    if not record.state.meaning.is_installed:
        changes |= {**_NOTHING_KNOWN, "design_digest": context.task.design_digest}
    said = Say("Adopted as deployed. The machine was not touched.")
    saved = SaveNode(record.model_copy(update=changes), strict=True)
    return Finished(effects=[saved, DropSignals(), Announce("adopted"), said])


def warn_if_down(power: str | None) -> list[Effect]:
    """For a node that is left alone because it is deployed."""
    if power not in (PowerState.OFF, PowerState.CHANGING):
        return []
    return [Say(f"Warning: the machine's power is {power}, so its system is not running. power_on_nodes starts it.")]


def leave_or_adopt(context: StepContext, oob: Oob, owners: Owners) -> Outcome | None:
    """Do what a prepare or a deploy may still do to a protected or locked node, for a driver that has no guard."""
    node, record = context.node, context.record
    is_deployed = record is not None and record.state is NodeState.DEPLOYED
    if not is_deployed and not is_adoption(context):
        return None
    seen = confirm_machine(context, oob, owners)
    power = oob.power_state(replace(node.bmc, expected=seen))
    if is_deployed:
        return Finished(effects=[*warn_if_down(power), Say("Already deployed: left as it is.")])
    confirm_boot_mac(node, seen)
    return adopt(context, bind(node, record, seen), power)
