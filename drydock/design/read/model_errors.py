"""Puts pydantic's complaints in a design author's words. None quotes the value, which may be a password."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from drydock.design.paths import follow
from drydock.design.read.introspection import models_in
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import FieldPath

_MOST_PER_DOCUMENT = 50
_WORDING = {
    "missing": "it is required",
    "too_short": "it needs at least one entry",
    "string_type": "it must be text",
    "dict_type": "it must be a map",
    "model_type": "it must be a map",
    "tuple_type": "it must be a list",
    "frozen_set_type": "it must be a list",
    "int_type": "it must be a whole number",
    "int_parsing": "it must be a whole number",
    "bool_type": "it must be true or false",
    "bool_parsing": "it must be true or false",
}
# Airship Drydock finds these while parsing, and the rest while checking its schema.
_PARSE_ERRORS = ("missing", "too_short", "literal_error")


@dataclass(frozen=True, slots=True)
class Complaint:
    """One fault in a document's fields, worded for its author."""

    code: str
    field: FieldPath
    problem: str


def complaints(error: ValidationError, model: type[BaseModel], data: object) -> Iterator[Complaint]:
    faults = error.errors(include_url=False)
    fields: list[FieldPath] = []
    for fault in islice(faults, _MOST_PER_DOCUMENT):
        # For a union, pydantic reports each alternative, and appends its name to `loc`.
        field = fault["loc"] if fault["type"] == "missing" else follow(data, fault["loc"])
        # A list whose only entries are faulty is also said to be too short.
        is_echo = fault["type"] == "too_short" and fault["input"]
        if field not in fields and not is_echo:
            fields.append(field)
            yield Complaint("DD000" if fault["type"] in _PARSE_ERRORS else "DD001", field, _problem(fault, model))
    if len(faults) > _MOST_PER_DOCUMENT:
        yield Complaint("DD001", (), f"it has {len(faults) - _MOST_PER_DOCUMENT} more faults")


def _problem(fault: ErrorDetails, model: type[BaseModel]) -> str:
    if fault["type"] == "extra_forbidden":
        *above, key = fault["loc"]
        known = _model_at(model, tuple(above)).model_fields
        return f"the key is unknown{did_you_mean(str(key), known) or '; the keys here are ' + ', '.join(known)}"
    if fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"]
        given = fault["input"] if isinstance(fault["input"], str) else ""
        return f"it must be {choices}{did_you_mean(given, choices.split(chr(39))[1::2])}"
    if fault["type"] == "value_error":
        return f"it {fault['ctx']['error']}"
    return _WORDING.get(fault["type"]) or fault["msg"].replace("Input should", "it must", 1)


def _model_at(model: type[BaseModel], field: FieldPath) -> type[BaseModel]:
    is_map_key = False
    for step in field:
        if is_map_key or step not in model.model_fields:
            is_map_key = False
            continue
        annotation = model.model_fields[str(step)].annotation
        is_map_key = get_args(annotation)[:1] == (str,)
        model = next(models_in(annotation), model)
    return model
