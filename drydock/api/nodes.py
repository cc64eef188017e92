"""/nodes and /discovered."""

import ipaddress
import logging
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import falcon
from cachetools import LRUCache, cached
from pydantic import BaseModel, ConfigDict, StringConstraints

from drydock.api import params
from drydock.api.access import caller_of, needs
from drydock.api.errors import ApiError
from drydock.api.limits import Limited, Reach, reach_of
from drydock.api.views import build_data_view, lock_view, rescue_view, timestamp
from drydock.bodies import read_model
from drydock.design.cache import DesignCache
from drydock.drivers.node.interface import NodeDriver
from drydock.net.waiting import waiting_for
from drydock.objects.errors import BadRequestError, DrydockError, NotFoundError
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.hardware.view import hardware_view
from drydock.objects.machines import NodeRecord, NodeState
from drydock.store.store import Store

LOG = logging.getLogger(__name__)
_HISTORY = 50
_MAX_NAME = 253
_LEAST_RECORDS = 50
_CACHED_NODES = 500_000
_NO_MACHINE = {"memory": 0, "cpu_count": 0, "boot_mac": None, "power_state": "unknown", "power_address": None}


class _Lock(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f\x7f]*$")
    ]


class Nodes:
    def __init__(self, store: Store, driver: NodeDriver, designs: DesignCache) -> None:
        self._store = store
        self._driver = driver
        self._designs = designs
        # Nodes that were deployed over years name more designs than the cache keeps.
        recent: LRUCache[str, Mapping[str, Sequence[str]]] = LRUCache(_CACHED_NODES, lambda nodes: len(nodes) + 1)
        self._addresses_in = cached(recent, str, condition=threading.Condition())(self._read_addresses)

    @needs("read_data", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        page, reach = params.Page.of(request), reach_of(request)
        if page.limit is None and page.marker is None:
            response.media = self._machines(self._store.nodes.all(), reach)
            return
        names, size = reach.nodes(page.after_marker(self._store.nodes.names()), str), page.limit or sys.maxsize
        found: list[dict[str, Any]] = []
        after, wanted = page.marker or "", max(size, _LEAST_RECORDS)
        # A provisioner may leave out a node that has a record, and may know machines that have none.
        while len(found) < size:
            some = list(islice(names, wanted))
            last = some[-1] if len(some) == wanted else None
            found += sorted(self._machines(self._store.nodes.named(some), reach, after, last), key=_name_of)
            if last is None:
                break
            after = last
        response.media = found[:size]

    def _machines(
        self, known: Sequence[NodeRecord], reach: Reach, after: str | None = None, last: str | None = None
    ) -> list[dict[str, Any]]:
        """Describe the caller's machines. `after` and `last` bound their names."""
        records, locks = {record.name: record for record in known}, self._store.locks.all()
        try:
            with waiting_for("the provisioner"):
                machines = list(self._driver.machines(known))
        except DrydockError as error:
            raise ApiError(503, str(error)) from error
        for name in sorted(locks.keys() - set(map(_name_of, machines))):
            state = records[name].state if name in records else NodeState.UNKNOWN
            machines.append({"hostname": name, "status_name": state, **_NO_MACHINE})
        machines = [one for one in machines if after is None or after < _name_of(one)]
        machines = [one for one in machines if last is None or _name_of(one) <= last]
        return [
            {
                **machine,
                "boot_ip": machine.get("boot_ip") or self._own_address(records.get(_name_of(machine))),
                "lock": lock_view(locks.get(_name_of(machine))),
            }
            for machine in reach.nodes(machines, _name_of)
        ]

    def _own_address(self, record: NodeRecord | None) -> str | None:
        """An installed node's static address on the network that it booted from, or else on its primary one."""
        if record is None or record.design_digest is None or not record.state.meaning.is_installed:
            return None
        own = [ipaddress.ip_interface(one) for one in self._addresses_in(record.design_digest).get(record.name, ())]
        with suppress(ValueError):
            lease = ipaddress.ip_address((record.inventory and record.inventory.boot_ip) or "")
            own.sort(key=lambda address: lease not in address.network)
        return str(own[0].ip) if own else None

    def _read_addresses(self, digest: str) -> Mapping[str, Sequence[str]]:
        """Each node's static addresses with their prefix lengths, the primary one first."""
        site = self._designs.site(digest)
        return {
            name: [
                f"{entry.address}/{site.networks[entry.network].cidr.partition('/')[2]}"
                for entry in sorted(node.addressing, key=lambda entry: entry.network != node.primary_network)
                if entry.is_static and entry.address != node.bmc.address and entry.network in site.networks
            ]
            for name, node in site.nodes.items()
        }


def _name_of(machine: Mapping[str, Any]) -> str:
    return machine.get("hostname") or ""


class _Resource:
    def __init__(self, store: Store) -> None:
        self._store = store


class NodeLock(_Resource):
    @needs("lock_node", Limited.OWN_NODE)
    def on_put(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        if len(name) > _MAX_NAME or not name.isprintable():
            raise BadRequestError(f"A node's name has at most {_MAX_NAME} characters, all of them printable")
        reason = read_model(request, _Lock, params.MAX_BODY_BYTES).reason
        lock, holder = self._store.locks.lock(name, reason, caller_of(request).user)
        response.media = {**(lock_view(lock) or {}), "held_by": holder}

    @needs("unlock_node", Limited.OWN_NODE)
    def on_delete(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        self._store.locks.unlock(name, caller_of(request).user)
        response.status = 204


class OneNode(_Resource):
    @needs("read_data", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        hidden: dict[str, Any] = {
            "owned_disks": True,
            "written_disks": True,
            "image": {"format"},
            "identity": {"is_ipmi_guid"},
            "serial": True,
            "ramdisk_until": True,
        }
        stored = self._store.nodes.get(name)
        record = stored.model_dump(mode="json", exclude=hidden)
        record["shared_identifiers"] = stored.describe(stored.shared_identifiers) or None
        record["rescue"] = stored.rescue and rescue_view(stored.rescue, self._store.mailboxes.ramdisk_of(name))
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
        record["hardware"] = _hardware_view(self._store.hardware.get(name))
        response.media = record | {"lock": lock_view(self._store.locks.find(name)), "history": history}

    @needs("forget_node", Limited.OWN_NODE)
    def on_delete(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        self._store.nodes.forget(name, caller_of(request).user)
        LOG.info("Node %s forgotten by %s", name, caller_of(request).user)
        response.status = 204


class NodeHardware(_Resource):
    @needs("read_data", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        if (reading := self._store.hardware.get(name)) is None:
            raise NotFoundError(f"The hardware of node {name} has not been read: `drydock drift` reads it")
        response.media = _hardware_view(reading)


def _hardware_view(reading: HardwareReading | None) -> dict[str, Any] | None:
    if reading is None:
        return None
    times = {part.value: timestamp(seconds) for part, seconds in reading.read_at.items()}
    return {"vendor": reading.vendor, "model": reading.model, **hardware_view(reading), "read_at": times}


class NodeBuildData(_Resource):
    @needs("read_build_data", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        found = self._store.nodes.build_data_of_node(name, params.flag(request, "latest"))
        if not found:
            raise NotFoundError("No build data found")
        response.media = [build_data_view(data) for data in found]


class Discovered(_Resource):
    @needs("read_data", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        sightings = self._store.mailboxes.sightings()
        response.media = [{**sighting.details, "last_seen": timestamp(sighting.last_seen)} for sighting in sightings]
