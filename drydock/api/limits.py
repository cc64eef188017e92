"""What a token that is limited to racks or tags may do. Each route declares that, and one that does not is closed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cached_property
from typing import Any, TypeVar

import falcon

from drydock.actions.declaration import Backend, Declaration
from drydock.actions.limits.holdings import Register
from drydock.api.errors import ApiError
from drydock.net.limits import time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.filters import NodeFilter
from drydock.objects.limits.scope import Placement, Scope
from drydock.objects.plans import Plan
from drydock.objects.site import Site
from drydock.objects.tasks import Message, TaskRequest
from drydock.store.database import batches
from drydock.store.records.placements import TaskExtent

T = TypeVar("T")
# The task checks again when it fans out, so a slow design need not hold up the reply.
_FIRST_LOOK_SECONDS = 10


class Limited(Enum):
    """What a limited token gets from a route."""

    NOTHING = "refused"
    EVERYTHING = "allowed"
    """The route shows nothing that is stored of any node."""
    OWN_NODE = "its own nodes"
    """The route's `name` must be one of the token's nodes."""
    OWN_TASK = "its own tasks"
    """The route's `task_id` must be a task, or a subtask, that concerns only the token's nodes."""
    OWN_ROOT_TASK = "its own root tasks"
    """The same, and a subtask is judged by its parent."""
    OWN_PART = "its own part"
    """The responder itself narrows its work and its reply, with `reach_of`."""


class Limits:
    """Gives each request its reach."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._register = Register(backend.store.placements, backend.designs)

    def reach(self, scope: Scope) -> "Reach":
        return _LimitedReach(scope, self._backend, self._register)


class Reach:
    """What a caller may see and do. This one, for a caller without limits, lets everything through."""

    def enter(self, limited: Limited | None, params: Mapping[str, Any]) -> None:
        """Raise unless the caller may call a route with that declaration."""

    def nodes(self, items: Sequence[T], name_of: Callable[[T], str]) -> Iterator[T]:
        """Items are judged as they are taken, so a page that is full reads no further."""
        return iter(items)

    def tasks(self, items: Sequence[T], id_of: Callable[[T], str]) -> Sequence[T]:
        return items

    def events(self, events: Sequence[Message]) -> Sequence[Message]:
        return events

    def plans(self, plans: Sequence[Plan]) -> Sequence[Plan]:
        return plans

    def require_plan(self, plan_id: str) -> None:
        """Raise unless every node of the plan is the caller's."""

    def require_action(self, action: Declaration) -> None:
        """Raise unless the caller may post that action at all."""

    def require_task(self, action: Declaration, wanted: TaskRequest) -> None:
        """Raise if the request is for a node that is not the caller's."""

    def require_planning(self, design_ref: str, node_filter: NodeFilter | None) -> None:
        """Raise if a plan would be about a node that is not the caller's."""


class _LimitedReach(Reach):
    """The reach of a limited token, for the length of one request."""

    def __init__(self, scope: Scope, backend: Backend, register: Register) -> None:
        self._scope = scope
        self._backend = backend
        self._register = register
        self._asked: set[str] = set()
        self._placements: dict[str, Placement | None] = {}

    def enter(self, limited: Limited | None, params: Mapping[str, Any]) -> None:
        match limited:
            case Limited.EVERYTHING | Limited.OWN_PART:
                pass
            case Limited.OWN_NODE:
                name = params["name"]
                if not self._own_nodes([name]):
                    raise self._refusal(f"Drydock has no node {name} stored there")
            case Limited.OWN_TASK | Limited.OWN_ROOT_TASK:
                extent = self._extent_of(params["task_id"].lower())
                if extent and limited is Limited.OWN_ROOT_TASK:
                    extent = self._extent_of(extent.root_id)
                if not (extent and self._has_task(extent)):
                    raise self._refusal(f"there is no task {params['task_id']} that keeps to those")
            case _:
                raise self._refusal("this call is about the whole site")

    def nodes(self, items: Sequence[T], name_of: Callable[[T], str]) -> Iterator[T]:
        for some in batches(items):
            own = self._own_nodes(map(name_of, some))
            yield from (item for item in some if name_of(item) in own)

    def tasks(self, items: Sequence[T], id_of: Callable[[T], str]) -> Sequence[T]:
        own = self._own_tasks(map(id_of, items))
        return [item for item in items if id_of(item) in own]

    def events(self, events: Sequence[Message]) -> Sequence[Message]:
        own = self._own_tasks(event.task_id for event in events)
        nodes = self._own_nodes(event.context for event in events if event.context_type == "node")
        return [one for one in events if one.task_id in own or (one.context_type == "node" and one.context in nodes)]

    def plans(self, plans: Sequence[Plan]) -> Sequence[Plan]:
        self._known({name for plan in plans for name in _nodes_of(plan)})  # One read serves all the plans.
        return list(filter(self._has_plan, plans))

    def require_plan(self, plan_id: str) -> None:
        if not self._has_plan(self._backend.store.plans.get(plan_id)):
            raise self._refusal(f"plan {plan_id} is about other nodes too")

    def require_action(self, action: Declaration) -> None:
        if not action.keeps_to_limits:
            raise self._refusal(f"{action.name} is about the whole site, or a cluster")

    def require_task(self, action: Declaration, wanted: TaskRequest) -> None:
        if action.subtask is None:
            return
        node_filter, site = NodeFilter.model_validate(wanted.node_filter) if wanted.node_filter else None, None
        with suppress(DrydockError), time_limit(_FIRST_LOOK_SECONDS):
            site = self._backend.designs.load_valid(wanted.design_ref).design.site
        self._require_selection(site, node_filter)

    def require_planning(self, design_ref: str, node_filter: NodeFilter | None) -> None:
        store, designs = self._backend.store, self._backend.designs
        site = designs.load_valid(design_ref).design.site
        self._require_selection(site, node_filter)
        lacking = set(store.nodes.names()) - site.nodes.keys()
        for name, record in store.placements.whereabouts(lacking - self._own_nodes(lacking)).records.items():
            if not record.design_digest:
                continue
            if node_filter is None or node_filter.matches(designs.site(record.design_digest).nodes[name]):
                raise self._refusal("the plan would remove other nodes, which the design lacks. Select the token's own")

    @cached_property
    def _designed(self) -> Mapping[str, Placement]:
        return self._register.designed()

    def _known(self, names: set[str]) -> Mapping[str, Placement | None]:
        """Return the placements that have been read, after reading those of these names. Each is read only once."""
        if new := names - self._asked:
            self._placements.update(self._register.known(self._designed, only=new))
            self._asked |= new
        return self._placements

    def _own_nodes(self, names: Iterable[str]) -> set[str]:
        asked = set(names)
        known = self._known(asked)
        return {name for name in asked if self._scope.covers(known.get(name))}

    def _require_selection(self, site: Site | None, node_filter: NodeFilter | None) -> None:
        nodes, names = site.select(node_filter) if site else [], node_filter.named_nodes if node_filter else ()
        if refusal := self._register.refusal(self._scope, nodes, names):
            raise ApiError(403, f"Forbidden: {refusal}")

    def _extent_of(self, task_id: str) -> TaskExtent | None:
        return self._backend.store.placements.extents([task_id]).get(task_id)

    def _own_tasks(self, task_ids: Iterable[str]) -> set[str]:
        extents = self._backend.store.placements.extents(list(set(task_ids)))
        judged_by_nodes = (extent for extent in extents.values() if not self._scope.includes(extent.scope))
        self._known({name for extent in judged_by_nodes for name in extent.nodes})  # One read serves all the tasks.
        return {task_id for task_id, extent in extents.items() if self._has_task(extent)}

    def _has_task(self, extent: TaskExtent) -> bool:
        """A task that was held to these limits may have no node yet, or one that never got a record."""
        if self._scope.includes(extent.scope):
            return True
        return bool(extent.nodes) and extent.nodes == self._own_nodes(extent.nodes) and not extent.is_about_a_cluster

    def _has_plan(self, plan: Plan) -> bool:
        names = _nodes_of(plan)
        known = self._known(names)
        planned = self._register.placements_in(plan.design_digest) if names - known.keys() else {}
        return all(self._scope.covers(known.get(name, planned.get(name))) for name in names)

    def _refusal(self, why: str) -> ApiError:
        return ApiError(403, f"Forbidden: the token is limited to {self._scope}, and {why}")


def _nodes_of(plan: Plan) -> set[str]:
    return {one.node for one in plan.changes} | {one.node for one in plan.notes}


def reach_of(request: falcon.Request) -> Reach:
    reach: Reach = request.context.reach
    return reach


def page_of(
    limit: int, fetch: Callable[[T | None], Sequence[T]], keep: Callable[[Sequence[T]], Sequence[T]]
) -> list[T]:
    """Return the first `limit` items that `keep` lets through, since callers take a short page for the last one.

    `fetch` returns up to `limit` items after the one that it is given.
    """
    found: list[T] = []
    last = None
    while len(found) < limit:
        items = fetch(last)
        found += keep(items)
        if len(items) < limit:
            break
        last = items[-1]
    return found[:limit]
