"""Checks the body of POST /tasks."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, StrictBool

from drydock.net.bodies import checked
from drydock.objects.errors import BadRequestError
from drydock.objects.filters import NodeFilter
from drydock.objects.tasks import Action, TaskOptions, TaskRequest

_MAX_REFERENCE = 4096


class _Options(BaseModel):
    all_nodes: StrictBool = False
    approve_wipes: tuple[str, ...] = ()
    force: StrictBool = False
    adopt: StrictBool = False
    full_erase: StrictBool = False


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
    options = TaskOptions(given.approve_wipes, given.force, given.adopt, given.full_erase)
    return TaskRequest(action, design_ref, body.get("node_filter"), options)


def reference_in(body: Mapping[str, Any], key: str) -> str:
    reference = body.get(key)
    if reference is None or reference == "":
        raise BadRequestError(f"Missing input required value: {key}")
    if not isinstance(reference, str) or len(reference) > _MAX_REFERENCE or not reference.isprintable():
        raise BadRequestError(f"{key} must be a URL of at most {_MAX_REFERENCE} characters")
    return reference


def filter_in(body: Mapping[str, Any]) -> NodeFilter | None:
    given = body.get("node_filter")
    return None if given is None else checked(NodeFilter, given, "node_filter")
