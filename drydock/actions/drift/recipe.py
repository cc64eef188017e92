"""`check_drift`: each source is looked at in its own pool, and one that is silent does not hide the others."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

from drydock.actions.declaration import ActionServices
from drydock.actions.drift.comparisons import (
    Drift,
    Report,
    Unchecked,
    drift,
    of_labels,
    of_power,
    of_reading,
    of_record,
    of_volumes,
)
from drydock.actions.hardware.bios.drift import of_settings
from drydock.actions.hardware.bios.spellings import with_spellings
from drydock.actions.hardware.firmware.baseline import of_firmware
from drydock.actions.node_action import NodeAction
from drydock.drivers.binding import WrongMachineError, confirm_machine
from drydock.drivers.hardware.reading import try_to_read_hardware
from drydock.drivers.kubernetes.interface import NodeReader
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Effect, Publish, SaveBuildData, SaveHardware, Say
from drydock.objects.errors import DrydockError, PersonNeededError, TransientError
from drydock.objects.events.kinds import node_drifted
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Key, Namespace

_KEYS = Namespace("drift")
FINDINGS: Key[Sequence[dict[str, str]]] = _KEYS.key("findings", ())
_UNCHECKED: Key[Sequence[dict[str, str]]] = _KEYS.key("unchecked", ())
_FAULTS: Key[Sequence[str]] = _KEYS.key("faults", ())
_TRIES = 3
_CALL_SECONDS = 30


def _recipe(services: ActionServices) -> Recipe:
    oob, owners, kubernetes = services.oob, services.owners, services.kubernetes

    def of_stored(context: StepContext) -> Report:
        return of_record(context.site, context.node, context.record, context.now)

    def of_bmc(context: StepContext) -> Report:
        try:
            confirm_machine(context, oob, owners)
        except WrongMachineError as error:
            return [
                drift("machine", "BMC", "the node's own machine", str(error), context.now),
                Unchecked("power", "the BMC leads to another machine"),
            ]
        return of_power(context.record, oob.power_state(context.node.bmc), context.now)

    def of_cluster(context: StepContext) -> Report:
        if not isinstance(kubernetes, NodeReader):
            return [Unchecked("label", "the Kubernetes driver cannot read labels")]
        return of_labels(context.node, context.record, kubernetes.find_node(context.node.name), context.now)

    return Recipe(
        (
            _looking("check_inventory", "hardware", of_stored, Pool.ENGINE),
            _looking("check_power", "power", of_bmc, Pool.OOB),
            Step("read_hardware", partial(_read_hardware, oob), Pool.OOB, stores_power=False),
            _looking("check_labels", "label", of_cluster, Pool.KUBERNETES),
            Step("report_drift", _report, Pool.ENGINE),
        )
    )


def _looking(name: str, kind: str, look: Callable[[StepContext], Report], pool: Pool) -> Step:
    def run(context: StepContext) -> Outcome:
        faults: list[str] = []
        seconds, so_far = min(_CALL_SECONDS, seconds_left() / _TRIES), context.task.run
        # A retry that met the step's deadline would end the task without a report.
        has_another_try = so_far.failed_tries + 1 < _TRIES and context.now + 2 * seconds < (so_far.deadline or 0)
        try:
            with time_limit(seconds):
                report = list(look(context))
        except DrydockError as error:
            if has_another_try and isinstance(error, TransientError) and not isinstance(error, PersonNeededError):
                raise
            report, faults = [Unchecked(kind, str(error))], [f"{kind} could not be checked: {error}"]
        return Done(progress=_with(context, report) | _FAULTS.to([*_FAULTS.of(context), *faults]))

    return Step(name, run, pool, stores_power=False)


def _read_hardware(oob: Oob, context: StepContext) -> Outcome:
    """Each of these reads is optional, so one that fails leaves its part unchecked, and does not fail the node."""
    if any(entry["kind"] == "power" for entry in _UNCHECKED.of(context)):
        return Done()  # The BMC is silent, refuses the login, or leads to another machine.
    reading = with_spellings(context.node, try_to_read_hardware(context, oob), oob)
    report = [*of_reading(reading, context.now), *of_settings(context.node, reading, context.now)]
    report += of_volumes(context.node, reading, context.now)
    report += of_firmware(context.node, reading, context.now)
    return Done(progress=_with(context, report), effects=[SaveHardware(reading)])


def _with(context: StepContext, report: Sequence[Drift | Unchecked]) -> dict[str, object]:
    findings = [*FINDINGS.of(context), *(asdict(one) for one in report if isinstance(one, Drift))]
    unchecked = [*_UNCHECKED.of(context), *(asdict(one) for one in report if isinstance(one, Unchecked))]
    return {**FINDINGS.to(findings), **_UNCHECKED.to(unchecked)}


def _report(context: StepContext) -> Outcome:
    """Drift is an answer. The node fails only if a source gave none."""
    content = json.dumps({"findings": FINDINGS.of(context), "unchecked": _UNCHECKED.of(context)})
    said = [
        Say("Drift in {kind}, {subject}: expected {expected}; at {observed_at}, {observed}".format_map(finding))
        for finding in FINDINGS.of(context)
    ]
    effects: list[Effect] = [SaveBuildData("drift", "application/json", content), *said]
    if findings := FINDINGS.of(context):
        effects.append(Publish(node_drifted(context.node.name, context.task.parent_id, findings)))
    return Failed("; ".join(_FAULTS.of(context)), effects=effects) if _FAULTS.of(context) else Done(effects=effects)


CHECK_DRIFT = NodeAction(
    name="check_drift",
    summary="Compare nodes with the design, and change nothing.",
    subtask="check_drift",
    recipe=_recipe,
)
