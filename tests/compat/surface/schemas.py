"""The routes in /openapi.json and the documents in `drydock schema`, field by field."""

from functools import reduce

from tests.compat.surface.comparison import at, facts


def route_surface(openapi):
    surface = {}
    for template, operations in openapi["paths"].items():
        for method, operation in operations.items():
            path = at("routes", f"{method.upper()} {template}")
            credentials = [name for choice in operation.get("security", ()) for name in choice]
            surface[path] = facts(rule=operation.get("x-policy-rule"), restrictions=credentials)
            for one in operation["parameters"]:
                place = at(path, f"{one['in']} {one['name']}")
                surface |= fields(openapi, place, one["schema"], is_input=True, required=one.get("required", False))
            body = operation.get("requestBody", {})
            for media, content in body.get("content", {}).items():
                surface |= fields(openapi, at(path, media), content["schema"], True, body.get("required", False))
            for status, reply in operation["responses"].items():
                surface[at(path, status)] = {}
                for media, content in reply.get("content", {}).items():
                    # Every route has the same reply for a fault, so it is described once.
                    place = at("routes", "any fault") if status == "default" else at(path, status, media)
                    surface |= fields(openapi, place, content.get("schema", {}), is_input=False)
    return surface


def design_surface(schema):
    surface = {}
    for envelope in schema["allOf"]:
        heading = " ".join(one["const"] for one in envelope["if"]["properties"].values())
        body = envelope["then"]
        # Both envelopes of a kind hold the same document, so only one is followed into it.
        if "spec" in body["properties"]:
            body = body | {"properties": body["properties"] | {"spec": {}}}
        surface |= fields(schema, at("designs", heading), body, is_input=True)
    return surface


def fields(root, path, schema, is_input, required=False):
    """An input may come to accept more, and a reply to promise more. References are followed, so names do not count."""
    choices = _choices(root, schema)
    surface = {path: _input_facts(choices, required) if is_input else _reply_facts(choices, required)}
    objects = [one for one in choices if "properties" in one or one.get("type") == "object"]
    children = {}
    for choice in choices:
        inner = {f"[{index}]": item for index, item in enumerate(choice.get("prefixItems", ()))}
        inner |= {"[]": choice.get("items"), "*": choice.get("additionalProperties")}
        inner |= {name: {} for name in choice.get("required", ())} | choice.get("properties", {})
        for name, child in inner.items():
            if isinstance(child, dict):
                children.setdefault(name, []).append(child)
    for name, forms in children.items():
        is_required = bool(objects) and all(name in one.get("required", ()) for one in objects)
        surface |= fields(root, at(path, name), {"anyOf": forms}, is_input, is_required)
    return surface


def _input_facts(choices, required):
    def bound(pick, *keys):
        return pick((one[key] for one in choices for key in keys if key in one), default=None)

    restrictions = [f"pattern {one['pattern']}" for one in choices if "pattern" in one]
    restrictions += ["no other keys" for one in choices if one.get("additionalProperties") is False]
    accepted = [_values(one) or _types(one) for one in choices]
    return facts(
        required=required,
        limited_to=sorted({name for names in accepted for name in names}) if all(accepted) else None,
        restrictions=sorted(set(restrictions)),
        least=bound(min, "minimum", "exclusiveMinimum", "minLength", "minItems"),
        most=bound(max, "maximum", "exclusiveMaximum", "maxLength", "maxItems"),
        default=next((repr(one["default"]) for one in choices if _has_plain_default(one)), None),
    )


def _reply_facts(choices, required):
    types = [_types(one) for one in choices]
    return facts(
        always=required,
        gives=sorted({name for names in types for name in names}) if all(types) else None,
        includes=sorted({value for one in choices for value in _values(one)}),
    )


def _has_plain_default(schema):
    return isinstance(schema.get("default"), str | int | float)


def _types(schema):
    given = schema.get("type", [])
    return [given] if isinstance(given, str) else given


def _values(schema):
    return [f"={value}" for value in schema.get("enum", [schema["const"]] if "const" in schema else [])]


def _choices(root, schema):
    """Return the alternatives that `schema` allows, each with no reference at its top."""
    own = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf")}
    inner = schema.get("anyOf") or schema.get("oneOf")
    if "$ref" in schema:
        inner = [reduce(dict.__getitem__, schema["$ref"].split("/")[1:], root)]
    if not inner:
        return [own]
    return [_both(choice, own) for one in inner for choice in _choices(root, one)]


def _both(first, second):
    merged = first | second
    if "properties" in merged:
        merged["properties"] = first.get("properties", {}) | second.get("properties", {})
    return merged | {"required": [*first.get("required", ()), *second.get("required", ())]}
