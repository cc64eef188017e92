"""`accept_nodes`: records what was changed by other means. It only reads from the BMC, and changes no machine."""

import json
from dataclasses import dataclass, replace
from functools import partial

from pydantic import Field

from drydock.actions.declaration import ActionServices, Backend
from drydock.actions.node_action import NodeAction
from drydock.actions.options import Options
from drydock.design.cache import DesignCache
from drydock.design.report.differences import Comparison
from drydock.drivers.binding import WrongMachineError, bind, confirm_boot_mac, confirm_machine, location_of
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Announce, Effect, SaveBuildData, SaveNode, Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeRecord, NodeState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.plans import FieldChange
from drydock.orchestrator.gate import lock_refusal

# The disks stay, with their names. The rest went with the old board, and would speak against the new one at its boot.
_OF_THE_BOARD = {"uuid": None, "serial": None, "boot_mac": None, "bmc_address": None, "nics": ()}


class AcceptOptions(Options):
    new_boards: tuple[str, ...] = Field(
        (), description="With accept_nodes: the nodes to bind to the machine that their BMC now reports."
    )


@dataclass(frozen=True, kw_only=True)
class Accept(NodeAction):
    """The action whose recipe reads earlier designs, which a plugin's services do not offer."""

    def register(self, backend: Backend) -> None:
        NodeAction.register(replace(self, recipe=partial(_recipe, backend.designs)), backend)


ACCEPT_NODES = Accept(
    name="accept_nodes",
    summary="Take the design as what deployed nodes now run, and touch no machine.",
    subtask="accept_node",
    options=AcceptOptions,
    recipe=None,
)


def _recipe(designs: DesignCache, services: ActionServices) -> Recipe:
    def interrogate(context: StepContext) -> Outcome:
        record = context.record
        if record and record.name in AcceptOptions.of(context).new_boards:
            return _rebind(context, record, services)
        if record is None or not record.state.meaning.is_installed:
            state = f"its state is {record.state}" if record else "`drydock node adopt` records one that runs a system"
            return Failed(f"the node is not deployed, so it has no baseline to replace: {state}")
        return _confirm(context, services)

    return Recipe(
        (
            Step("interrogate_oob", interrogate, Pool.OOB),
            Step("accept_design", partial(_accept_design, designs), Pool.DESIGN),
        )
    )


def _confirm(context: StepContext, services: ActionServices) -> Outcome:
    """A removal goes to the baseline's BMC, so a wrong address must not get into it. A BMC that is down may."""
    try:
        confirm_machine(context, services.oob, services.owners)
    except WrongMachineError:
        raise
    except DrydockError as error:
        return Done(effects=[Say(f"Warning: its BMC could not be checked: {error}")])
    return Done()


def _rebind(context: StepContext, record: NodeRecord, services: ActionServices) -> Outcome:
    """The new board must pass all that a machine does at its first binding, so it cannot be another node's."""
    node = context.node
    if why := lock_refusal(node.name, context.lock):
        return Failed(why)
    seen = confirm_machine(replace(context, record=None), services.oob, services.owners)
    confirm_boot_mac(node, seen)
    # From here on the record vouches for the machine, and a reboot or an inspection would ask nobody.
    is_named = node.boot_mac in seen.macs or (node.serial and seen.has_serial(node.serial))
    if not (is_named or record.bmc == location_of(node.bmc) or record.reported.is_same_machine(seen)):
        return Failed(
            f"its BMC was at {record.bmc}, and the one at {location_of(node.bmc)} reports {seen}, which may be "
            "somebody else's. If that is the new board, give its serial as metadata.serial, or its metadata.boot_mac"
        )
    inventory = record.inventory and record.inventory.model_copy(update=_OF_THE_BOARD)
    bound = bind(node, record.model_copy(update={"identity": seen}), seen)
    boards = {"before": record.identity.model_dump(mode="json"), "after": seen.model_dump(mode="json")}
    effects: list[Effect] = [
        SaveNode(bound.model_copy(update={"inventory": inventory, "inventory_at": None, "inspected_at": None})),
        SaveBuildData("accept:board", "application/json", json.dumps(boards)),
        Announce("bound to a new board"),
        Say(f"Bound to {seen}, in place of {record.identity}. Its next inspection or install finds its NICs."),
    ]
    return Done(effects=effects) if record.state.meaning.is_installed else Finished(effects=effects)


def _accept_design(designs: DesignCache, context: StepContext) -> Outcome:
    node, record, digest = context.node, context.record, context.task.design_digest
    if record is None:
        return Failed("the node's record has gone")
    fields: list[FieldChange] = []
    said = [Say("The design that it ran was not on record, so the differences are not known.")]
    if record.design_digest:
        baseline = designs.site(record.design_digest)
        deployed, comparison = baseline.nodes[node.name], Comparison(baseline, context.site)
        labelled = record.labelling or deployed
        fields = comparison.of_system(deployed, node) + comparison.of_placement(labelled.labels, labelled.rack, node)
        said = [Say(f"Accepted: {field}") for field in fields] or [Say("Nothing differs from its baseline.")]
    if record.state is NodeState.FAILED_BOOT_ACTIONS:
        said.append(Say("Warning: its boot actions failed, so plans reinstall it until `drydock node adopt` is run."))
    # Otherwise a plan would go on comparing the node with an image that it is now said not to run.
    image = None if any(field.field == "platform.image" for field in fields) else record.image
    accepted = {"before": record.design_digest, "after": digest, "fields": [field.model_dump() for field in fields]}
    return Done(
        effects=[
            SaveNode(record.model_copy(update={"design_digest": digest, "relabelled": None, "image": image})),
            SaveBuildData("accept:design", "application/json", json.dumps(accepted)),
            *said,
            Announce("accepted"),
        ]
    )
