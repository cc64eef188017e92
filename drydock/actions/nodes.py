"""The node actions that are the same whichever driver installs the machines."""

from collections.abc import Mapping
from dataclasses import replace

from drydock.actions.drift.recipe import drift_recipe
from drydock.drivers.adoption import adopt, is_adoption, warn_if_down
from drydock.drivers.binding import Owners, confirm_boot_mac, confirm_machine, location_of
from drydock.drivers.kubernetes.interface import KubernetesDriver
from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import power_step, reach_power, settle_power, still_switching
from drydock.drivers.steps import PAST_RETURN, Pool, Recipe, Step, StepContext
from drydock.objects.effects import SaveNode, Say
from drydock.objects.labels import label_faults
from drydock.objects.machines import Labelling, NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.tasks import LASTING, Action
from drydock.orchestrator.guarded_oob import MACHINE

_WAS_ON = "was_on"
MAY_STRIP_LABELS = f"{LASTING}may_strip_labels"


def common_recipes(oob: Oob, owners: Owners, kubernetes: KubernetesDriver) -> Mapping[Action, Recipe]:
    def interrogate(context: StepContext) -> Outcome:
        identity = confirm_machine(context, oob, owners)
        if context.record is None:
            confirm_boot_mac(context.node, identity)
        power = oob.power_state(replace(context.node.bmc, expected=identity))
        progress = {_WAS_ON: power is not PowerState.OFF, MACHINE: identity.model_dump(mode="json")}
        said = Say(f"The BMC reports {identity}; the power is {power}.")
        return still_switching(context, power) or Done(progress=progress, effects=[said])

    def cut_power(context: StepContext) -> Outcome:
        outcome = reach_power(context, oob, PowerState.OFF)
        return replace(outcome, progress={PAST_RETURN: True}) if isinstance(outcome, Done) else outcome

    def restore_power(context: StepContext) -> Outcome:
        """A task that is stopped half way must not leave a machine off that it found running."""
        return reach_power(context, oob, PowerState.ON) if context.progress.get(_WAS_ON) else settle_power(context, oob)

    confirm = Step("interrogate_oob", interrogate, Pool.OOB, is_guard=True)
    off, on = Step("power_off_node", cut_power, Pool.OOB, tries=None), power_step("power_on_node", oob, PowerState.ON)
    restore = (Step("restore_power", restore_power, Pool.OOB),)
    relabel = Step("relabel_node", lambda context: _relabel(context, kubernetes), Pool.KUBERNETES, tries=4)
    return {
        Action.VERIFY_NODES: Recipe((confirm,)),
        Action.POWER_ON_NODES: Recipe((confirm, on), restore),
        Action.POWER_OFF_NODES: Recipe((confirm, off), restore),
        Action.REBOOT_NODES: Recipe((confirm, off, on), restore),
        Action.RELABEL_NODES: Recipe((relabel,)),
        Action.CHECK_DRIFT: drift_recipe(oob, owners, kubernetes),
    }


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
    bound = record or NodeRecord(name=node.name, state=NodeState.NEW, identity=seen, bmc=location_of(node.bmc))
    return adopt(context, bound, power)


def _relabel(context: StepContext, kubernetes: KubernetesDriver) -> Outcome:
    node = context.node
    if not node.labels and not context.task.options.force and not context.progress.get(MAY_STRIP_LABELS):
        said = Say('Left as it is: the design gives it no labels. To strip the ones it has, send "force": true.')
        # A plan knows that the node had none before either, so only its rack has changed.
        return Finished(effects=[said, *(_remember_labels(context) if MAY_STRIP_LABELS in context.progress else ())])
    if faults := list(label_faults(node.labels)):
        return Failed("; ".join(faults))
    kubernetes.set_labels(node.name, node.labels)
    return Done(effects=_remember_labels(context))


def _remember_labels(context: StepContext) -> list[SaveNode]:
    """So that the next plan does not ask for this relabel again."""
    node, record = context.node, context.record
    if record is None or record.design_digest is None:
        return []
    applied = Labelling(over=record.design_digest, labels=dict(node.labels), rack=node.rack)
    return [] if applied == record.relabelled else [SaveNode(record.model_copy(update={"relabelled": applied}))]
