"""The actions that boot a node's ramdisk and write no disk. The node driver brings their recipes, if it can."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, StrictBool

from drydock.actions.declaration import Backend
from drydock.actions.node_action import NodeAction
from drydock.actions.options import Options
from drydock.objects.errors import BadRequestError
from drydock.objects.tasks import Disruption, TaskRequest


class UnrescueOptions(Options):
    leave_off: StrictBool = Field(False, description="With unrescue_nodes: do not start the node's system.")


@dataclass(frozen=True, kw_only=True)
class Visit(NodeAction):
    """An action that not every node driver has a recipe for."""

    def request(self, body: Mapping[str, Any], backend: Backend) -> TaskRequest:
        wanted = super().request(body, backend)
        if self.subtask not in backend.registry.of_subtasks:
            raise BadRequestError(
                f"This service's node driver cannot {self.name}, which needs the ramdisk of the netboot driver. "
                "With MAAS, use its own rescue mode and commissioning"
            )
        # A forgotten filter would take the whole site out of service, and leave it so.
        stays_down = self.disruption is Disruption.ALWAYS and not self.boots_system
        if stays_down and wanted.node_filter is None and not body.get("all_nodes"):
            raise BadRequestError(f'{self.name} needs a node_filter, or "all_nodes": true')
        return wanted


INSPECT_NODES = Visit(
    name="inspect_nodes",
    summary="Take nodes' inventories anew, and return the deployed ones to service.",
    subtask="inspect_node",
    recipe=None,
    disruption=Disruption.ALWAYS,
    boots_system=True,
)
RESCUE_NODES = Visit(
    name="rescue_nodes",
    summary="Boot nodes into the ramdisk, for a person to log in and repair them.",
    subtask="rescue_node",
    recipe=None,
    disruption=Disruption.ALWAYS,
)
# The rescue has drained the node already. A lock or protection still stops this, at its first request to the BMC.
UNRESCUE_NODES = Visit(
    name="unrescue_nodes",
    summary="Return rescued nodes to their systems.",
    subtask="unrescue_node",
    options=UnrescueOptions,
    recipe=None,
    boots_system=True,
)
