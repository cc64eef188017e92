"""JSON Schemas of whole documents, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from drydock.design.read.introspection import every_model, field_descriptions
from drydock.objects.documents import KINDS, DocumentId


class _AsWritten(GenerateJsonSchema):
    """A schema generator that accepts scalars as editors type them: to an editor, `vlan: 100` is a number."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": "^[-+]?[0-9]+$"}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        words = [form for word in ("true", "false", "yes", "no", "on", "off") for form in (word, word.title())]
        return {"enum": [True, False, *words]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """An empty key counts as an absent one."""
        generated = super().default_schema(schema)
        default = {"default": generated.pop("default")} if "default" in generated else {}
        choices = generated.get("anyOf", [generated])
        return {"anyOf": choices if {"type": "null"} in choices else [*choices, {"type": "null"}], **default}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema(kind: str | None = None) -> dict[str, Any]:
    """Return the schema of one kind's documents, or one that picks the kind and lets other services' documents pass."""
    kinds = [kind] if kind else list(KINDS)
    _, definitions = models_json_schema([(KINDS[name], "validation") for name in kinds], schema_generator=_AsWritten)
    for name, model in every_model().items():
        properties = definitions["$defs"].get(name, {}).get("properties", {})
        for key, description in field_descriptions(model).items():
            if key in properties:
                properties[key]["description"] = description
    head = {"$schema": GenerateJsonSchema.schema_dialect, "title": f"Drydock {kind or 'document'}"}
    envelopes = [envelope for name in kinds for envelope in _envelopes(name)]
    checks: dict[str, Any] = {"allOf": [{"if": heading, "then": body} for heading, body in envelopes]}
    if kind:
        checks |= {"type": "object", "anyOf": [heading for heading, _ in envelopes]}
    return head | checks | definitions


def _envelopes(kind: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    headings = {"data": {"schema": DocumentId(kind, "").schema}, "spec": {"apiVersion": "drydock/v1", "kind": kind}}
    metadata = {"type": "object", "required": ["name"]}
    return [
        (
            {"type": "object", "required": list(keys), "properties": {k: {"const": v} for k, v in keys.items()}},
            {"required": ["metadata"], "properties": {"metadata": metadata, body: {"$ref": f"#/$defs/{kind}"}}},
        )
        for body, keys in headings.items()
    ]
