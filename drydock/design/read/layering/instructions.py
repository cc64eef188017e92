"""What a document's `metadata` says about layering and substitution."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from drydock.design.read.layering.edits import parse_path
from drydock.objects.documents import FieldPath
from drydock.objects.fields import Closed, Open

JsonPath = Annotated[FieldPath, BeforeValidator(parse_path)]


def _action_path(text: object) -> FieldPath:
    """An action's path may start with `.data`, which Deckhand drops (deckhand/engine/layering.py)."""
    path = parse_path(text)
    return path[1:] if path[:1] == ("data",) and str(text).startswith((".data", "$.data")) else path


class Action(Closed):
    """One step in layering a document over its parent."""

    method: Literal["merge", "replace", "delete"]
    path: Annotated[FieldPath, BeforeValidator(_action_path)]


class LayeringDefinition(Closed):
    """A document's layer, and how it finds and changes its parent."""

    layer: str | None = None
    abstract: bool = False
    parentSelector: dict[str, str] = Field(default_factory=dict)  # noqa: N815 - Deckhand's spelling
    actions: tuple[Action, ...] = ()


class SubstitutionSource(Closed):
    """The value that a substitution reads."""

    schema_: str = Field(alias="schema")
    name: str
    path: JsonPath = ()
    pattern: str | None = None
    match_group: int = Field(default=0, ge=0)
    deepcopy: bool = False
    """Accepted and of no effect, since nothing here is changed in place."""


class Recursion(Closed):
    """How deep a substitution searches for its pattern."""

    depth: int = Field(ge=-1)


class Destination(Closed):
    """The place that a substitution writes."""

    path: JsonPath
    pattern: str | None = None
    recurse: Recursion | None = None


class Substitution(Closed):
    """A value that is copied from another document."""

    src: SubstitutionSource
    dest: Annotated[
        tuple[Destination, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
    ]


class Instructions(Open):
    """The keys of `metadata` that rendering follows."""

    layeringDefinition: LayeringDefinition = LayeringDefinition()  # noqa: N815 - Deckhand's spelling
    replacement: bool = False
    substitutions: tuple[Substitution, ...] = ()
