"""The recipe of every root task that has subtasks: pin the design, queue them in turn, and open their gates."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace

from drydock.actions.declaration import Backend
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.net.limits import time_limit
from drydock.objects.effects import Effect, NewSubtask, OpenGate, PinDesign, QueueSubtasks, Say
from drydock.objects.errors import DrydockError
from drydock.objects.filters import NodeFilter
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Wait
from drydock.objects.tasks import Family, ResultStatus, results_by_node
from drydock.orchestrator.procedure import Procedure

SUBTASKS = "its subtasks"
# A root is woken when there is something to do. This only bounds the harm of a wake-up that went astray.
_LOOK_AGAIN_SECONDS = 60
# Somebody is waiting for the cancel, and may have sent it because the design's server hangs.
_LAST_FETCH_SECONDS = 3


class Supervisor(ABC):
    """Runs a root task. A subclass says what to queue, and may step in whenever all released subtasks have ended."""

    queue_step = "queue_subtasks"
    subtask: str | None = None
    """The action of each node's subtask, if that is the same for all."""

    def __init__(self, backend: Backend, installs: bool = False) -> None:
        self._backend = backend
        self._installs = installs

    @abstractmethod
    def queue(self, context: StepContext) -> Outcome: ...

    def selected(self, context: StepContext) -> Iterable[str]:
        """Return the nodes that `queue` would give a subtask."""
        return ()

    def intervene(self, context: StepContext) -> Outcome | None:
        """Return a wait that stops part of the work, or None to go on to the next gate."""
        return None

    def conclude(self, context: StepContext) -> Outcome:
        return Finished(overall_result(context.family))

    def cleanup(self) -> Sequence[Step]:
        return ()

    def load(self, context: StepContext) -> Outcome:
        loaded = self._backend.designs.load_valid(context.task.design_ref)
        images = self._backend.images.pins_for(loaded.design.site) if self._installs else []
        return Done(effects=[PinDesign(loaded.digest, loaded.snapshot), *images])

    def procedure(self) -> Procedure:
        steps = (
            Step("load_design", self.load, Pool.DESIGN, tries=self._backend.design_tries),
            Step(self.queue_step, self._queue_in_turn, Pool.ENGINE, supervises=True),
            # It never gives up: its subtasks would go on without it, and a cluster would be unlocked.
            Step("await_subtasks", self._supervise, Pool.ENGINE, tries=None, supervises=True),
        )
        return Procedure(Recipe(steps, (*self.cleanup(), Step("account_for_nodes", self._account, Pool.DESIGN))))

    def _queue_in_turn(self, context: StepContext) -> Outcome:
        if context.task.cancelled:
            return Failed(f"cancelled by {context.task.cancelled_by}")
        # Without this, a destroy posted just after a deploy could overtake it while the design is being fetched.
        if context.family.ahead:
            return Wait(_LOOK_AGAIN_SECONDS, f"task {context.family.ahead}, which was posted earlier")
        return self.queue(context)

    def _supervise(self, context: StepContext) -> Outcome:
        if context.family.is_busy:
            return Wait(_LOOK_AGAIN_SECONDS, SUBTASKS)
        gate = context.family.next_gate
        return self.intervene(context) or (
            self.conclude(context) if gate is None else Wait(0, SUBTASKS, effects=[OpenGate(gate)])
        )

    def _account(self, context: StepContext) -> Outcome:
        """Fail each node of a task that was cancelled before its fan-out."""
        task, designs = context.task, self._backend.designs
        if context.family.is_filling:
            return Wait(0, SUBTASKS, renews=True)
        if not task.cancelled or context.family.subtasks:
            return Done()
        said: list[Effect] = []
        try:
            with time_limit(_LAST_FETCH_SECONDS):
                site = context.site if task.design_digest else designs.load_valid(task.design_ref).design.site
            names = list(self.selected(replace(context, load_site=lambda: site)))
        except DrydockError as error:
            names = sorted(NodeFilter.model_validate(task.node_filter).named_nodes) if task.node_filter else []
            said = [Say(f"Only the nodes that its filter names are listed: {error}")]
        dropped = (
            NewSubtask(self.subtask or task.action, Pool.ENGINE, name, refusal="cancelled before it started")
            for name in names
        )
        effects = [*said, QueueSubtasks(tuple(dropped))]
        # The task must not end before the last of them has been created.
        return Wait(0, SUBTASKS, effects=effects, renews=True) if names else Done(effects=effects)


def overall_result(family: Family) -> ResultStatus:
    if all(subtask.result is ResultStatus.SUCCESS for subtask in family.subtasks):
        return ResultStatus.SUCCESS
    parts = list(results_by_node(family.subtasks).values()) or [subtask.result for subtask in family.subtasks]
    return ResultStatus.PARTIAL_SUCCESS if ResultStatus.SUCCESS in parts else ResultStatus.FAILURE
