"""Which recipe each task follows, with its steps' pools and time limits."""

from collections.abc import Collection, Mapping

from drydock.drivers.steps import Pool, Recipe, Step
from drydock.objects.effects import NewSubtask
from drydock.objects.errors import DrydockError
from drydock.objects.tasks import Action, Task
from drydock.orchestrator.cursor import RecipeCursor

DEFAULT_TIMEOUT = "drydock_timeout"
_CAPPED = {action.singular for action in Action if action.writes_disks}


class ActionRegistry:
    """It is filled at start-up, and only read after that."""

    def __init__(self, oob_types: Collection[str], timeouts: Mapping[str, float]) -> None:
        """`timeouts` are in seconds, by option name."""
        self._oob_types = oob_types
        self._timeouts = timeouts
        self.of_roots: dict[str, Recipe] = {}
        self.of_subtasks: dict[str, Recipe] = {}

    @property
    def pools(self) -> list[str]:
        return [*Pool, *(self._pool(Pool.OOB, oob_type) for oob_type in self._oob_types)]

    def subtask(
        self, action: str, *stages: str, node_name: str | None = None, oob_type: str | None = None
    ) -> NewSubtask:
        """Describe a subtask that follows the recipes of `stages` in a row, or else that of `action`."""
        names = stages or (action,)
        pool = self._first_pool(names[0], oob_type)
        return NewSubtask(action, pool, node_name, oob_type, capped=not _CAPPED.isdisjoint(names), stages=stages)

    def cursor_for(self, task: Task) -> RecipeCursor:
        present, *later = task.run.stages or (task.action,)
        return RecipeCursor(
            _recipe(self.of_subtasks if task.parent_id else self.of_roots, present),
            self._seconds_for,
            lambda step: self._pool(step.pool, task.oob_type),
            announces_steps=task.parent_id is not None,
            next_stage_pool=self._first_pool(later[0], task.oob_type) if later else None,
        )

    def _first_pool(self, action: str, oob_type: str | None) -> str:
        return self._pool(_recipe(self.of_subtasks, action).steps[0].pool, oob_type)

    def _pool(self, pool: Pool, oob_type: str | None) -> str:
        return f"{pool}.{oob_type}" if pool is Pool.OOB and oob_type in self._oob_types else pool.value

    def _seconds_for(self, step: Step) -> float:
        return self._timeouts.get(step.timeout or step.name, self._timeouts[DEFAULT_TIMEOUT])


def _recipe(recipes: Mapping[str, Recipe], action: str) -> Recipe:
    if action not in recipes:
        raise DrydockError(f"the drivers of this service cannot {action}")
    return recipes[action]
