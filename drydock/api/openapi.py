"""/openapi.json: openapi.yaml, and what the routes themselves declare."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from importlib import metadata, resources
from typing import Any

import falcon
import yaml

from drydock.api.access import OPEN, needs, rule_of
from drydock.api.policy import rule_name
from drydock.objects.tasks import Action, ResultStatus, TaskStatus

_ENUMS = {"Action": Action, "TaskStatus": TaskStatus, "ResultStatus": ResultStatus}
_FAULT = {"description": "A fault", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}


class Description:
    def __init__(self, routes: Mapping[str, object]) -> None:
        self._routes = routes

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.data = self._document

    @cached_property
    def _document(self) -> bytes:
        document = _read("openapi.yaml") | {"components": _read("openapi_components.yaml")}
        document["info"]["version"] = metadata.version("drydock-metal")
        for name, members in _ENUMS.items():
            document["components"]["schemas"][name] = {"type": "string", "enum": list(members)}
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                _complete(operation, path, rule_of(self._routes.get(path, self), method))
        return json.dumps(document).encode()


def _read(name: str) -> Any:
    return yaml.load((resources.files("drydock.api") / name).read_text(), yaml.CSafeLoader)


def _complete(operation: dict[str, Any], path: str, rule: str | None) -> None:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", path)
    ]
    operation["parameters"] = in_path + operation.get("parameters", [])
    operation["responses"] = {"default": _FAULT} | operation["responses"]
    if rule and rule != OPEN:
        operation |= {"security": [{"token": []}], "x-policy-rule": rule_name(rule)}
