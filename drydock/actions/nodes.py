"""The actions whose recipes the node driver brings."""

from drydock.actions.erasure import EraseOptions
from drydock.actions.node_action import NodeAction
from drydock.objects.tasks import Disruption

PREPARE_NODES = NodeAction(
    name="prepare_nodes",
    summary="Inspect machines, or adopt running ones.",
    subtask="prepare_node",
    recipe=None,
    disruption=Disruption.UNLESS_IDLE,
)
DEPLOY_NODES = NodeAction(
    name="deploy_nodes",
    summary="Install the nodes that are not deployed.",
    subtask="deploy_node",
    recipe=None,
    disruption=Disruption.UNLESS_IDLE,
    writes_disks=True,
    boots_system=True,
)
REDEPLOY_NODES = NodeAction(
    name="redeploy_nodes",
    summary="Install nodes anew.",
    subtask="redeploy_node",
    recipe=None,
    disruption=Disruption.ALWAYS,
    writes_disks=True,
    boots_system=True,
)
DESTROY_NODES = NodeAction(
    name="destroy_nodes",
    summary="Erase nodes' disks.",
    subtask="destroy_node",
    options=EraseOptions,
    recipe=None,
    disruption=Disruption.ALWAYS,
    writes_disks=True,
)
