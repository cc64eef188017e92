"""Which recipe each task follows, with its steps' pools and time limits."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from drydock.drivers.steps import Pool, Recipe, Step
from drydock.objects.effects import NewSubtask
from drydock.objects.errors import DrydockError
from drydock.objects.tasks import Action, Task
from drydock.orchestrator.course import Course
from drydock.orchestrator.root_steps import RootSteps

DEFAULT_TIMEOUT = "drydock_timeout"


class Cookbook:
    def __init__(
        self,
        roots: RootSteps,
        site_steps: Mapping[Action, Sequence[Step]],
        node_recipes: Mapping[Action, Recipe],
        oob_types: Collection[str],
        timeouts: Mapping[str, float],
    ) -> None:
        """`timeouts` are in seconds, by option name."""
        self._oob_types = oob_types
        self._timeouts = timeouts
        self._of_roots: dict[str, Recipe] = {Action.VALIDATE_DESIGN: roots.validation()}
        self._of_subtasks: dict[str, Recipe] = {}
        for action, steps in site_steps.items():
            self._of_roots[action] = roots.for_site([NewSubtask(step.name, step.pool) for step in steps])
            self._of_subtasks |= {step.name: Recipe((step,)) for step in steps}
        for action, recipe in node_recipes.items():
            self._of_roots[action] = roots.for_nodes(action, partial(self._node_subtask, action, recipe))
            self._of_subtasks[action.singular] = recipe

    @property
    def pools(self) -> list[str]:
        return [*Pool, *(self._pool(Pool.OOB, oob_type) for oob_type in self._oob_types)]

    def course_for(self, task: Task) -> Course:
        recipe = (self._of_subtasks if task.parent_id else self._of_roots).get(task.action)
        if recipe is None:
            raise DrydockError(f"the drivers of this service cannot {task.action}")
        return Course(
            recipe,
            self._seconds_for,
            lambda step: self._pool(step.pool, task.oob_type),
            announces_steps=task.parent_id is not None,
        )

    def _node_subtask(self, action: Action, recipe: Recipe, oob_type: str | None) -> NewSubtask:
        pool = self._pool(recipe.steps[0].pool, oob_type)
        return NewSubtask(action.singular, pool, oob_type=oob_type, capped=action.writes_disks)

    def _pool(self, pool: Pool, oob_type: str | None) -> str:
        return f"{pool}.{oob_type}" if pool is Pool.OOB and oob_type in self._oob_types else pool.value

    def _seconds_for(self, step: Step) -> float:
        return self._timeouts.get(step.timeout or step.name, self._timeouts[DEFAULT_TIMEOUT])
