"""A recipe as the engine runs it: in phases, behind the gate, and with the hooks of other features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from drydock.drivers.steps import Recipe, Step
from drydock.objects.effects import Effect, SaveNode
from drydock.objects.machines import NodeRecord
from drydock.objects.site import Site
from drydock.objects.tasks import Disruption, Phase, Task


@dataclass(frozen=True, slots=True)
class Procedure:
    """All that the engine knows of one kind of task."""

    recipe: Recipe
    disruption: Disruption = Disruption.NEVER
    writes_disks: bool = False
    """Whether it counts against the site-wide cap on installs and erasures."""
    site_for: Callable[[Task, Site, NodeRecord | None], Site] = lambda task, site, record: site
    """Returns the design as the steps are to see it. Clean-up steps see the plain one, which cannot fail to load."""
    on_save: Callable[[Task, NodeRecord | None, SaveNode], Sequence[Effect]] = lambda task, before, effect: [effect]
    """Returns what to store in place of a step's `SaveNode`, in the same transaction."""


def in_phases(recipe: Recipe, added: Sequence[Step] = ()) -> Recipe:
    """Return the recipe with the steps that other features have `added` to its phases, all in their running order."""
    guard_end = next((position + 1 for position, step in enumerate(recipe.steps) if step.is_guard), 0)
    own = [
        replace(step, phase=Phase.GUARD) if position < guard_end and step.phase is Phase.WORK else step
        for position, step in enumerate(recipe.steps)
    ]
    steps = [*own, *(step for step in added if step.phase is not Phase.CLEAN_UP)]
    if any(step.phase is Phase.BEFORE_DISRUPTION for step in steps):
        steps += [
            replace(step, name=f"precheck_{step.name}", timeout=step.timeout or step.name, phase=Phase.TRIAL)
            for step in own
            if step.phase is Phase.GUARD
        ]
    cleanup = (*recipe.cleanup, *(step for step in added if step.phase is Phase.CLEAN_UP))
    return replace(recipe, steps=tuple(sorted(steps, key=lambda step: step.phase)), cleanup=cleanup)
