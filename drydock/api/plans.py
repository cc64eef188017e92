"""/plans."""

from collections import Counter
from typing import Any

import falcon
from pydantic import BaseModel, StrictBool

from drydock.actions.declaration import Backend
from drydock.actions.options import filter_in, reference_in
from drydock.actions.plans.apply import refusals_of
from drydock.actions.plans.planner import Planner
from drydock.api import params
from drydock.api.access import caller_of, needs
from drydock.api.limits import Limited, page_of, reach_of
from drydock.api.unknown_keys import unknown_keys
from drydock.api.views import PREFIX, timestamp
from drydock.bodies import checked, read_object
from drydock.net.http import without_password
from drydock.objects.plans import Change, Plan
from drydock.store.store import Store

_PLANS_PER_PAGE, _MOST_PLANS_PER_PAGE = 20, 500


class _Options(BaseModel):
    reinstall_outdated: StrictBool | None = None


class Plans:
    def __init__(self, planner: Planner, store: Store) -> None:
        self._planner = planner
        self._store = store

    @needs("create_plan", Limited.OWN_PART)
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        body = read_object(request, params.MAX_BODY_BYTES)
        unknown_keys(body, ("design_ref", "node_filter", *_Options.model_fields))
        reinstall_outdated = checked(_Options, body).reinstall_outdated or False
        reference, node_filter = reference_in(body, "design_ref"), body["node_filter"] if filter_in(body) else None
        reach_of(request).require_planning(reference, filter_in(body))
        plan = self._planner.make(reference, node_filter, reinstall_outdated, caller_of(request).user)
        # The planner has fetched the design anew.
        reach_of(request).require_plan(plan.id)
        response.status, response.location, response.media = 201, f"{PREFIX}/plans/{plan.id}", _plan_view(plan)

    @needs("read_data", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        limit = min(params.number(request, "limit", least=1) or _PLANS_PER_PAGE, _MOST_PLANS_PER_PAGE)
        marker, latest = request.get_param("marker"), self._store.plans.latest
        plans: list[Plan] = page_of(
            limit, lambda last: latest(limit, last.id if last else marker), reach_of(request).plans
        )
        response.media = list(map(_summary_view, plans))


class OnePlan:
    def __init__(self, planner: Planner, backend: Backend) -> None:
        self._planner = planner
        self._backend = backend

    @needs("read_data", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response, plan_id: str) -> None:
        reach_of(request).require_plan(plan_id)
        plan = self._backend.store.plans.get(plan_id)
        # It takes as long as making the plan did, so it is worked out only for those who ask.
        is_wanted = params.flag(request, "outlook")
        response.media = _plan_view(plan) | ({"outlook": self._outlook(plan)} if is_wanted else {})

    def _outlook(self, plan: Plan) -> dict[str, Any] | None:
        """What would stand in the way if the plan were applied now."""
        if plan.task_id:
            return None
        clusters = self._backend.store.clusters.owners()
        return {
            "stale": self._planner.staleness(plan),
            "refusals": refusals_of(plan, self._backend),
            "members": {one.node: clusters[one.node] for one in plan.changes if one.node in clusters},
        }


def _summary_view(plan: Plan) -> dict[str, Any]:
    return {
        "plan_id": plan.id,
        "design_ref": without_password(plan.design_ref),
        "node_filter": plan.node_filter,
        "created": timestamp(plan.created),
        "created_by": plan.created_by,
        "task_id": plan.task_id,
        "counts": Counter(change.kind for change in plan.changes),
    }


def _plan_view(plan: Plan) -> dict[str, Any]:
    return _summary_view(plan) | {
        "changes": [_change_view(change) for change in plan.changes],
        "notes": [note.model_dump() for note in plan.notes],
    }


def _change_view(change: Change) -> dict[str, Any]:
    return {
        "node": change.node,
        "change": change.kind,
        "wipes": change.wipes,
        "reasons": [*change.notes, *map(str, change.fields)],
        "fields": [field.model_dump() for field in change.fields],
        "disks": change.disks,
        "drives": change.drives,
        "reboots": change.reboots,
        "read_at": None if change.read_at is None else timestamp(change.read_at),
    }
