"""/nodes/{name}/logs."""

from dataclasses import asdict

import falcon

from drydock.actions.declaration import Backend
from drydock.actions.node_action import NodeAction
from drydock.api import params
from drydock.api.access import needs
from drydock.api.limits import Limited
from drydock.api.views import timestamp
from drydock.objects.tasks import Disruption
from drydock.store.console.logs import Cursor


class NodeLog:
    """A node's log, from a cursor on."""

    def __init__(self, backend: Backend) -> None:
        self._logs = backend.store.node_logs
        self._disruptive = [
            action.subtask
            for action in backend.actions.values()
            if isinstance(action, NodeAction) and action.disruption is not Disruption.NEVER
        ]

    @needs("read_build_data", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        given, task_id = request.get_param("cursor"), request.get_param("task")
        cursor = Cursor.parse(given) if given else None
        if not (cursor or task_id):
            cursor = self._logs.start(name, self._disruptive, params.flag(request, "follow"))
        page = self._logs.read(name, cursor, task_id)
        lines = [asdict(line) | {"time": timestamp(line.time)} for line in page.lines]
        response.media = {"lines": lines, "cursor": str(page.cursor), "is_active": page.is_active}
