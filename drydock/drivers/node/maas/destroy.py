"""Erases a machine's disks, and only then deletes it from MAAS."""

from collections.abc import Sequence
from dataclasses import replace

from drydock.drivers.node.maas.guards import NEEDS_A_LOOK
from drydock.drivers.node.maas.machine_steps import INTACT_IN, RELEASES, SYSTEM_ID, TAKEN_OVER, TRIES, Maas, unexpected
from drydock.drivers.node.maas.models import RELEASABLE, UNCOMMISSIONED, Machine, Status
from drydock.drivers.node.maas.tags import drop_kernel_tag, set_key_tag
from drydock.drivers.node.records import before_order, record_of, update
from drydock.drivers.steps import Step, StepContext
from drydock.objects.effects import DropSignals, Say
from drydock.objects.erasure.levels import Erase
from drydock.objects.machines import NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Namespace

_ERASES = Namespace("maas").key("erases", False)
_NO_PROOF = Say("Warning: MAAS neither says how it erased each drive nor verifies it, so there will be no certificate.")


class Destruction:
    def __init__(self, maas: Maas) -> None:
        self._maas = maas

    def steps(self, preparation: Sequence[Step]) -> tuple[Step, ...]:
        """MAAS can erase only a machine that it has commissioned, so any other goes through `preparation` first."""
        return (
            *map(_if_it_needs_a_look, preparation),
            self._maas.step("order_erase", self._order_erase),
            self._maas.step("destroy_node", self._erase),
            Step("delete_machine", self._delete, tries=TRIES),
        )

    def _order_erase(self, context: StepContext, machine: Machine) -> Outcome:
        """Leaves the machine allocated, so that to the next step a free machine is an erased one."""
        level = Erase.of(context.task.options)
        if level is Erase.PURGE:
            return Failed("MAAS cannot promise a purge: it overwrites a drive that has no secure erase")
        if machine.status == Status.READY:
            self._maas.refuse_foreign_data(context, machine, must_see=NEEDS_A_LOOK.of(context))
            # Releasing a Ready machine succeeds and erases nothing, whatever an earlier system left on it.
            self._maas.client.post("machines/", "allocate", {"system_id": machine.system_id})
        elif machine.status not in RELEASABLE:
            return unexpected(machine, "Deployed or Ready")
        intact_in = [machine.status if machine.holds_system else Status.ALLOCATED]
        return Done(
            progress=TAKEN_OVER.to(True) | _ERASES.to(True) | INTACT_IN.to(intact_in) | before_order(context),
            effects=[
                update(context, state=NodeState.ERASING),
                DropSignals(),
                *([_NO_PROOF] if level is Erase.CLEAR else []),
            ],
        )

    def _erase(self, context: StepContext, machine: Machine) -> Outcome:
        if not _ERASES.of(context):
            return Failed("MAAS cannot erase a machine that it has not commissioned: post the task again")
        may_have_erased = RELEASES.of(context) or context.task.run.failed_tries or not INTACT_IN.of(context)
        if machine.status == Status.READY and not may_have_erased:
            # Somebody else has released it, perhaps without erasing. To erase twice does no harm.
            self._maas.client.post("machines/", "allocate", {"system_id": machine.system_id})
            return self._maas.wait("MAAS to allocate the machine")
        return self._maas.release(context, machine, {"erase": True, "quick_erase": not context.task.options.full_erase})

    def _delete(self, context: StepContext) -> Outcome:
        client = self._maas.client
        if machine := self._maas.fleet.machine(SYSTEM_ID.of(context)):
            # MAAS deletes a machine in any state, even one that has just been deployed again.
            if machine.status not in (Status.READY, *UNCOMMISSIONED):
                return unexpected(machine, "Ready")
            # MAAS keeps a machine's tags when it deletes the machine.
            set_key_tag(client, machine, None)
            drop_kernel_tag(client, context.node, machine)
            if machine.power_type == "virsh":
                # Otherwise MAAS may destroy the guest along with its record.
                client.put(machine.path, {"power_type": "manual"})
            client.delete(machine.path)
        state = NodeState.ERASED if _ERASES.of(context) else record_of(context).state
        return Done(effects=[update(context, state=state, power=PowerState.OFF, design_digest=None, relabelled=None)])


def _if_it_needs_a_look(step: Step) -> Step:
    return replace(step, run=lambda context: step.run(context) if NEEDS_A_LOOK.of(context) else Done())
