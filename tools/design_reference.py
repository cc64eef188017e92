"""Writes the design reference from the document models and the rules. Run: python -m tools.design_reference"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from drydock.design import limits
from drydock.design.compile.rules import RULES
from drydock.design.read.introspection import every_model, field_descriptions
from drydock.design.templates import sandbox
from drydock.objects import filters
from drydock.objects.documents import KINDS
from drydock.objects.hosts import OOB_KEYS
from tools.markdown import table

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "design-reference.md"

_INTRODUCTION = """\
# Design reference

<!-- Generated from the models by `python -m tools.design_reference`. -->

The fields of each kind of document, the [rules](#rules) and the [limits](#limits). [Site designs](designs.md) explains
how documents fit together. An unknown key is an error, except in the maps marked *open*, where it draws a warning.
"""
_SCALARS = {str: "text", int: "number", float: "number", bool: "boolean", object: "anything"}
_MIB = 2**20
_LIMITS = {
    "A design's files together, and its text once rendered": f"{limits.MAX_BYTES // _MIB} MiB",
    "Files and folders under a directory": f"{limits.MAX_FILES:,}",
    "Documents, other services' included": f"{limits.MAX_DOCUMENTS:,}",
    "Keys and values in a design": f"{limits.MAX_VALUES:,}",
    "Keys and values in one document, also once expanded": f"{limits.MAX_VALUES_PER_DOCUMENT:,}",
    "Levels of nesting": limits.MAX_DEPTH,
    "Documents in a chain of layering parents and substitution sources": limits.MAX_CHAIN,
    "Host profiles above a node": f"{limits.MAX_PROFILE_CHAIN:,}",
    "Labels, tags, volumes and other entries of a node with its profiles": f"{limits.MAX_ENTRIES_PER_NODE:,}",
    "The same, summed over all nodes and the profiles in use": f"{limits.MAX_ENTRIES:,}",
    "Filters in one set, in a design or a request": f"{filters.MAX_FILTERS_IN_A_SET:,}",
    "Names, tags and labels in one set, likewise": f"{filters.MAX_VALUES_IN_A_SET:,}",
    "Filters in a design, with one for each boot action that has none": f"{limits.MAX_FILTERS:,}",
    "Names, tags and labels in those filters": f"{limits.MAX_FILTER_VALUES:,}",
    "Assets of boot actions, each counted for every node that receives it": f"{limits.MAX_ASSETS_RECEIVED:,}",
    "Routes that route domains make": f"{limits.MAX_DOMAIN_ROUTES:,}",
    "Faults under one rule, counted for each node that has them": f"{limits.MAX_FAULTS_PER_RULE:,}",
    "Trials of templates beyond one each; the rest are left out, with a warning": f"{limits.MAX_EXTRA_TRIALS:,}",
    "A file or unit asset, at each step of its pipeline": f"{limits.MAX_ASSET_BYTES // _MIB} MiB",
    "Output of one template or substitution pattern": f"{sandbox.MAX_OUTPUT_CHARACTERS:,} characters",
    "Processor time of one template or substitution pattern": f"{sandbox.MAX_CPU_SECONDS:g} s",
    "Memory of the process that runs templates and patterns": f"{sandbox.MAX_MEMORY_BYTES // _MIB} MiB",
}


def page() -> str:
    parts = [_INTRODUCTION]
    for model in every_model().values():
        parts += _section(model)
    rules = [(rule.code, rule.title, inspect.getdoc(inspect.getmodule(rule.check))) for rule in RULES]
    parts += [
        "## Rules\n",
        "DD000 also marks a document that cannot be read or rendered, and DD001 an unknown key or a value of the\n"
        "wrong type. Codes below DD5000 are Airship Drydock's, which gave some to two rules.\n",
        table(("Code", "Title", "What holds"), rules),
        "## Limits\n",
        table(("What", "At most"), list(_LIMITS.items())),
    ]
    return "\n".join(parts)


def _section(model: type[BaseModel]) -> Iterator[str]:
    name, descriptions = model.__name__, field_descriptions(model)
    base = model.__bases__[0]
    inherited = base.model_fields if base.__name__ in KINDS else {}
    yield f"{'##' if name in KINDS else '###'} {name}\n"
    notes = [model.__doc__, inherited and f"It has every field of {_type(base)}, and:"]
    if model.model_config.get("extra") == "allow" and "__pydantic_extra__" not in model.__annotations__:
        notes.append("*Open.*")
    if any(notes):
        yield " ".join(filter(None, notes)) + "\n"
    rows = [
        (f"`{key}`", _type(field.annotation), _default(field), descriptions.get(key, ""))
        for key, field in model.model_fields.items()
        if key not in inherited
    ]
    yield table(("Field", "Type", "Default", "Meaning"), rows)
    if name == "HostProfile":
        yield table(("Key of `oob`", "Meaning"), [(f"`{key}`", meaning) for key, meaning in OOB_KEYS.items()])


def _type(annotation: object) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin in (Union, UnionType):
        return " or ".join(_type(argument) for argument in arguments if argument is not NoneType)
    if origin is dict:
        return f"map of {_type(arguments[1])}"
    if origin in (tuple, frozenset):
        return f"list of {_type(arguments[0])}"
    return _SCALARS.get(annotation) or f"[{annotation.__name__}](#{annotation.__name__.lower()})"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if isinstance(default, tuple) and default:
        return f"`[{', '.join(default)}]`"
    return f"`{default}`" if isinstance(default, str | int) and default != "" else ""


if __name__ == "__main__":
    PAGE.write_text(page())
