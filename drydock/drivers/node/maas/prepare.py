"""From a machine that MAAS may never have seen to one that is named and Ready."""

import hashlib
import json
from dataclasses import replace

from drydock.drivers.node.maas.guards import bound_record, seen_by_bmc
from drydock.drivers.node.maas.hardware import as_build_data, details_of, inventory_of, logs_of
from drydock.drivers.node.maas.machine_steps import (
    ATTEMPTS,
    BMC_IDENTITY,
    OWNER,
    SYSTEM_ID,
    TAKEN_OVER,
    Maas,
    unexpected,
)
from drydock.drivers.node.maas.models import Machine, Status
from drydock.drivers.node.maas.names import host_and_domain
from drydock.drivers.node.maas.power_settings import power_settings
from drydock.drivers.node.maas.search import search
from drydock.drivers.node.maas.topology import ensure_domain
from drydock.drivers.node.records import save, update
from drydock.drivers.power import power_step, reach_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import DropSignals, Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootDevice, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Namespace

_ENLISTING = (Status.NEW, Status.COMMISSIONING, Status.TESTING, Status.FAILED_COMMISSIONING, Status.READY)
_SHUTDOWN_SECONDS = 180
_KEYS = Namespace("maas")
_SEARCHED = _KEYS.key("searched", "")
_COMMISSIONS = _KEYS.key("commissions", 0)


class Preparation:
    def __init__(self, maas: Maas) -> None:
        self._maas = maas

    def steps(self) -> tuple[Step, ...]:
        oob = self._maas.services.oob
        enlisting = (
            power_step("power_off_node", oob, PowerState.OFF),
            Step("set_node_boot", self._set_node_boot, Pool.OOB, tries=None),
            Step("power_on_node", self._power_on, Pool.OOB, tries=None),
            Step("identify_node", self._await_enlistment, tries=None),
        )
        return (
            *map(_while_unknown_to_maas, enlisting),
            naming_step(self._maas),
            self._maas.step("configure_hardware", self._commission),
            Step("await_power_off", self._await_power_off, Pool.OOB),
        )

    def _set_node_boot(self, context: StepContext) -> Outcome:
        # The mode is left as it is: MAAS boots either.
        self._maas.services.oob.set_boot_device(context.node.bmc, BootDevice.NETWORK, None)
        return Done()

    def _power_on(self, context: StepContext) -> Outcome:
        """A machine switches itself off after enlisting, which may all have happened since the last look."""
        oob = self._maas.services.oob
        if oob.power_state(context.node.bmc) is PowerState.ON:
            return Done()
        enlistment = self._await_enlistment(context)
        return reach_power(context, oob, PowerState.ON) if isinstance(enlistment, Wait) else enlistment

    def _await_enlistment(self, context: StepContext) -> Outcome:
        maas = self._maas
        # One list serves all the nodes that wait. Each searches only when something in it has changed.
        listed = sorted(
            (key, bmc.power_address) for key, bmc in maas.fleet.bmcs.get(maas.settings.poll_seconds).items()
        )
        digest = hashlib.sha256(json.dumps(listed).encode()).hexdigest()
        match = None
        if digest != _SEARCHED.of(context):
            match = search(maas.client, maas.fleet, context, seen_by_bmc(context))
        if match is None or not match.is_certain:
            return maas.wait("the machine to boot from the network and enlist in MAAS", progress=_SEARCHED.to(digest))
        machine = match.host
        if not isinstance(machine, Machine) or machine.status not in _ENLISTING:
            return Failed(
                f"the node turned out to be {machine}, which is already in use", progress=TAKEN_OVER.to(False)
            )
        return Done(
            progress=SYSTEM_ID.to(machine.system_id) | OWNER.to(machine.owner),
            effects=[
                save(bound_record(context, machine, NodeState.COMMISSIONING)),
                Say(f"It enlisted in MAAS as {machine}."),
            ],
        )

    def _commission(self, context: StepContext, machine: Machine) -> Outcome:
        client, attempts = self._maas.client, _COMMISSIONS.of(context)
        if machine.status == Status.READY:
            return self._record_hardware(context, machine)
        logs = logs_of(client, machine, "commission", "testing") if attempts else []
        if machine.status == Status.FAILED_TESTING:
            # MAAS commissions again only after an override, and that a fault does not matter is for a person to say.
            cause = f"the machine is {machine.state}. Repair it and test it again in MAAS, or override the result there"
            return Failed(cause, effects=logs or logs_of(client, machine, "testing"))
        if machine.status not in (Status.NEW, Status.BROKEN, Status.FAILED_COMMISSIONING):
            return unexpected(machine, "Ready")
        # In any other case somebody has aborted it, or marked it broken, and would not want it started again.
        is_worth_repeating = machine.status == Status.FAILED_COMMISSIONING or machine.is_new_though_passed
        if attempts >= (ATTEMPTS if is_worth_repeating else 1):
            return Failed(f"after {attempts} attempt(s) at commissioning, the machine is {machine.state}", effects=logs)
        form = {"enable_ssh": False, "skip_bmc_config": self._maas.settings.skip_bmc_config}
        self._maas.start(context, machine, "commission", form)
        said = [Say(f"Warning: the machine is {machine.state}. Trying again.")] if attempts else []
        return self._maas.wait("MAAS to commission the machine", [*logs, *said], _COMMISSIONS.to(attempts + 1))

    def _await_power_off(self, context: StepContext) -> Outcome:
        """MAAS calls a machine Ready while that is still shutting down, and a deploy would take it for a stranger."""
        if not _COMMISSIONS.of(context) or not BMC_IDENTITY.of(context):
            return Done()
        try:
            if self._maas.services.oob.power_state(context.node.bmc) is PowerState.OFF:
                return Done()
        except DrydockError as error:
            return Done(effects=[Say(f"Warning: its BMC could not be checked: {error}")])
        if context.now < min(context.task.run.history[-1].started + _SHUTDOWN_SECONDS, context.task.run.deadline or 0):
            return self._maas.wait("the machine to switch itself off")
        return Done(effects=[Say("Warning: the machine is still on. A deploy will need it off, or approved.")])

    def _record_hardware(self, context: StepContext, machine: Machine) -> Outcome:
        details = details_of(self._maas.client, machine)
        found = inventory_of(machine, details)
        times = {"inventory_at": context.now, "inspected_at": context.now}
        return Done(
            effects=[
                update(context, state=NodeState.READY, inventory=found, design_digest=None, **times),
                DropSignals(),
                *as_build_data(details),
                *logs_of(self._maas.client, machine, "commission", "testing"),
                Say(
                    f"Found {found.cpu_count} CPUs, {found.memory_mib} MiB, {len(found.nics)} NICs "
                    f"and {len(found.disks)} disks."
                ),
            ]
        )


def naming_step(maas: Maas) -> Step:
    """Gives the machine the node's name, and its power settings where those are Drydock's to give."""

    def name(context: StepContext, machine: Machine) -> Outcome:
        if machine.fqdn != context.node.fqdn:
            hostname, domain = host_and_domain(context.node)
            ensure_domain(maas.client, domain)
            maas.client.put(machine.path, {"hostname": hostname, "domain": domain})
        if power := power_settings(maas, context.node.bmc):
            maas.client.put(machine.path, power)
        return Done()

    # A machine that has just enlisted is still busy.
    return maas.step("name_machine", name, timeout="configure_hardware")


def _while_unknown_to_maas(step: Step) -> Step:
    """Once MAAS has the machine, only MAAS switches its power."""

    def run(context: StepContext) -> Outcome:
        return step.run(context) if TAKEN_OVER.of(context) and not SYSTEM_ID.is_set(context) else Done()

    return replace(step, run=run)
