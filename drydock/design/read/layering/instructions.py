"""What a document's `metadata` says about layering and substitution."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from drydock.design.read.layering.edits import parse_path
from drydock.objects.documents import FieldPath
from drydock.objects.fields import Closed, Open

JsonPath = Annotated[FieldPath, BeforeValidator(parse_path)]


class Action(Closed):
    method: Literal["merge", "replace", "delete"]
    path: JsonPath


class LayeringDefinition(Closed):
    layer: str | None = None
    abstract: bool = False
    parentSelector: dict[str, str] = Field(default_factory=dict)  # noqa: N815 - Deckhand's spelling
    actions: tuple[Action, ...] = ()


class SubstitutionSource(Closed):
    schema_: str = Field(alias="schema")
    name: str
    path: JsonPath = ()
    pattern: str | None = None
    match_group: int = Field(default=0, ge=0)
    deepcopy: bool = False
    """Accepted and of no effect, since nothing here is changed in place."""


class Recursion(Closed):
    depth: int = Field(ge=-1)


class Destination(Closed):
    path: JsonPath
    pattern: str | None = None
    recurse: Recursion | None = None


class Substitution(Closed):
    src: SubstitutionSource
    dest: Annotated[
        tuple[Destination, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
    ]


class Instructions(Open):
    layeringDefinition: LayeringDefinition = LayeringDefinition()  # noqa: N815 - Deckhand's spelling
    replacement: bool = False
    substitutions: tuple[Substitution, ...] = ()
