"""The steps of a root task: pin the design, fan out, and wait for the subtasks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from drydock.actions.images import ImageVersions
from drydock.actions.retries import CHECK_RETRY
from drydock.actions.rollouts.fan_out import LOOK_AGAIN_SECONDS, FanOut, Work
from drydock.design.cache import DesignCache, LoadedDesign
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Effect, NewSubtask, OpenGate, PinDesign, QueueSubtasks, Say
from drydock.objects.errors import DrydockError
from drydock.objects.filters import NodeFilter
from drydock.objects.findings import Finding, Level
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.site import Site
from drydock.objects.tasks import Action
from drydock.orchestrator.gate import Locks, refusal_of
from drydock.orchestrator.registry import ActionRegistry

PROTECTED_SINCE = "protected_since"
"""In an apply's progress: the nodes that the plan's reference protects now."""
_MAX_FINDINGS = 500
# Somebody is waiting for the cancel, and may have sent it because the design's server hangs.
_LAST_FETCH_SECONDS = 3
_SECOND_LOOK_SECONDS = 60


class RootSteps:
    def __init__(
        self,
        designs: DesignCache,
        check_design: Callable[[Site], Sequence[Finding]],
        tries: int,
        fan_out: FanOut,
        images: ImageVersions,
    ) -> None:
        self._designs = designs
        self._check_design = check_design
        self._tries = tries
        self._fan_out = fan_out
        self._images = images
        self.load_design = Step("load_design", self._load, Pool.DESIGN, tries=tries)

    def validation(self) -> Recipe:
        return Recipe((Step("validate_design", self._validate, Pool.DESIGN, tries=self._tries),))

    def for_site(self, subtasks: Sequence[NewSubtask]) -> Recipe:
        """The subtasks run one after another, whatever became of those before."""
        in_turn = tuple(replace(subtask, gate=gate) for gate, subtask in enumerate(subtasks))
        return self._fanning_out(lambda context: Done(effects=[QueueSubtasks(in_turn), OpenGate(0)]))

    def for_nodes(self, work_of: Callable[[StepContext], Work]) -> Recipe:
        def selected(context: StepContext) -> list[str]:
            work = work_of(context)
            return [*(node.name for node, _ in work.of_nodes), *(one.node_name or "" for one in work.refused)]

        recipe = self._fanning_out(lambda context: self._fan_out.queue(context, work_of(context)))
        return replace(recipe, cleanup=(self.accounting(selected),))

    def accounting(self, selected: Callable[[StepContext], Iterable[str]]) -> Step:
        """Return the clean-up step that fails each node of a task which was cancelled before its fan-out."""

        def account(context: StepContext) -> Outcome:
            task = context.task
            if not task.cancelled or context.family.subtasks:
                return Done()
            said: list[Effect] = []
            try:
                with time_limit(_LAST_FETCH_SECONDS):
                    site = context.site if task.design_digest else self._valid_design(task.design_ref).design.site
                names = list(selected(replace(context, load_site=lambda: site)))
            except DrydockError as error:
                names = sorted(NodeFilter.model_validate(task.node_filter).named_nodes) if task.node_filter else []
                said = [Say(f"Only the nodes that its filter names are listed: {error}")]
            action = Action(task.action).singular
            dropped = (NewSubtask(action, Pool.ENGINE, name, refusal="cancelled before it started") for name in names)
            return Done(effects=[*said, QueueSubtasks(tuple(dropped))])

        return Step("account_for_nodes", account, Pool.DESIGN)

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
            site, outcome = context.site, self._look_again(context)
        else:
            loaded = self._valid_design(context.task.design_ref)
            site, outcome = loaded.design.site, Done(effects=[PinDesign(loaded.digest, loaded.snapshot)])
        if not Action(context.task.action).installs:
            return outcome
        self._images.drop_old()
        return replace(outcome, effects=[*outcome.effects, *self._images.pins_for(site)])

    def _valid_design(self, reference: str) -> LoadedDesign:
        loaded = self._designs.load(reference)
        if loaded.design.errors:
            raise loaded.design.invalid()
        return loaded

    def _look_again(self, context: StepContext) -> Done:
        """Somebody may have protected a node since the plan was made."""
        try:
            with time_limit(min(seconds_left() / 2, _SECOND_LOOK_SECONDS)):
                design = self._designs.load(context.task.design_ref).design
            if not design.is_whole:
                raise design.invalid()
        except DrydockError as error:
            seconds_left()  # A call that was stopped has learnt nothing, and must be made again.
            said = f"Warning: the plan's design could not be read again, so protection is as it was pinned: {error}"
            return Done(effects=[Say(said)])
        return Done(progress={PROTECTED_SINCE: [node.name for node in design.site.nodes.values() if node.protected]})

    def _validate(self, context: StepContext) -> Outcome:
        design = self._designs.load(context.task.design_ref).design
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


def selected_work(context: StepContext, action: Action, registry: ActionRegistry, locks: Locks) -> Work:
    """One subtask for each node that the task's filter selects or names."""
    given, site = context.task.node_filter, context.site
    node_filter = None if given is None else NodeFilter.model_validate(given)
    stages = (CHECK_RETRY, action.singular) if context.task.options.repeats else ()
    of_nodes, locked = [], locks() if action.disrupts else {}
    for node in site.select(node_filter):
        subtask = registry.subtask(action.singular, *stages, node_name=node.name, oob_type=node.bmc.type)
        # The gate would refuse these too, but only after they had counted as a canary or against the failure budget.
        refusal = refusal_of(node, locked.get(node.name)) if action.disrupts else None
        of_nodes.append((node, replace(subtask, refusal=refusal)))
    refused = [
        replace(registry.subtask(action.singular, node_name=name), refusal="the design has no such node")
        for name in (sorted(node_filter.named_nodes - site.nodes.keys()) if node_filter else ())
    ]
    notes = []
    if node_filter and node_filter.may_select_more_than_meant:
        notes.append("Warning: node_labels selects nodes that have any of its pairs, even in an intersection.")
    return Work(of_nodes, refused, spares_deployed=action is Action.DEPLOY_NODES, notes=notes)
