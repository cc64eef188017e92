"""The steps of a root task: pin the design, fan out, and wait for the subtasks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import NewSubtask, OpenGate, PinDesign, QueueSubtasks, Say
from drydock.objects.filters import NodeFilter
from drydock.objects.findings import Finding, Level
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.site import Site
from drydock.objects.tasks import Action
from drydock.orchestrator.cookbook import Cookbook
from drydock.orchestrator.fan_out import LOOK_AGAIN_SECONDS, PROTECTED, FanOut, Work
from drydock.orchestrator.library import DesignLibrary

_MAX_FINDINGS = 500


class RootSteps:
    def __init__(
        self, library: DesignLibrary, check_design: Callable[[Site], Sequence[Finding]], tries: int, fan_out: FanOut
    ) -> None:
        self._library = library
        self._check_design = check_design
        self._tries = tries
        self._fan_out = fan_out
        self.load_design = Step("load_design", self._load, Pool.DESIGN, tries=tries)

    def validation(self) -> Recipe:
        return Recipe((Step("validate_design", self._validate, Pool.DESIGN, tries=self._tries),))

    def for_site(self, subtasks: Sequence[NewSubtask]) -> Recipe:
        """The subtasks run one after another, whatever became of those before."""
        in_turn = tuple(replace(subtask, gate=gate) for gate, subtask in enumerate(subtasks))
        return self._fanning_out(lambda context: Done(effects=[QueueSubtasks(in_turn), OpenGate(0)]))

    def for_nodes(self, work_of: Callable[[StepContext], Work]) -> Recipe:
        return self._fanning_out(lambda context: self._fan_out.queue(context, work_of(context)))

    def _fanning_out(self, queue: Callable[[StepContext], Outcome]) -> Recipe:
        def queue_in_turn(context: StepContext) -> Outcome:
            if context.task.cancelled:
                return Failed(f"cancelled by {context.task.cancelled_by}")
            # Without this, a destroy posted just after a deploy could overtake it while the design is being fetched.
            if context.family.ahead:
                return Wait(LOOK_AGAIN_SECONDS, f"task {context.family.ahead}, which was posted earlier")
            return queue(context)

        return Recipe(
            (
                self.load_design,
                Step("queue_subtasks", queue_in_turn, Pool.ENGINE, supervises=True),
                Step("await_subtasks", self._fan_out.supervise, Pool.ENGINE, supervises=True),
            )
        )

    def _load(self, context: StepContext) -> Outcome:
        if context.task.design_digest:  # A plan has pinned it.
            return Done()
        loaded = self._library.load(context.task.design_ref)
        if loaded.design.errors:
            raise loaded.design.invalid()
        return Done(effects=[PinDesign(loaded.digest, loaded.snapshot)])

    def _validate(self, context: StepContext) -> Outcome:
        design = self._library.load(context.task.design_ref).design
        findings = [*design.findings, *(self._check_design(design.site) if design.is_whole else ())]
        errors = [finding for finding in findings if finding.level is Level.ERROR]
        warnings = [finding for finding in findings if finding.level is Level.WARNING]
        said = [
            Say(f"{finding.level} {finding.code}: {finding}", error=finding.level is Level.ERROR)
            for finding in [*errors, *warnings][:_MAX_FINDINGS]
        ]
        if errors:
            return Failed(f"the design has {len(errors)} error(s)", effects=said)
        return Done(effects=[*said, Say("The design is valid.")])


def selected_work(context: StepContext, action: Action, cookbook: Cookbook) -> Work:
    """One subtask for each node that the task's filter selects or names."""
    given, site = context.task.node_filter, context.site
    node_filter = None if given is None else NodeFilter.model_validate(given)
    of_nodes = []
    for node in site.select(node_filter):
        subtask = cookbook.subtask(action.singular, node_name=node.name, oob_type=node.bmc.type)
        of_nodes.append((node, replace(subtask, refusal=PROTECTED) if node.protected and action.disrupts else subtask))
    refused = [
        replace(cookbook.subtask(action.singular, node_name=name), refusal="the design has no such node")
        for name in (sorted(node_filter.named_nodes - site.nodes.keys()) if node_filter else ())
    ]
    notes = []
    if node_filter and node_filter.may_select_more_than_meant:
        notes.append("Warning: node_labels selects nodes that have any of its pairs, even in an intersection.")
    return Work(of_nodes, refused, spares_deployed=action is Action.DEPLOY_NODES, notes=notes)
