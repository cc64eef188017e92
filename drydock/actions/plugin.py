"""All that a plugin needs in order to declare an action."""

from drydock.actions.declaration import ActionServices
from drydock.actions.node_action import NodeAction
from drydock.actions.options import Options
from drydock.objects.tasks import Disruption, Phase

__all__ = ["ActionServices", "Disruption", "NodeAction", "Options", "Phase"]
