"""Checks the body of POST /tasks."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

from drydock.api.cluster_requests import ClusterFields, cluster_options
from drydock.api.unknown_keys import unknown_keys
from drydock.bodies import checked
from drydock.objects.errors import BadRequestError, ConflictError
from drydock.objects.filters import NodeFilter
from drydock.objects.plans import Plan
from drydock.objects.tasks import Action, Rollout, TaskOptions, TaskRequest

_MAX_REFERENCE = 4096
_MAX_NAME = 253


_Count = Annotated[StrictInt, Field(ge=1, le=10**9)]


class _Rollout(BaseModel):
    """A misspelt limit must not mean no limit."""

    model_config = ConfigDict(extra="forbid")

    strategy: str | None = None
    canary: Annotated[StrictInt, Field(ge=0, le=10**9)] | None = None
    batch_size: _Count | None = None
    max_per_rack: _Count | None = None
    max_failures: Annotated[StrictInt, Field(ge=0, le=10**9)] | None = None


class _Options(BaseModel):
    rollout: _Rollout | None = None
    all_nodes: StrictBool = False
    approve_wipes: tuple[str, ...] = ()
    force: StrictBool = False
    adopt: StrictBool = False
    full_erase: StrictBool = False
    skip_drain: StrictBool = False
    install_blank: StrictBool = False


_KEYS = ("action", "design_ref", "node_filter", "plan_id", *_Options.model_fields, *ClusterFields.model_fields)


def key_warnings(body: Mapping[str, Any]) -> list[str]:
    """Raise for a key that is probably misspelt, and warn of the other unknown ones."""
    unknown = unknown_keys(body, _KEYS, _Rollout.model_fields)
    return [f"Warning: the request's key {key!r} is unknown, and was ignored." for key in unknown]


def action_in(body: Mapping[str, Any]) -> Action:
    try:
        return Action(body.get("action", ""))
    except ValueError:
        raise BadRequestError(f"Unsupported action {body.get('action')}") from None


def task_request(body: Mapping[str, Any]) -> TaskRequest:
    action, design_ref = action_in(body), reference_in(body, "design_ref")
    given = checked(_Options, {key: value for key, value in body.items() if value is not None})
    if filter_in(body) is None and action.needs_explicit_nodes and not given.all_nodes:
        raise BadRequestError(f'{action} needs a node_filter, or "all_nodes": true')
    if given.rollout and not action.acts_on_nodes and action is not Action.APPLY_PLAN:
        raise BadRequestError(f"{action} takes no rollout")
    rollout = Rollout(**given.rollout.model_dump()) if given.rollout else None
    options = TaskOptions(
        given.approve_wipes, given.force, given.adopt, given.full_erase, rollout, skip_drain=given.skip_drain
    )
    options = replace(options, cluster=cluster_options(action, body), install_blank=given.install_blank)
    return TaskRequest(
        action, design_ref, body.get("node_filter"), options, action.acts_on_nodes or action is Action.APPLY_PLAN
    )


def plan_request(body: Mapping[str, Any], plan_of: Callable[[str], Plan]) -> tuple[TaskRequest, Plan]:
    plan_id = body.get("plan_id")
    if not isinstance(plan_id, str):
        raise BadRequestError("Missing input required value: plan_id")
    if body.get("node_filter") is not None or body.get("adopt"):
        raise BadRequestError("apply_plan takes no node_filter and no adopt: it does exactly what the plan says")
    plan = plan_of(plan_id)
    if body.get("design_ref") not in (None, plan.design_ref):
        raise ConflictError(f"Plan {plan_id} was made from another design_ref")
    wanted = task_request({**body, "design_ref": plan.design_ref})
    return replace(wanted, node_filter=plan.node_filter, options=replace(wanted.options, plan_id=plan.id)), plan


def reference_in(body: Mapping[str, Any], key: str) -> str:
    reference = body.get(key)
    if reference is None or reference == "":
        raise BadRequestError(f"Missing input required value: {key}")
    if not isinstance(reference, str) or len(reference) > _MAX_REFERENCE or not reference.isprintable():
        raise BadRequestError(f"{key} must be a URL of at most {_MAX_REFERENCE} characters")
    return reference


def filter_in(body: Mapping[str, Any]) -> NodeFilter | None:
    given = body.get("node_filter")
    node_filter = None if given is None else checked(NodeFilter, given, "node_filter")
    if node_filter and any(not 0 < len(name) <= _MAX_NAME for name in node_filter.named_nodes):
        raise BadRequestError(f"Invalid request: node_filter: a node's name has 1 to {_MAX_NAME} characters")
    return node_filter
