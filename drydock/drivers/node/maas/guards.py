"""The first steps of each recipe: which machine is this, may it be taken over, and is there anything to do?

Nothing here changes MAAS or a machine.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from drydock.drivers.binding import WrongMachineError, confirm_machine, location_of
from drydock.drivers.node.maas.hardware import inventory_of
from drydock.drivers.node.maas.machine_steps import OWNER, SYSTEM_ID, TAKEN_OVER, Maas
from drydock.drivers.node.maas.models import BUSY, RELEASABLE, UNCOMMISSIONED, Controller, Machine, Status
from drydock.drivers.node.maas.names import host_and_domain
from drydock.drivers.node.maas.node_storage import unkept_disks
from drydock.drivers.node.maas.search import Match, has_own_bmc_address, search
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import DropSignals, SaveNode, Say
from drydock.objects.errors import DrydockError, PersonNeededError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome

Guard = Callable[[StepContext, Match | None], Outcome]

_SEEN, _POWER, _BMC_FAULT, _BUSY_ID = "bmc.identity", "bmc.power", "bmc.fault", "busy_id"
_BMC_TRIES = 3
_BMC_SECONDS = 30
_INSTALLED = (NodeState.DEPLOYED, NodeState.FAILED_BOOT_ACTIONS)
_PROTECTED = "refused: the node is protected (metadata.protected)"
_UNPREPARED = "the node has not been prepared: run prepare_nodes first"


class Guards:
    def __init__(self, maas: Maas) -> None:
        self._maas = maas

    def steps(self, guard: Guard) -> tuple[Step, ...]:
        return (
            Step("interrogate_oob", self._ask_bmc, Pool.OOB),
            # It may have to sit out an install that was running before the task began.
            Step("find_machine", lambda context: self._find(context, guard), timeout="deploy_node", is_guard=True),
        )

    def before_prepare(self, context: StepContext, match: Match | None) -> Outcome:
        if match is None:
            return self._before_enlisting(context)
        machine = match.host
        if isinstance(machine, Controller) or machine.status == Status.DEPLOYED:
            return _leave_deployed(context, machine)
        if machine.status in (Status.ALLOCATED, Status.FAILED_DEPLOYMENT):
            self._refuse_others(context, machine)
            return Finished(effects=[Say(f"Already commissioned, and now {machine.state}: left as it is.")])
        record = context.record
        is_named = machine.fqdn == context.node.fqdn
        if machine.status == Status.READY and is_named and record and record.state is NodeState.READY:
            return Finished(effects=[Say("Already ready: left as it is.")])
        if machine.status == Status.BROKEN and machine.distro_series:
            return Failed(
                "the machine was marked broken in MAAS while it was deployed, so it was not rebooted. "
                "Mark it fixed there, or use destroy_nodes"
            )
        if machine.status not in (Status.READY, Status.BROKEN, *UNCOMMISSIONED):
            return Failed(f"the machine is {machine.state} in MAAS, from where it cannot be commissioned")
        # One that MAAS was busy with a moment ago has only just enlisted.
        is_on = context.progress.get(_POWER, machine.power_state) in (PowerState.ON, PowerState.CHANGING)
        if machine.status == Status.NEW and is_on and _BUSY_ID not in context.progress:
            self._refuse_running(context)
        return self._take_over(context, match, machine, NodeState.COMMISSIONING)

    def before_deploy(self, context: StepContext, match: Match | None) -> Outcome:
        machine = match.host if match else None
        if machine is None and _is_running_outside(context):
            return Finished(effects=[Say("Already deployed, outside MAAS: left as it is.")])
        if isinstance(machine, Controller):
            return _leave_deployed(context, machine)
        if machine and machine.status == Status.DEPLOYED:
            if not _has_unfinished_boot_actions(context):
                return _leave_deployed(context, machine)
            if not context.wipe_is_approved:
                return Failed(
                    "the node is installed and running, but its boot actions did not succeed. "
                    "To install it again, use redeploy_nodes or name it in approve_wipes"
                )
        if machine and machine.status == Status.BROKEN:
            return Failed(f"the machine is {machine.state} in MAAS: mark it fixed there, or use redeploy_nodes")
        return self.before_redeploy(context, match)

    def before_redeploy(self, context: StepContext, match: Match | None) -> Outcome:
        if match is None:
            return Failed(_UNPREPARED)
        machine = _not_a_controller(match)
        if machine.status in UNCOMMISSIONED:
            return Failed(f"{_UNPREPARED} (in MAAS it is {machine.state})")
        if machine.status not in (Status.READY, *RELEASABLE):
            return Failed(f"the machine is {machine.state} in MAAS, from where it cannot be deployed")
        return self._take_over(context, match, machine, None)

    def before_destroy(self, context: StepContext, match: Match | None) -> Outcome:
        if match is None:
            return _nothing_to_destroy(context)
        machine = _not_a_controller(match)
        if machine.status not in (Status.READY, *RELEASABLE, *UNCOMMISSIONED):
            return Failed(f"the machine is {machine.state} in MAAS, from where it cannot be released")
        if machine.status in UNCOMMISSIONED and context.task.options.full_erase:
            return Failed(f"MAAS cannot erase a machine that is {machine.state}: run prepare_nodes first")
        if faults := list(unkept_disks(context.node)):
            return Failed("; ".join(faults))
        return self._take_over(context, match, machine, None)

    def _ask_bmc(self, context: StepContext) -> Outcome:
        """MAAS has its own way to the power, so a BMC that is down need not stop the task. A wrong one does."""
        oob = self._maas.services.oob
        try:
            with time_limit(min(_BMC_SECONDS, seconds_left() / _BMC_TRIES)):
                seen = confirm_machine(context, oob, self._maas.services.mailroom.nodes_with)
                power = oob.power_state(context.node.bmc)
        except WrongMachineError:
            raise
        except PersonNeededError:
            # Nobody is troubled about the power unless MAAS turns out not to have the machine.
            return Done(progress={_SEEN: {}})
        except DrydockError as error:
            if isinstance(error, TransientError) and context.task.run.failed_tries + 1 < _BMC_TRIES:
                raise
            said = Say(f"Warning: its BMC could not be checked: {error}")
            return Done(progress={_BMC_FAULT: str(error)}, effects=[said])
        return Done(progress={_SEEN: seen.model_dump(mode="json"), _POWER: power})

    def _find(self, context: StepContext, guard: Guard) -> Outcome:
        maas = self._maas
        machine = maas.fleet.look(context.progress[_BUSY_ID]) if _BUSY_ID in context.progress else None
        if machine is None or machine.status not in BUSY:
            match = search(maas.client, maas.fleet, context, seen_by_bmc(context))
            if match is None or isinstance(match.host, Controller) or match.host.status not in BUSY:
                return guard(context, match)
            machine = match.host
        # What the BMC said of the power will be out of date by the end of this.
        progress: dict[str, Any] = {_BUSY_ID: machine.system_id, _POWER: PowerState.CHANGING}
        return maas.wait(f"MAAS, where the machine is {machine.state}", **progress)

    def _before_enlisting(self, context: StepContext) -> Outcome:
        node, seen = context.node, seen_by_bmc(context)
        if _is_running_outside(context):
            return Finished(effects=[Say("Already deployed, outside MAAS: left as it is.")])
        if fault := context.progress.get(_BMC_FAULT):
            return Failed(f"MAAS does not know the machine, and its BMC cannot be used to boot it: {fault}")
        if node.boot_mac and seen.macs and node.boot_mac not in seen.macs:
            raise WrongMachineError(
                f"the BMC at {location_of(node.bmc)} reports {seen}, without the node's boot_mac {node.boot_mac}"
            )
        is_on = (context.progress.get(_POWER) or self._maas.services.oob.power_state(node.bmc)) != PowerState.OFF
        if context.task.options.adopt and is_on:
            record = bound_record(context, None, NodeState.DEPLOYED, design_digest=context.task.design_digest)
            said = Say("Adopted as deployed, outside MAAS. The machine was not touched.")
            return Finished(effects=[SaveNode(record.model_copy(update={"inventory": None})), said])
        if node.protected:
            return Failed(_PROTECTED)
        if not (has_own_bmc_address(context) or node.boot_mac or seen.macs):
            return Failed("there is nothing to know the machine by when it appears in MAAS: set metadata.boot_mac")
        if is_on:
            self._refuse_running(context)
        record = bound_record(context, None, NodeState.COMMISSIONING, design_digest=None)
        return Done(progress={TAKEN_OVER: True}, effects=[SaveNode(record)])

    def _refuse_running(self, context: StepContext) -> None:
        record = context.record
        is_ours = record is not None and record.state in (NodeState.COMMISSIONING, NodeState.FAILED_COMMISSIONING)
        is_installed = record is not None and record.state in _INSTALLED
        is_allowed = is_ours or (self._maas.settings.reboot_unknown_machines and not is_installed)
        if not is_allowed and not context.wipe_is_approved:
            raise DrydockError(
                "the machine is running a system that MAAS has no record of installing, so it was not rebooted. "
                f"To take it over, switch it off or name {context.node.name} in the task's approve_wipes"
            )

    def _refuse_others(self, context: StepContext, machine: Machine) -> None:
        if machine.owner not in (None, self._maas.client.user) and not context.wipe_is_approved:
            raise DrydockError(
                f"the machine belongs to MAAS user {machine.owner}. "
                f"To take it over, name {context.node.name} in the task's approve_wipes"
            )

    def _take_over(self, context: StepContext, match: Match, machine: Machine, state: NodeState | None) -> Outcome:
        """With no `state`, the record keeps its own until a later step has something to undo."""
        node, record = context.node, context.record
        if node.protected:
            return Failed(_PROTECTED)
        if machine.locked:
            return Failed("refused: the machine is locked in MAAS")
        if not match.is_certain:
            return Failed(
                f"neither the node's BMC nor a boot_mac leads to MAAS's machine {machine}, and a name is not enough. "
                "Correct the BMC address, or set metadata.boot_mac"
            )
        if record and _SEEN not in context.progress and record.bmc != location_of(node.bmc):
            return Failed(f"{node.name} is bound to the BMC at {record.bmc}, and the design's new one does not answer")
        self._refuse_others(context, machine)
        holds_system = machine.status == Status.DEPLOYED or (machine.status == Status.BROKEN and machine.distro_series)
        if holds_system and not context.wipe_is_approved:
            _refuse_other_name(context, machine)
        as_found = NodeState.DEPLOYED if holds_system else NodeState.NEW
        saved = bound_record(context, machine, state or (record.state if record else as_found))
        progress = {SYSTEM_ID: machine.system_id, OWNER: machine.owner, TAKEN_OVER: state is not None}
        return Done(progress=progress, effects=[SaveNode(saved), Say(f"In MAAS it is {machine}, {machine.state}.")])


def seen_by_bmc(context: StepContext) -> Identity:
    return Identity.model_validate(context.progress.get(_SEEN, {}))


def bound_record(context: StepContext, machine: Machine | None, state: NodeState, **changes: object) -> NodeRecord:
    """The identity binds the name to what its BMC controls, and the boot MAC binds it to a machine in MAAS."""
    node, seen = context.node, seen_by_bmc(context)
    record = context.record or NodeRecord(name=node.name, state=state, identity=seen, bmc=location_of(node.bmc))
    changes |= {"state": state, "boot_mac": node.boot_mac or (machine and machine.boot_mac) or record.boot_mac}
    if _SEEN in context.progress:
        changes |= {"bmc": location_of(node.bmc), "identity": record.identity if record.identity.keys else seen}
    if machine and record.inventory is None:
        changes["inventory"] = inventory_of(machine, {})
    return record.model_copy(update=changes)


def _leave_deployed(context: StepContext, host: Machine | Controller) -> Outcome:
    machine = host if isinstance(host, Machine) else None
    if machine:
        _refuse_other_name(context, machine)
    what = "deployed" if machine else "a MAAS rack controller"
    left = Finished(effects=[Say(f"Already {what}: left as it is.")])
    if (context.record and context.record.state is NodeState.DEPLOYED) or _has_unfinished_boot_actions(context):
        return left
    # A redeploy or a destroy may have been cancelled before MAAS heard of it. The old baseline then still holds.
    digest = (context.record and context.record.design_digest) or context.task.design_digest
    record = bound_record(context, machine, NodeState.DEPLOYED, design_digest=digest)
    return replace(left, effects=[SaveNode(record), Say(f"Adopted {host}, which is {what}. It was not touched.")])


def _refuse_other_name(context: StepContext, machine: Machine) -> None:
    if machine.hostname != host_and_domain(context.node)[0]:
        raise WrongMachineError(
            f"MAAS has this machine deployed as {machine}. Correct the node's name or its BMC address; to wipe the "
            f"machine, use destroy_nodes or redeploy_nodes and name {context.node.name} in approve_wipes"
        )


def _nothing_to_destroy(context: StepContext) -> Outcome:
    record = context.record
    if record and record.state is NodeState.ERASED:
        return Finished(effects=[Say("Already erased, and gone from MAAS.")])
    if context.task.options.full_erase:
        return Failed("MAAS does not know the machine, so it cannot erase it: run prepare_nodes first")
    if record and record.state in _INSTALLED and context.progress.get(_POWER) != PowerState.OFF:
        return Failed(
            "MAAS does not know the machine, which may still be running the node's system. Switch it off with "
            "power_off_nodes, or give it to MAAS with prepare_nodes and approve_wipes"
        )
    said = Say("Warning: MAAS does not know the machine, so no disk was erased.")
    if record is None:
        return Finished(effects=[said])
    gone = record.model_copy(update={"state": NodeState.NEW, "design_digest": None})
    return Finished(effects=[SaveNode(gone), DropSignals(), said])


def _not_a_controller(match: Match) -> Machine:
    if isinstance(match.host, Controller):
        raise DrydockError(f"refused: the node is MAAS's rack controller {match.host}")
    return match.host


def _has_unfinished_boot_actions(context: StepContext) -> bool:
    """MAAS calls a machine deployed before any of them has run."""
    record = context.record
    if record and record.state is NodeState.FAILED_DEPLOYMENT:
        # The task ended early and MAAS carried on, so nobody heard the reports.
        return any(action.signaling for action in context.site.boot_actions_of(context.node).values())
    return record is not None and record.state is NodeState.FAILED_BOOT_ACTIONS


def _is_running_outside(context: StepContext) -> bool:
    """Whether the node was adopted without ever having been a machine in MAAS."""
    record = context.record
    is_adopted = record is not None and record.state is NodeState.DEPLOYED and record.inventory is None
    return is_adopted and not context.wipe_is_approved
