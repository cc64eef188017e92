"""/nodes and /discovered."""

import logging

import falcon

from drydock.api import params
from drydock.api.access import caller_of, needs
from drydock.api.errors import ApiError
from drydock.api.views import build_data_view, timestamp
from drydock.drivers.node.interface import NodeDriver
from drydock.objects.errors import DrydockError, NotFoundError
from drydock.store.store import Store

LOG = logging.getLogger(__name__)
_HISTORY = 50


class Nodes:
    def __init__(self, store: Store, driver: NodeDriver) -> None:
        self._store = store
        self._driver = driver

    @needs("read_data")
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        records = self._store.nodes.all()
        try:
            response.media = self._driver.machines(records)
        except DrydockError as error:
            raise ApiError(503, str(error)) from error


class _Resource:
    def __init__(self, store: Store) -> None:
        self._store = store


class OneNode(_Resource):
    @needs("read_data")
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        record = self._store.nodes.get(name).model_dump(mode="json", exclude={"owned_disks"})
        history = [
            {
                "task_id": task.id,
                "parent_task_id": task.parent_id,
                "action": task.action,
                "status": task.status,
                "result": task.result,
                "failure": task.run.failure,
                "created": timestamp(task.created),
                "updated": timestamp(task.updated),
            }
            for task in self._store.reports.latest_of_node(name, _HISTORY)
        ]
        response.media = record | {"history": history}

    @needs("forget_node")
    def on_delete(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        self._store.nodes.forget(name)
        LOG.info("Node %s forgotten by %s", name, caller_of(request).user)
        response.status = 204


class NodeBuildData(_Resource):
    @needs("read_build_data")
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        latest, found = params.flag(request, "latest"), self._store.nodes.build_data_of_node(name)
        if not found:
            raise NotFoundError("No build data found")
        if latest:
            found = list({data.generator: data for data in reversed(found)}.values())
        response.media = [build_data_view(data) for data in found]


class Discovered(_Resource):
    @needs("read_data")
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        sightings = self._store.mailboxes.sightings()
        response.media = [{**sighting.details, "last_seen": timestamp(sighting.last_seen)} for sighting in sightings]
