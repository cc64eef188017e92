"""The first steps of each recipe: which machine is this, may it be taken over, and is there anything to do?

Nothing here changes MAAS or a machine.
"""

from collections.abc import Callable
from dataclasses import replace

from drydock.drivers.adoption import adopt, is_adoption, warn_if_down
from drydock.drivers.binding import WrongMachineError, confirm_boot_mac, confirm_machine, location_of
from drydock.drivers.node.maas.hardware import inventory_of
from drydock.drivers.node.maas.machine_steps import BMC_IDENTITY, BMC_SECONDS, OWNER, SYSTEM_ID, TAKEN_OVER, Maas
from drydock.drivers.node.maas.models import BUSY, RELEASABLE, UNCOMMISSIONED, Controller, Machine, PowerReading, Status
from drydock.drivers.node.maas.names import host_and_domain
from drydock.drivers.node.maas.node_storage import unkept_disks, unwritten_images
from drydock.drivers.node.maas.search import Match, has_own_bmc_address, search
from drydock.drivers.node.records import save
from drydock.drivers.node.restoring import FOUND_RUNNING
from drydock.drivers.power import still_switching
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Announce, Effect, Say
from drydock.objects.errors import DrydockError, PersonNeededError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.progress import Key, Namespace

Guard = Callable[[StepContext, Match | None], Outcome]

_KEYS = Namespace("maas")
NEEDS_A_LOOK = _KEYS.key("needs_a_look", False)
"""In a destroy's progress: MAAS has not commissioned the machine, so it can neither see nor erase its disks."""
_POWER: Key[str | None] = _KEYS.key("bmc.power", None)
_BMC_FAULT = _KEYS.key("bmc.fault", "")
_BUSY_ID = _KEYS.key("busy_id", "")
_BMC_TRIES = 3
_STRANGER = "the machine is running a system that MAAS has no record of installing"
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
        machine = match.host if match else None
        if isinstance(machine, Controller) or (machine and machine.status == Status.DEPLOYED):
            return _leave_deployed(context, machine)
        if _is_running_outside(context):
            return _leave_outside(context, machine)
        if context.task.options.adopt:
            return self._adopt_outside(context, machine)
        if match is None or machine is None:
            return self._before_enlisting(context)
        if machine.status in (Status.ALLOCATED, Status.FAILED_DEPLOYMENT):
            self._refuse_others(context, machine)
            return Finished(effects=[Say(f"Already commissioned, and now {machine.state}: left as it is.")])
        is_ready = context.record and context.record.state is NodeState.READY and machine.status == Status.READY
        if is_ready and machine.fqdn == context.node.fqdn and self._is_running(context, machine) is False:
            return Finished(effects=[Say("Already ready: left as it is.")])
        if machine.holds_system:
            return Failed(
                "the machine was marked broken in MAAS while it was deployed, so it was not rebooted. "
                "Mark it fixed there, or use destroy_nodes"
            )
        if machine.status not in (Status.READY, Status.BROKEN, *UNCOMMISSIONED):
            return Failed(f"the machine is {machine.state} in MAAS, from where it cannot be commissioned")
        return self._take_over(context, match, machine, commissions=True)

    def before_deploy(self, context: StepContext, match: Match | None) -> Outcome:
        machine = match.host if match else None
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
        elif _is_running_outside(context):
            return _leave_outside(context, machine)
        if machine and machine.status == Status.BROKEN:
            return Failed(f"the machine is {machine.state} in MAAS: mark it fixed there, or use redeploy_nodes")
        return self.before_redeploy(context, match)

    def before_redeploy(self, context: StepContext, match: Match | None) -> Outcome:
        if faults := list(unwritten_images(context.node)):
            return Failed("; ".join(faults))
        if match is None:
            return Failed(_UNPREPARED)
        machine = _not_a_controller(match)
        if machine.status in UNCOMMISSIONED:
            return Failed(f"{_UNPREPARED} (in MAAS it is {machine.state})")
        if machine.status not in (Status.READY, *RELEASABLE):
            return Failed(f"the machine is {machine.state} in MAAS, from where it cannot be deployed")
        return self._take_over(context, match, machine, commissions=False)

    def before_destroy(self, context: StepContext, match: Match | None) -> Outcome:
        if faults := list(unkept_disks(context.node)):
            return Failed("; ".join(faults))
        if match is None:
            outcome = self._before_enlisting(context)
        else:
            machine = _not_a_controller(match)
            if machine.status not in (Status.READY, *RELEASABLE, *UNCOMMISSIONED):
                return Failed(f"the machine is {machine.state} in MAAS, from where it cannot be released")
            outcome = self._take_over(context, match, machine, commissions=machine.status in UNCOMMISSIONED)
        return replace(outcome, progress={**outcome.progress, **NEEDS_A_LOOK.to(TAKEN_OVER.of(outcome))})

    def _ask_bmc(self, context: StepContext) -> Outcome:
        """MAAS has its own way to the power, so a BMC that is down need not stop the task. A wrong one does."""
        oob = self._maas.services.oob
        try:
            with time_limit(min(BMC_SECONDS, seconds_left() / _BMC_TRIES)):
                seen = confirm_machine(context, oob, self._maas.services.mailroom.nodes_with)
                power = oob.power_state(replace(context.node.bmc, expected=seen))
        except WrongMachineError:
            raise
        except PersonNeededError:
            # Nobody is troubled about the power unless MAAS turns out not to have the machine.
            return Done(progress=BMC_IDENTITY.to({}))
        except DrydockError as error:
            if isinstance(error, TransientError) and context.task.run.failed_tries + 1 < _BMC_TRIES:
                raise
            said = Say(f"Warning: its BMC could not be checked: {error}")
            return Done(progress=_BMC_FAULT.to(str(error)), effects=[said])
        found = Done(progress=BMC_IDENTITY.to(seen.model_dump(mode="json")) | _POWER.to(power))
        return still_switching(context, power) or found

    def _find(self, context: StepContext, guard: Guard) -> Outcome:
        maas = self._maas
        machine = maas.fleet.look(_BUSY_ID.of(context)) if _BUSY_ID.is_set(context) else None
        if machine is None or machine.status not in BUSY:
            match = search(maas.client, maas.fleet, context, seen_by_bmc(context))
            if match is None or isinstance(match.host, Controller) or match.host.status not in BUSY:
                return guard(context, match)
            machine = match.host
        # What the BMC said of the power will be out of date by the end of this.
        progress = _BUSY_ID.to(machine.system_id) | _POWER.to(PowerState.CHANGING)
        return maas.wait(f"MAAS, where the machine is {machine.state}", progress=progress)

    def _adopt_outside(self, context: StepContext, machine: Machine | None) -> Outcome:
        """Adopt a machine on which MAAS has installed nothing."""
        if machine:
            self._refuse_others(context, machine)
        power = self._power_by_bmc(context, "tell whether it is running")
        return adopt(
            context, bound_record(context, machine, context.record.state if context.record else NodeState.NEW), power
        )

    def _before_enlisting(self, context: StepContext) -> Outcome:
        node = context.node
        is_on = self._power_by_bmc(context, "boot it") is not PowerState.OFF
        if not (has_own_bmc_address(context) or node.boot_mac or seen_by_bmc(context).macs):
            return Failed("there is nothing to know the machine by when it appears in MAAS: set metadata.boot_mac")
        if is_on:
            self._refuse_running(context)
        progress = TAKEN_OVER.to(True) | (FOUND_RUNNING.to(True) if is_on else {})
        return Done(progress=progress, effects=_begin_commissioning(context, None))

    def _power_by_bmc(self, context: StepContext, purpose: str) -> PowerState:
        """For a machine that MAAS cannot vouch for."""
        node, seen = context.node, seen_by_bmc(context)
        if fault := _BMC_FAULT.of(context):
            raise DrydockError(
                f"MAAS does not know the machine's system, and its BMC cannot be used to {purpose}: {fault}"
            )
        confirm_boot_mac(node, seen)
        return PowerState(_POWER.of(context) or self._maas.services.oob.power_state(node.bmc))

    def _is_running(self, context: StepContext, machine: Machine) -> bool | None:
        """By the BMC, or failing that by MAAS's own fresh reading. None if neither knows.

        A machine that MAAS was busy with a moment ago runs nothing of anybody else's.
        """
        if machine.holds_system and (_BUSY_ID.is_set(context) or not _POWER.of(context)):
            return machine.power_state == PowerState.ON
        if _BUSY_ID.is_set(context):
            return False
        if power := _POWER.of(context):
            return power != PowerState.OFF
        try:
            power = self._maas.client.get(PowerReading, machine.path, op="query_power_state").state
        except DrydockError:
            seconds_left()
        return {"on": True, "off": False}.get(power or "")

    def _refuse_running(self, context: StepContext, why: str = _STRANGER) -> None:
        is_installed = context.record is not None and context.record.state.meaning.is_installed
        is_allowed = self._maas.settings.reboot_unknown_machines and not is_installed
        if not is_allowed and not context.wipe_is_approved:
            raise DrydockError(
                f"{why}, so it was not rebooted. "
                f"To take it over, switch it off or name {context.node.name} in the task's approve_wipes"
            )

    def _refuse_others(self, context: StepContext, machine: Machine) -> None:
        if machine.owner not in (None, self._maas.client.user) and not context.wipe_is_approved:
            raise DrydockError(
                f"the machine belongs to MAAS user {machine.owner}. "
                f"To take it over, name {context.node.name} in the task's approve_wipes"
            )

    def _take_over(self, context: StepContext, match: Match, machine: Machine, commissions: bool) -> Outcome:
        """Unless it `commissions`, the record keeps its state until a later step has something to undo."""
        node, record = context.node, context.record
        if machine.locked:
            return Failed("refused: the machine is locked in MAAS")
        if not match.is_certain:
            return Failed(
                f"neither the node's BMC nor a boot_mac leads to MAAS's machine {machine}, and a name is not enough. "
                "Correct the BMC address, or set metadata.boot_mac"
            )
        if record and not BMC_IDENTITY.is_set(context) and record.bmc != location_of(node.bmc):
            return Failed(f"{node.name} is bound to the BMC at {record.bmc}, and the design's new one does not answer")
        self._refuse_others(context, machine)
        is_running = self._is_running(context, machine)
        if machine.holds_system and not context.wipe_is_approved:
            _refuse_other_name(context, machine)
        elif is_running is None:
            self._refuse_running(context, "neither its BMC nor MAAS can tell that the machine is off")
        elif is_running or (_is_running_outside(context) and not machine.holds_system):
            self._refuse_running(context)
        if commissions:
            saved = _begin_commissioning(context, machine)
        elif record and record.state.meaning.is_inspected:
            saved = [save(bound_record(context, machine, record.state))]
        else:
            saved = [
                save(bound_record(context, machine, NodeState.DEPLOYED if machine.holds_system else NodeState.READY))
            ]
        progress = SYSTEM_ID.to(machine.system_id) | OWNER.to(machine.owner) | TAKEN_OVER.to(commissions)
        progress |= FOUND_RUNNING.to(True) if is_running else {}
        return Done(progress=progress, effects=[*saved, Say(f"In MAAS it is {machine}, {machine.state}.")])


def _begin_commissioning(context: StepContext, machine: Machine | None) -> list[Effect]:
    """A node that is recorded as installed gets here only if MAAS has since released or lost its machine."""
    was_installed = context.record and context.record.state.meaning.is_installed
    states = [*([NodeState.NEW] if was_installed else []), NodeState.COMMISSIONING]
    changes = {} if machine else {"design_digest": None}
    return [save(bound_record(context, machine, state, **changes)) for state in states]


def seen_by_bmc(context: StepContext) -> Identity:
    return Identity.model_validate(BMC_IDENTITY.of(context))


def bound_record(context: StepContext, machine: Machine | None, state: NodeState, **changes: object) -> NodeRecord:
    """The identity binds the name to what its BMC controls, and the boot MAC binds it to a machine in MAAS."""
    node, seen = context.node, seen_by_bmc(context)
    record = context.record or NodeRecord(name=node.name, state=state, identity=seen, bmc=location_of(node.bmc))
    changes |= {"state": state, "boot_mac": node.boot_mac or (machine and machine.boot_mac) or record.boot_mac}
    if BMC_IDENTITY.is_set(context):
        changes |= {"bmc": location_of(node.bmc), "identity": record.identity.updated(seen)}
    if machine and record.inventory is None:
        changes["inventory"] = inventory_of(machine, {})
    return record.model_copy(update=changes)


def _leave_deployed(context: StepContext, host: Machine | Controller) -> Outcome:
    machine = host if isinstance(host, Machine) else None
    if machine:
        _refuse_other_name(context, machine)
    what = "deployed" if machine else "a MAAS rack controller"
    is_recorded = context.record and context.record.state is NodeState.DEPLOYED
    warnings = _warn_if_down(context, machine)
    if is_recorded or (_has_unfinished_boot_actions(context) and not is_adoption(context)):
        return Finished(effects=[*warnings, Say(f"Already {what}: left as it is.")])
    # A redeploy or a destroy may have been cancelled before MAAS heard of it. The old baseline then still holds.
    digest = (context.record and context.record.design_digest) or context.task.design_digest
    record = bound_record(context, machine, NodeState.DEPLOYED, design_digest=digest)
    said = Say(f"Adopted {host}, which is {what}. It was not touched.")
    return Finished(effects=[save(record), Announce("adopted"), *warnings, said])


def _leave_outside(context: StepContext, machine: Machine | None) -> Outcome:
    return Finished(effects=[*_warn_if_down(context, machine), Say("Already deployed, outside MAAS: left as it is.")])


def _warn_if_down(context: StepContext, machine: Machine | None) -> list[Effect]:
    by_bmc = None if _BUSY_ID.is_set(context) else _POWER.of(context)
    return warn_if_down(by_bmc or (machine.power_state if machine else None))


def _refuse_other_name(context: StepContext, machine: Machine) -> None:
    if machine.hostname != host_and_domain(context.node)[0]:
        raise WrongMachineError(
            f"MAAS has this machine deployed as {machine}. Correct the node's name or its BMC address; to wipe the "
            f"machine, use destroy_nodes or redeploy_nodes and name {context.node.name} in approve_wipes"
        )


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
    """Whether the node was adopted with a system that MAAS did not install."""
    record = context.record
    is_adopted = record is not None and record.state is NodeState.DEPLOYED and record.inventory is None
    return is_adopted and not context.wipe_is_approved
