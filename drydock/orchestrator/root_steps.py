"""The steps of a root task: pin the design, fan out, and wait for the subtasks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Effect, NewSubtask, OpenGate, PinDesign, QueueSubtasks, Say
from drydock.objects.filters import NodeFilter
from drydock.objects.findings import Finding, Level
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Wait
from drydock.objects.site import Site
from drydock.objects.tasks import Action, Family, ResultStatus, results_by_node
from drydock.orchestrator.cookbook import Cookbook
from drydock.orchestrator.library import DesignLibrary

# A root is woken when there is something to do. This only bounds the harm of a wake-up that went astray.
_LOOK_AGAIN_SECONDS = 60
_MAX_FINDINGS = 500


class RootSteps:
    def __init__(self, library: DesignLibrary, check_design: Callable[[Site], Sequence[Finding]], tries: int) -> None:
        self._library = library
        self._check_design = check_design
        self._tries = tries

    def validation(self) -> Recipe:
        return Recipe((Step("validate_design", self._validate, Pool.DESIGN, tries=self._tries),))

    def for_site(self, subtasks: Sequence[NewSubtask]) -> Recipe:
        """The subtasks run one after another."""
        in_turn = tuple(replace(subtask, gate=gate) for gate, subtask in enumerate(subtasks))
        return self._fanning_out(lambda context: Done(effects=[QueueSubtasks(in_turn), OpenGate(0)]))

    def for_nodes(self, action: Action, cookbook: Cookbook) -> Recipe:
        return self._fanning_out(lambda context: _queue_nodes(context, action, cookbook))

    def _fanning_out(self, queue: Callable[[StepContext], Outcome]) -> Recipe:
        def queue_unless_cancelled(context: StepContext) -> Outcome:
            return Failed(f"cancelled by {context.task.cancelled_by}") if context.task.cancelled else queue(context)

        return Recipe(
            (
                Step("load_design", self._load, Pool.DESIGN, tries=self._tries),
                Step("queue_subtasks", queue_unless_cancelled, Pool.ENGINE, supervises=True),
                Step("await_subtasks", _await_subtasks, Pool.ENGINE, supervises=True),
            )
        )

    def _load(self, context: StepContext) -> Outcome:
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


def _queue_nodes(context: StepContext, action: Action, cookbook: Cookbook) -> Outcome:
    # Without this, a destroy posted just after a deploy could overtake it while the design is being fetched.
    if context.family.ahead:
        return Wait(_LOOK_AGAIN_SECONDS, f"task {context.family.ahead}, which was posted earlier")
    given, site = context.task.node_filter, context.site
    node_filter = None if given is None else NodeFilter.model_validate(given)
    subtasks = []
    for node in site.select(node_filter):
        refusal = "refused: the node is protected (metadata.protected)" if node.protected and action.disrupts else None
        subtasks.append(
            replace(cookbook.subtask(action.singular, node_name=node.name, oob_type=node.bmc.type), refusal=refusal)
        )
    for name in sorted(node_filter.named_nodes - site.nodes.keys()) if node_filter else ():
        subtasks.append(
            replace(cookbook.subtask(action.singular, node_name=name), refusal="the design has no such node")
        )
    effects: list[Effect] = []
    if node_filter and node_filter.may_select_more_than_meant:
        effects.append(Say("Warning: node_labels selects nodes that have any of its pairs, even in an intersection."))
    if not subtasks:
        return Finished(effects=[*effects, Say("No nodes in scope, no work to do.")])
    effects.append(Say(f"{action} selected {len(subtasks)} node(s)."))
    return Done(effects=[*effects, QueueSubtasks(tuple(subtasks)), OpenGate(0)])


def _await_subtasks(context: StepContext) -> Outcome:
    family = context.family
    if family.is_busy:
        return Wait(_LOOK_AGAIN_SECONDS, "its subtasks")
    if family.next_gate is not None:
        return Wait(0, "its subtasks", effects=[OpenGate(family.next_gate)])
    return Finished(overall_result(family))


def overall_result(family: Family) -> ResultStatus:
    if all(subtask.result is ResultStatus.SUCCESS for subtask in family.subtasks):
        return ResultStatus.SUCCESS
    parts = list(results_by_node(family.subtasks).values()) or [subtask.result for subtask in family.subtasks]
    return ResultStatus.PARTIAL_SUCCESS if ResultStatus.SUCCESS in parts else ResultStatus.FAILURE
