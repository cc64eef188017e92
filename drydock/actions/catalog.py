"""Finds the installed actions. The built-in ones are entry points like any other."""

import logging
from importlib.metadata import entry_points

from drydock.actions.declaration import Declaration
from drydock.objects.errors import ConfigurationError

LOG = logging.getLogger(__name__)
NAMESPACE = "drydock.actions"


def installed_actions() -> dict[str, Declaration]:
    """By name. One that cannot be loaded is left out, so that a broken plugin stops nothing but its own tasks."""
    actions: dict[str, Declaration] = {}
    for entry in entry_points(group=NAMESPACE):
        try:
            action = entry.load()
        except Exception:
            LOG.exception("The action %s cannot be loaded from %s", entry.name, entry.value)
            continue
        if not isinstance(action, Declaration):
            raise ConfigurationError(f"the entry point {entry.name} of {NAMESPACE} is no NodeAction: {entry.value}")
        if action.name in actions:
            raise ConfigurationError(f"two installed actions are named {action.name}; one is {entry.value}")
        actions[action.name] = action
    return dict(sorted(actions.items()))
