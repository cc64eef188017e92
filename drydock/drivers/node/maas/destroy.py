"""Erases a machine's disks, and only then deletes it from MAAS."""

from drydock.drivers.node.maas.machine_steps import SYSTEM_ID, TAKEN_OVER, TRIES, Maas, unexpected
from drydock.drivers.node.maas.models import RELEASABLE, UNCOMMISSIONED, Machine, Status
from drydock.drivers.node.maas.tags import set_key_tag
from drydock.drivers.node.records import update
from drydock.drivers.steps import Step, StepContext
from drydock.objects.effects import DropSignals, Say
from drydock.objects.machines import NodeState, PowerState
from drydock.objects.outcomes import Done, Outcome

_ERASES = "erases"


class Destruction:
    def __init__(self, maas: Maas) -> None:
        self._maas = maas

    def steps(self) -> tuple[Step, ...]:
        return (
            self._maas.step("order_erase", self._order_erase),
            self._maas.step("destroy_node", self._erase),
            Step("delete_machine", self._delete, tries=TRIES),
        )

    def _order_erase(self, context: StepContext, machine: Machine) -> Outcome:
        """Leaves the machine allocated, so that to the next step a free machine is an erased one."""
        if machine.status in UNCOMMISSIONED:
            return Done(effects=[Say(f"Warning: MAAS cannot erase a machine that is {machine.status_name}.")])
        if machine.status == Status.READY:
            # Releasing a Ready machine succeeds and erases nothing, whatever an earlier system left on it.
            self._maas.client.post("machines/", "allocate", {"system_id": machine.system_id})
        elif machine.status not in RELEASABLE:
            return unexpected(machine, "Deployed or Ready")
        erasing = update(context, state=NodeState.ERASING)
        return Done(progress={TAKEN_OVER: True, _ERASES: True}, effects=[erasing, DropSignals()])

    def _erase(self, context: StepContext, machine: Machine) -> Outcome:
        if not context.progress.get(_ERASES):
            return Done()
        return self._maas.release(context, machine, {"erase": True, "quick_erase": not context.task.options.full_erase})

    def _delete(self, context: StepContext) -> Outcome:
        client = self._maas.client
        if machine := self._maas.fleet.machine(context.progress[SYSTEM_ID]):
            # MAAS deletes a machine in any state, even one that has just been deployed again.
            if machine.status not in (Status.READY, *UNCOMMISSIONED):
                return unexpected(machine, "Ready")
            set_key_tag(client, machine, None)
            if machine.power_type == "virsh":
                # Otherwise MAAS may destroy the guest along with its record.
                client.put(machine.path, {"power_type": "manual"})
            client.delete(machine.path)
        if context.progress.get(_ERASES):
            return Done(
                effects=[
                    update(context, state=NodeState.ERASED, power=PowerState.OFF, design_digest=None, relabelled=None)
                ]
            )
        return Done(effects=[update(context, state=NodeState.NEW, design_digest=None, relabelled=None), DropSignals()])
