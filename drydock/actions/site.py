"""The actions on a site as a whole."""

from dataclasses import dataclass, replace

from drydock.actions.declaration import Backend, Declaration
from drydock.actions.supervisor import Supervisor
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import OpenGate, QueueSubtasks, Say
from drydock.objects.findings import Level
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.tasks import Action
from drydock.orchestrator.procedure import Procedure

_MAX_FINDINGS = 500


class _InTurn(Supervisor):
    """Runs the node driver's steps one after another, whatever became of those before."""

    def queue(self, context: StepContext) -> Outcome:
        subtasks = enumerate(self._backend.site_subtasks(context.task.action))
        return Done(effects=[QueueSubtasks(tuple(replace(one, gate=gate) for gate, one in subtasks)), OpenGate(0)])


@dataclass(frozen=True, kw_only=True)
class SiteAction(Declaration):
    """An action whose steps the node driver brings. Each step is a subtask."""

    queues_for_nodes = False

    def register(self, backend: Backend) -> None:
        if (steps := backend.services.node_driver.site_steps().get(Action(self.name))) is not None:
            backend.registry.of_subtasks |= {step.name: Procedure(Recipe((step,))) for step in steps}
            backend.registry.of_roots[self.name] = _InTurn(backend).procedure()


@dataclass(frozen=True, kw_only=True)
class Validation(Declaration):
    """The action that checks a design, and touches no machine."""

    queues_for_nodes = False
    keeps_to_limits = True

    def register(self, backend: Backend) -> None:
        step = Step(self.name, lambda context: _validate(context, backend), Pool.DESIGN, tries=backend.design_tries)
        backend.registry.of_roots[self.name] = Procedure(Recipe((step,)))


def _validate(context: StepContext, backend: Backend) -> Outcome:
    design = backend.designs.load(context.task.design_ref).design
    findings = [*design.findings, *(backend.services.node_driver.check_design(design.site) if design.is_whole else ())]
    errors = [finding for finding in findings if finding.level is Level.ERROR]
    warnings = [finding for finding in findings if finding.level is Level.WARNING]
    said = [
        Say(f"{finding.level} {finding.code}: {finding}", error=finding.level is Level.ERROR)
        for finding in [*errors, *warnings][:_MAX_FINDINGS]
    ]
    if errors:
        return Failed(f"the design has {len(errors)} error(s)", effects=said)
    return Done(effects=[*said, Say("The design is valid.")])


VALIDATE_DESIGN = Validation(name="validate_design", summary="Check a design.")
VERIFY_SITE = SiteAction(name="verify_site", summary="Check what the node driver needs.")
PREPARE_SITE = SiteAction(name="prepare_site", summary="Set up the site's networks, keys and repositories.")
