"""/tasks and /events."""

import itertools
import json
import logging
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import falcon

from drydock.actions.declaration import Backend, Declaration
from drydock.actions.options import RolloutOptions
from drydock.actions.retries import retry_of
from drydock.api import params
from drydock.api.access import caller_of, needs, require
from drydock.api.limits import Limited, page_of, reach_of
from drydock.api.unknown_keys import unknown_keys
from drydock.api.views import PREFIX, build_data_view, message_view, result_view, task_view
from drydock.bodies import read_object
from drydock.logs import about_task
from drydock.objects.errors import BadRequestError
from drydock.objects.tasks import TaskReport, TaskRequest, TaskStatus
from drydock.store.queue.reports import TaskQuery
from drydock.store.store import Store

LOG = logging.getLogger(__name__)
_DAY = 86_400
_EVENTS_PER_PAGE = 1000


class _Resource:
    def __init__(self, store: Store) -> None:
        self._store = store


class _Posting(_Resource):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend.store)
        self._backend = backend

    def _allowed(self, request: falcon.Request, name: object) -> Declaration:
        if not isinstance(name, str) or name not in self._backend.actions:
            raise BadRequestError(f"Unsupported action {name}")
        require(request, name)
        reach_of(request).require_action(self._backend.actions[name])
        return self._backend.actions[name]

    def _create(
        self, request: falcon.Request, response: falcon.Response, wanted: TaskRequest, notes: Sequence[str]
    ) -> None:
        reach_of(request).require_task(self._backend.actions[wanted.action], wanted)
        key = request.get_header("Idempotency-Key") or None
        task = self._store.tasks.create(wanted, caller_of(request), key, notes)
        with about_task(task):
            LOG.info("%s posted by %s for %s", task.action, task.caller.user, task.caller.end_user)
        view = task_view(self._store.reports.one(task.id) if key or notes else TaskReport(task), request.prefix)
        response.status = 201
        response.location = f"{PREFIX}/tasks/{task.id}"
        response.media = view | {key: f"{view[key]}+00:00" for key in ("created", "updated")}


class Tasks(_Posting):
    @needs("read_task", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        pages = self._pages(request)
        # The first page is read here, so that a fault can still set the status.
        response.stream = _json_array(itertools.chain([next(pages)], pages), request.prefix)

    def _pages(self, request: falcon.Request) -> Iterator[Sequence[TaskReport]]:
        """Tasks that a limited token may not see do not count towards `limit`."""
        query = _query(request)
        if request.context.principal.scope is None:
            yield from self._store.reports.pages(query)
            return
        left = query.limit or sys.maxsize
        for page in self._store.reports.pages(replace(query, limit=None)):
            own = reach_of(request).tasks(page, lambda report: report.task.id)[:left]
            yield own
            if not (left := left - len(own)):
                return

    @needs("create_task", Limited.OWN_PART)
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        body = read_object(request, params.MAX_BODY_BYTES)
        action = self._allowed(request, body.get("action"))
        known = [key for one in self._backend.actions.values() for key in one.options.model_fields]
        unknown = unknown_keys(body, ("action", "design_ref", "node_filter", *known), RolloutOptions.model_fields)
        warnings = [f"Warning: the request's key {key!r} is unknown, and was ignored." for key in unknown]
        of_others = [key for key in body if body[key] and key in known and key not in action.options.model_fields]
        warnings += [f"Warning: {action.name} has no option {key}, so that was ignored." for key in of_others]
        if "plan_id" in action.options.model_fields and isinstance(body.get("plan_id"), str):
            reach_of(request).require_plan(body["plan_id"])
        self._create(request, response, action.request(body, self._backend), warnings)

    @needs("delete_tasks", Limited.NOTHING)
    def on_delete(self, request: falcon.Request, response: falcon.Response) -> None:
        days = params.number_or(request, "days", 90)
        if days < 0:
            raise BadRequestError("The option days must not be negative")
        build_data_days = params.number(request, "build_data_days")
        self._store.purge.tasks(float(days) * _DAY)
        if build_data_days is not None:
            self._store.purge.build_data(float(build_data_days) * _DAY)
        self._backend.images.drop_old()
        response.text = "Tables purged successfully."


class OneTask(_Resource):
    @needs("read_task", Limited.OWN_TASK)
    def on_get(self, request: falcon.Request, response: falcon.Response, task_id: str) -> None:
        layers = params.number_or(request, "layers", 0)
        with_errors, with_data = params.flag(request, "subtaskerrors"), params.flag(request, "builddata")
        if with_data:
            require(request, "read_build_data")
        with_subtasks, task_id = layers not in (0, 1), task_id.lower()
        reports = self._store.reports
        tree = reports.tree(task_id) if with_subtasks or with_errors else [reports.one(task_id)]
        views = {report.task.id: task_view(report, request.prefix) for report in (tree if with_subtasks else tree[:1])}
        if with_data:
            self._add_build_data(views)
        body = {"init_task_id": task_id, **views} if layers else views[task_id]
        if with_errors:
            body["subtask_errors"] = {
                report.task.id: result_view(report, request.prefix) | {"task_id": report.task.id}
                for report in tree[1:]
                if any(message.error for message in report.messages)
            }
        response.media = body

    def _add_build_data(self, views: dict[str, dict[str, Any]]) -> None:
        by_task = defaultdict(list)
        for data in self._store.nodes.build_data_of_tasks(list(views)):
            by_task[data.task_id].append(build_data_view(data))
        for task_id, view in views.items():
            view["build_data"] = by_task[task_id]


class TaskBuildData(_Resource):
    @needs("read_build_data", Limited.OWN_TASK)
    def on_get(self, request: falcon.Request, response: falcon.Response, task_id: str) -> None:
        if found := self._store.nodes.build_data_of_tasks([task_id.lower()]):
            response.media = [build_data_view(data) for data in found]
        else:
            response.status = 404


class Cancel(_Resource):
    @needs("cancel_task", Limited.OWN_ROOT_TASK)
    def on_post(self, request: falcon.Request, response: falcon.Response, task_id: str) -> None:
        self._store.tasks.cancel(task_id.lower(), caller_of(request).user)
        response.media = task_view(self._store.reports.one(task_id.lower()), request.prefix)


class Retry(_Posting):
    @needs("create_task", Limited.OWN_ROOT_TASK)
    def on_post(self, request: falcon.Request, response: falcon.Response, task_id: str) -> None:
        task_id, tasks = task_id.lower(), self._store.tasks
        first = tasks.request_of(task_id)
        self._allowed(request, first.action)
        key = request.get_header("Idempotency-Key")
        posted = tasks.posted_with(caller_of(request), key) if key else None
        # A repeat must get the same task, although what is left to retry may have changed since.
        if posted and posted.options.repeats and posted.options.repeats.task_id == task_id:
            return self._create(request, response, tasks.request_of(posted.id), ())
        return self._create(request, response, *retry_of(task_id, first, self._backend))


class Events(_Resource):
    @needs("read_task", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        limit = min(params.number(request, "limit", least=1) or _EVENTS_PER_PAGE, _EVENTS_PER_PAGE)
        after = params.number(request, "after") or 0
        events = page_of(
            limit,
            lambda last: self._store.reports.events(last.sequence if last else after, limit),
            reach_of(request).events,
        )
        response.media = [
            {"id": event.sequence, "task_id": event.task_id, "user": event.user, **message_view(event)}
            for event in events
        ]


def _query(request: falcon.Request) -> TaskQuery:
    status = request.get_param("status")
    if status and status not in list(TaskStatus):
        raise BadRequestError(f"The option status must be one of {', '.join(TaskStatus)}")
    return TaskQuery(
        status=TaskStatus(status) if status else None,
        action=request.get_param("action"),
        node=request.get_param("node"),
        roots_only=params.flag(request, "roots"),
        limit=params.number(request, "limit", least=1),
        marker=request.get_param("marker"),
    )


def _json_array(pages: Iterator[Sequence[TaskReport]], root_url: str) -> Iterator[bytes]:
    opening = "["
    for page in pages:
        if page:
            yield (opening + json.dumps([task_view(report, root_url) for report in page])[1:-1]).encode()
            opening = ","
    yield b"[]" if opening == "[" else b"]"
