"""The names of recipes and steps. Running tasks are stored with them, so a rename strands those tasks."""

from tests.compat.surface.comparison import at, facts


def recipes_of(service):
    """Return every recipe by its stored name. Only this function knows where a service keeps them."""
    registry = service._registry
    procedures = {f"root {name}": one for name, one in registry.of_roots.items()} | registry.of_subtasks
    return {name: procedure.recipe for name, procedure in procedures.items()}


def step_surface(drivers, recipes):
    return {
        at("steps", drivers, name, track): facts(order=[step.name for step in steps])
        for name, recipe in recipes.items()
        for track, steps in (("work", recipe.steps), ("clean-up", recipe.cleanup))
        if steps
    }
