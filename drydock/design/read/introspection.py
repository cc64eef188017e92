"""Looks into the document models, for messages, schemas and the reference page."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import get_args

from pydantic import BaseModel

from drydock.objects.documents import KINDS


def models_in(annotation: object) -> Iterator[type[BaseModel]]:
    """Yield the models that a field's type holds, as in `dict[str, Interface | None]`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def every_model() -> dict[str, type[BaseModel]]:
    """Return each kind, followed by the models that it is the first to use."""
    found: dict[str, type[BaseModel]] = {}
    waiting: list[type[BaseModel]] = list(KINDS.values())
    while waiting:
        model = waiting.pop(0)
        if model.__name__ not in found:
            found[model.__name__] = model
            held = [field.annotation for field in model.model_fields.values()]
            held.append(model.__annotations__.get("__pydantic_extra__"))
            waiting[:0] = [inner for annotation in held for inner in models_in(annotation)]
    return found


def field_descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Return the string under each field. Pydantic can read these itself, but would do so on every import."""
    descriptions = {}
    for cls in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(cls)).body
        for statements in pairwise(ast.iter_child_nodes(definition)):
            match statements:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    descriptions[name] = " ".join(text.split())
    return descriptions
