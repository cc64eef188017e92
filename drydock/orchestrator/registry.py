"""Which procedure each task follows, with its steps' pools and time limits."""

from collections.abc import Collection, Mapping

from drydock.drivers.steps import Pool, Step
from drydock.objects.effects import NewSubtask
from drydock.objects.errors import ConfigurationError, DrydockError
from drydock.objects.tasks import Task
from drydock.orchestrator.cursor import RecipeCursor
from drydock.orchestrator.procedure import Procedure

DEFAULT_TIMEOUT = "drydock_timeout"


class ActionRegistry:
    """Maps each action to its procedure. Filled at start-up and read-only afterwards."""

    def __init__(self, oob_types: Collection[str], timeouts: Mapping[str, float]) -> None:
        """`timeouts` are the options that the service and its drivers declare, in seconds."""
        self._oob_types = oob_types
        self._timeouts = timeouts
        self.step_timeouts: dict[str, float] = {}
        """In seconds: the options out of `undeclared_timeouts` that the operator has set."""
        self.of_roots: dict[str, Procedure] = {}
        self.of_subtasks: dict[str, Procedure] = {}

    @property
    def pools(self) -> list[str]:
        return [*Pool, *(self._pool(Pool.OOB, oob_type) for oob_type in self._oob_types)]

    @property
    def undeclared_timeouts(self) -> set[str]:
        """The names by which a step can be given a limit, and that have no option yet."""
        recipes = [one.recipe for one in (*self.of_roots.values(), *self.of_subtasks.values())]
        steps = [step for recipe in recipes for step in (*recipe.steps, *recipe.cleanup) if not step.supervises]
        return {name for step in steps for name in (step.name, step.timeout) if name} - self._timeouts.keys()

    def add_subtask(self, name: str, procedure: Procedure) -> None:
        if name in self.of_subtasks:
            raise ConfigurationError(f"two actions or drivers have a subtask named {name}")
        self.of_subtasks[name] = procedure

    def subtask(
        self, action: str, *stages: str, node_name: str | None = None, oob_type: str | None = None
    ) -> NewSubtask:
        """Describe a subtask that follows the recipes of `stages` in a row, or else that of `action`."""
        names = stages or (action,)
        capped = any(_procedure(self.of_subtasks, name).writes_disks for name in names)
        return NewSubtask(
            action, self._first_pool(names[0], oob_type), node_name, oob_type, capped=capped, stages=stages
        )

    def cursor_for(self, task: Task) -> RecipeCursor:
        present, *later = task.run.stages or (task.action,)
        return RecipeCursor(
            _procedure(self.of_subtasks if task.parent_id else self.of_roots, present),
            self._limit_of,
            lambda step: self._pool(step.pool, task.oob_type),
            announces_steps=task.parent_id is not None,
            next_stage_pool=self._first_pool(later[0], task.oob_type) if later else None,
        )

    def _first_pool(self, action: str, oob_type: str | None) -> str:
        return self._pool(_procedure(self.of_subtasks, action).recipe.steps[0].pool, oob_type)

    def _pool(self, pool: Pool, oob_type: str | None) -> str:
        return f"{pool}.{oob_type}" if pool is Pool.OOB and oob_type in self._oob_types else pool.value

    def _limit_of(self, step: Step) -> tuple[str, float]:
        option = step.name if step.name in self.step_timeouts else step.timeout or step.name
        seconds = self.step_timeouts.get(option) or self._timeouts.get(option)
        return (DEFAULT_TIMEOUT, self._timeouts[DEFAULT_TIMEOUT]) if seconds is None else (option, seconds)


def _procedure(procedures: Mapping[str, Procedure], action: str) -> Procedure:
    if action not in procedures:
        raise DrydockError(f"the drivers of this service cannot {action}")
    return procedures[action]
