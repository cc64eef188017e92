"""A key that Drydock does not read draws a warning, in the maps where it is not an error."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from drydock.design.compile.rules.rule import Fault, Rule, Scope
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import FieldPath, Repositories
from drydock.objects.findings import Level


def check(scope: Scope) -> Iterator[Fault]:
    for document in scope.documents:
        for field, model in _with_extra_keys(document.spec, ()):
            for key in model.model_extra or ():
                detail = f"the key is ignored{did_you_mean(key, type(model).model_fields)}"
                yield Fault(document.id, (*field, key), detail, Level.WARNING)


def _with_extra_keys(value: object, field: FieldPath) -> Iterator[tuple[FieldPath, BaseModel]]:
    members: Iterable[tuple[str | int, object]] = ()
    if isinstance(value, dict):
        members = value.items()
    elif isinstance(value, tuple):
        members = enumerate(value)
    elif isinstance(value, BaseModel):
        if value.model_extra and not isinstance(value, Repositories):
            yield field, value
        members = ((key, member) for key, member in value if key in value.model_fields_set)
    for key, member in members:
        if not isinstance(member, str):
            yield from _with_extra_keys(member, (*field, key))


RULE = Rule("DD5010", "Unknown Keys", "Correct the key's spelling, or remove it.", check)
