"""/overview and /nodes/{name}/design: what the web page draws. Each is one light call, even at 1,000 nodes."""

import gzip
import json
import threading
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import falcon
from cachetools import LRUCache, cached

from drydock.actions.drift.recipe import FINDINGS
from drydock.actions.rollouts.fan_out import canary_gates
from drydock.api import params
from drydock.api.access import needs
from drydock.api.limits import Limited, page_of, reach_of
from drydock.api.views import intent_view, lock_view, timestamp
from drydock.design.cache import DesignCache
from drydock.design.report.masking import masked
from drydock.design.report.render import node_view
from drydock.objects.errors import NotFoundError
from drydock.objects.tasks import Action
from drydock.store.queue.overview import NodeOverview, Phase, Subtask, TaskCounts
from drydock.store.store import Store

_TASKS_PER_PAGE, _MOST_TASKS_PER_PAGE = 50, 500
_CACHED_PLACES = 500_000
_CACHED_DRIFT_CHECKS = 10_000
_HISTORY = 50


class _Designs:
    """Finds the design that speaks for a node."""

    def __init__(self, store: Store, designs: DesignCache) -> None:
        self._store = store
        self._designs = designs
        # Nodes that were deployed over years name more designs than the cache keeps, but their racks alone are small.
        places: LRUCache[str, Mapping[str, str | None]] = LRUCache(_CACHED_PLACES, lambda racks: len(racks) + 1)
        self._racks_in = cached(places, str, condition=threading.Condition())(self._read_racks)

    def _read_racks(self, digest: str) -> Mapping[str, str | None]:
        return {name: node.rack for name, node in self._designs.site(digest).nodes.items()}

    def _digest_for(self, name: str, overview: NodeOverview) -> str | None:
        """The one that it was deployed from; or else the newest task's; or else that of its own last task."""
        record, latest = overview.records.get(name), overview.latest.get(name)
        digests = (record and record.design_digest, overview.design_digest, latest and latest.design_digest)
        return next((digest for digest in digests if digest and name in self._racks_in(digest)), None)

    def _view(self, name: str, overview: NodeOverview) -> dict[str, Any]:
        record, latest, digest = overview.records.get(name), overview.latest.get(name), self._digest_for(name, overview)
        designed_rack = self._racks_in(digest)[name] if digest else None
        check = overview.drift_checks.get(name)
        return {
            "name": name,
            "rack": record.labelling.rack if record and record.labelling else designed_rack,
            "state": record and record.state,
            "power": record and record.power,
            "lock": lock_view(overview.locks.get(name)),
            "activity": latest and _subtask_view(latest) | {"parent_task_id": latest.parent_id},
            "failures": list(map(_history_view, overview.failures.get(name, ()))),
            "drift": _history_view(check) if check and FINDINGS.of(check) else None,
        }


class Nodes(_Designs):
    @needs("read_data", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        only, page = request.get_param("name") or None, params.Page.of(request)
        known, digest = self._store.overview.names()
        known.update(self._racks_in(digest) if digest else ())
        names = page.after_marker(known if only is None else known & {only})
        names = list(islice(reach_of(request).nodes(names, str), page.limit))
        overview = self._store.overview.of_nodes(names)
        _send(request, response, [self._view(name, overview) for name in names])


class OneNode(_Designs):
    @needs("read_data", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        store = self._store
        overview, history = store.overview.of_nodes([name]), store.overview.history_of(name, _HISTORY)
        is_known = history or overview.records or overview.locks or self._digest_for(name, overview)
        if not (is_known or store.certificates.of_node(name, limit=1)):
            raise NotFoundError(f"Node {name} is not known")
        posters = store.overview.posters_of({one.parent_id for one in history})
        details = {
            "cluster": store.clusters.owners(name).get(name),
            "history": [_history_view(one) | {"created_by": posters.get(one.parent_id)} for one in history],
        }
        _send(request, response, self._view(name, overview) | details)


class NodeDesign(_Designs):
    @needs("read_design", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        overview = self._store.overview.of_nodes([name])
        record, digest = overview.records.get(name), self._digest_for(name, overview)
        if digest is None:
            raise NotFoundError(f"No design that a task has pinned holds node {name}")
        site = self._designs.site(digest)
        view = node_view(site, site.nodes[name])
        if record and record.labelling:
            view |= {"labels": record.labelling.labels, "rack": record.labelling.rack}
        response.media = {
            "deployed": record is not None and record.design_digest == digest,
            "design": masked(view, site.secrets),
        }


class _Counting:
    """Counts the nodes that a check found to have drifted."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # The count takes all of a check's subtasks to be read, and stays the same for as long as no more of them end.
        counts: LRUCache[object, int] = LRUCache(_CACHED_DRIFT_CHECKS)
        self._drifted_in = cached(counts, _stage_of, condition=threading.Condition())(self._count_drifted)

    def _count_drifted(self, root: TaskCounts) -> int:
        is_a_check = root.task.action == Action.CHECK_DRIFT
        return _drifted(self._store.overview.timeline(root.task.id).subtasks) if is_a_check else 0


class Tasks(_Counting):
    @needs("read_task", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        limit = min(params.number(request, "limit", least=1) or _TASKS_PER_PAGE, _MOST_TASKS_PER_PAGE)
        marker, newest = request.get_param("marker"), self._store.overview.newest_roots
        roots: list[TaskCounts] = page_of(
            limit,
            lambda last: newest(limit, last.task.id if last else marker),
            lambda page: reach_of(request).tasks(page, lambda root: root.task.id),
        )
        _send(request, response, [_root_view(root, self._drifted_in(root)) for root in roots])


class Timeline(_Counting):
    @needs("read_task", Limited.OWN_TASK)
    def on_get(self, request: falcon.Request, response: falcon.Response, task_id: str) -> None:
        page = params.Page.of(request)
        timeline = self._store.overview.timeline(task_id.lower(), page.limit, page.marker)
        task = timeline.root.task
        began, canaries = task.created, canary_gates(task)
        rows = [
            _subtask_view(one) | {"node": one.node_name, "canary": one.gate in canaries, "steps": _steps(one, began)}
            for one in timeline.subtasks
        ]
        details = {"node_filter": task.node_filter, "now": _since(began, timeline.now), "subtasks": rows}
        is_whole = len(rows) == sum(timeline.root.subtasks.values())
        drifted = _drifted(timeline.subtasks) if is_whole else self._drifted_in(timeline.root)
        _send(request, response, _root_view(timeline.root, drifted) | details)


def _stage_of(root: TaskCounts) -> object:
    return root.task.id, frozenset(root.subtasks.items())


def _drifted(subtasks: Iterable[Subtask]) -> int:
    return sum(bool(FINDINGS.of(one)) for one in subtasks if one.phase is Phase.SUCCEEDED)


def _root_view(root: TaskCounts, drifted: int) -> dict[str, Any]:
    task = root.task
    return {
        "task_id": task.id,
        "action": task.action,
        "design_ref": task.design_ref,
        "plan_id": task.options.plan_id,
        "cluster": task.options.cluster and task.options.cluster.name,
        "status": task.status,
        "result": task.result,
        "failure": task.run.failure,
        "created": timestamp(task.created),
        "created_by": task.caller.user,
        "updated": timestamp(task.updated),
        "counts": {phase: root.subtasks.get(phase, 0) for phase in Phase},
        "drifted": drifted,
        **intent_view(task),
    }


def _subtask_view(subtask: Subtask) -> dict[str, Any]:
    is_running = subtask.phase is Phase.RUNNING
    return {
        "task_id": subtask.id,
        "action": subtask.action,
        "phase": subtask.phase,
        "step": subtask.step if is_running else None,
        "waiting_for": subtask.waiting_for if is_running else None,
        "failure": subtask.failure,
        "findings": FINDINGS.of(subtask),
    }


def _history_view(subtask: Subtask) -> dict[str, Any]:
    return _subtask_view(subtask) | {"parent_task_id": subtask.parent_id, "created": timestamp(subtask.created)}


def _steps(subtask: Subtask, began: float) -> list[tuple[str, float | None, float | None, str]]:
    return [(name, _since(began, start), _since(began, end), status) for name, start, end, status in subtask.history]


def _since(began: float, moment: float | None) -> float | None:
    return None if moment is None else round(moment - began, 3)


def _send(request: falcon.Request, response: falcon.Response, body: object) -> None:
    """Rows that differ so little shrink about tenfold."""
    response.data = json.dumps(body, separators=(",", ":")).encode()
    response.vary = ["Accept-Encoding"]
    if "gzip" in (coding.strip() for coding in (request.get_header("Accept-Encoding") or "").split(",")):
        response.data = gzip.compress(response.data, compresslevel=1)
        response.set_header("Content-Encoding", "gzip")
