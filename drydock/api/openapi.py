"""/openapi.json: openapi.yaml, and what the routes and the actions declare."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from importlib import metadata, resources
from typing import Any

import falcon
import yaml

from drydock.actions.declaration import Declaration
from drydock.api.access import OPEN, limited_of, needs, rule_of
from drydock.api.policy import rule_name
from drydock.objects.tasks import ResultStatus, TaskStatus

_FAULT = {"description": "A fault", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}


class Description:
    def __init__(self, routes: Mapping[str, object], actions: Mapping[str, Declaration]) -> None:
        self._actions = actions
        self._routes = routes

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.data = self._document

    @cached_property
    def _document(self) -> bytes:
        document = _read("openapi.yaml") | {"components": _read("openapi_components.yaml")}
        document["info"]["version"] = metadata.version("drydock-metal")
        schemas = document["components"]["schemas"]
        for name, members in (("Action", self._actions), ("TaskStatus", TaskStatus), ("ResultStatus", ResultStatus)):
            schemas[name] = {"type": "string", "enum": list(members)}
        for options in dict.fromkeys(action.options for action in self._actions.values()):
            schema = options.model_json_schema(ref_template="#/components/schemas/{model}")
            schemas |= schema.get("$defs", {})
            schemas["TaskRequest"]["properties"] |= schema["properties"]
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                resource = self._routes.get(path, self)
                _complete(operation, path, rule_of(resource, method))
                if limited := limited_of(resource, method):
                    operation["x-limited-token"] = limited.value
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
