"""Makes models from stored data without validating it, so that a model that has become stricter still takes it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from drydock.objects.codec import UnreadableError

Defaults = Mapping[str, Mapping[str, Any]]
"""The default of each field as JSON, by the name of its model."""
Restore = Callable[[Any], Any]

_types_in = cache(get_type_hints)
_set = object.__setattr__


def defaults_of(models: Iterable[type[BaseModel]]) -> Defaults:
    """Return the present defaults of these models, and of all that they contain."""
    return {
        model.__name__: {
            name: value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else to_jsonable_python(value)
            for name, value in _present_defaults(model).items()
        }
        for model in _models_in(models)
    }


class Restorer:
    """Makes models from their dumps. A field that a dump leaves out gets its value from `defaults`, if it is there."""

    def __init__(self, defaults: Defaults) -> None:
        self._defaults = defaults
        self.for_type = cache(self._for_type)

    def _for_type(self, kind: Any) -> Restore:
        origin, inner = get_origin(kind), [one for one in get_args(kind) if one not in (NoneType, ...)]
        if origin in (tuple, frozenset, dict) or (origin in (Union, UnionType) and len(inner) == 1):
            restore = self.for_type(inner[-1])
            if origin is dict:
                return lambda items: {key: restore(item) for key, item in items.items()}
            if origin in (tuple, frozenset):
                return lambda items: origin(map(restore, items))
            return lambda value: None if value is None else restore(value)
        if isinstance(kind, type) and issubclass(kind, BaseModel | Enum):
            return self._for_model(kind) if issubclass(kind, BaseModel) else kind
        return lambda value: value

    def _for_model(self, model: type[BaseModel]) -> Restore:
        types, is_open = _types_in(model), model.model_config.get("extra") == "allow"
        fields = {name: self.for_type(types[name]) for name in model.model_fields}
        restore_extra = self.for_type(types.get("__pydantic_extra__", Any))
        stored = self._defaults.get(model.__name__, {})
        defaults = _present_defaults(model) | {name: fields[name](stored[name]) for name in stored if name in fields}

        def restore(data: Mapping[str, Any]) -> BaseModel:
            values = {name: field(data[name]) if name in data else defaults[name] for name, field in fields.items()}
            extra = {key: value for key, value in data.items() if key not in fields}
            if extra and not is_open:
                raise UnreadableError(f"{model.__name__}.{next(iter(extra)):.100} is unknown to this release")
            # This is what `model_construct` does, but that is slower, and trips over an extra key named `cls`.
            instance = model.__new__(model)
            _set(instance, "__dict__", values)
            _set(instance, "__pydantic_fields_set__", set(data))
            _set(instance, "__pydantic_extra__", restore_extra(extra) if is_open else None)
            _set(instance, "__pydantic_private__", None)
            return instance

        return restore


def _present_defaults(model: type[BaseModel]) -> dict[str, Any]:
    optional = ((name, field) for name, field in model.model_fields.items() if not field.is_required())
    return {name: field.get_default(call_default_factory=True) for name, field in optional}


def _models_in(kinds: Iterable[Any]) -> Iterator[type[BaseModel]]:
    for kind in kinds:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield kind
            yield from _models_in(_types_in(kind).values())
        else:
            yield from _models_in(get_args(kind))
