"""The comparisons pass additions, and fail each kind of break."""

import importlib.util
import itertools
import sys

import click
import pytest
from oslo_config import cfg
from oslo_policy.policy import RuleDefault
from prometheus_client import CollectorRegistry, Counter

from drydock.drivers.steps import Recipe, Step
from tests.compat.subsets import losses
from tests.compat.surface import operations, python, schemas, steps
from tests.compat.surface.comparison import breaks

IMPORTS = "from dataclasses import *\nfrom enum import *\nfrom typing import *\nfrom pydantic import BaseModel\n"
FUNCTION = "def X(a: int, b=1, *, c=2): ..."
PROTOCOL = "class X(Protocol):\n def on(self, a): ..."
DATACLASS = "@dataclass\nclass X:\n a: int\n b: int = 0"
MODEL = "class X(BaseModel):\n a: int"
ENUM = "class X(StrEnum):\n A = 'a'\n B = 'b'"
CLASS = "class X(ValueError):\n def __init__(self, a, *, b=1):\n  self.a = a\n def get(self): ..."


def check(old, new, complaint):
    found = breaks(old, new)
    if complaint is None:
        assert found == []
    else:
        assert any(complaint in line for line in found), found


@pytest.fixture
def surface_of_source(tmp_path, monkeypatch):
    numbers = itertools.count()

    def read(source):
        name = f"drydock.example{next(numbers)}"
        (tmp_path / f"{name}.py").write_text(IMPORTS + source)
        spec = importlib.util.spec_from_file_location(name, tmp_path / f"{name}.py")
        monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return python.Reader("X", module.X).surface

    return read


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (FUNCTION, "def X(a: int | None = None, b=1, c=2, d=3, *, e=4): ...", None),
        (FUNCTION, "def X(a: int, b=1): ...", "c is gone"),
        (FUNCTION, "def X(a: int, b=1, *, c=2, d): ...", "d is new and required"),
        (FUNCTION, "def X(a: int, d=0, b=1, *, c=2): ...", "b: position"),
        (FUNCTION, "def X(a: int, /, b=1, *, c=2): ...", "a: by_name"),
        (FUNCTION, "def X(a: int, b, *, c=2): ...", "b: required"),
        (FUNCTION, "def X(a: int, b=2, *, c=2): ...", "b: default"),
        (FUNCTION, "def X(a: str, b=1, *, c=2): ...", "a: includes"),
        (PROTOCOL, PROTOCOL + "\n def off(self): ...", "off is new and required"),
        (PROTOCOL, PROTOCOL + "\n name: str", "name is new and required"),
        (PROTOCOL, PROTOCOL.replace("a)", "a, b=1)"), "b is new and required"),
        (DATACLASS, DATACLASS + "\n c: int = 0", None),
        (DATACLASS, DATACLASS + "\n c: int = field(kw_only=True)", "c is new and required"),
        (DATACLASS, DATACLASS.replace(" b:", " c: int = 0\n b:"), "b: position"),
        (MODEL, MODEL + "\n b: int = 0", None),
        (MODEL, MODEL + "\n b: int", "b is new and required"),
        (ENUM, ENUM + "\n C = 'c'", None),
        (ENUM, ENUM.replace("B =", "C ="), "B is gone"),
        (ENUM, ENUM.replace("'b'", "'c'"), "B: value"),
        (CLASS, CLASS + "\n def put(self, a): ...", None),
        (CLASS, CLASS.replace("get", "fetch"), "get is gone"),
        (CLASS, CLASS.replace("self.a", "self._a"), "X > a is gone"),
        (CLASS, CLASS.replace("ValueError", "KeyError"), "X: includes"),
    ],
)
def test_python(surface_of_source, old, new, complaint):
    check(surface_of_source(old), surface_of_source(new), complaint)


@pytest.mark.parametrize(
    ("before", "after", "complaint"),
    [
        ("b=1", "b=1, c=2", None),
        ("b=1", "b=1, c", "c is new and required"),
        ("b=1", "b=2", "b: default"),
        ("class X", "class Y", "X is gone"),
    ],
)
def test_a_class_that_is_read_from_its_source(before, after, complaint):
    check(*(python.class_in_source("X", text, "X") for text in (CLASS, CLASS.replace(before, after))), complaint)


def test_a_class_that_no_longer_imports_is_gone():
    old = {"python > drydock.objects.moved.Site": {}, "python > drydock.objects.site.Moved": {}}
    today = python.python_surface(["drydock.objects.moved.Site", "drydock.objects.site.Moved"])
    assert breaks(old, today) == [f"{path} is gone" for path in old]


def body(required=("a",), **changed):
    properties = {"a": {"$ref": "#/word"}, "b": {"type": "string", "enum": ["x", "y"]}} | changed
    kept = {name: schema for name, schema in properties.items() if schema}
    return {"type": "array", "items": {"type": "object", "required": list(required), "properties": kept}}


@pytest.mark.parametrize(
    ("new", "as_input", "as_reply"),
    [
        (body(c={"type": "object", "required": ["d"]}), None, None),
        (body(b={"type": "string", "enum": ["x", "y", "z"]}), None, None),
        (body(b=None), "b is gone", "b is gone"),
        (body(b={"type": "string", "enum": ["x"]}), "b: limited_to", "b: includes"),
        (body(a={"type": "integer"}), "a: limited_to", "a: gives"),
        (body(a={"type": ["string", "null"]}), None, "a: gives"),
        (body(a={"type": "string", "maxLength": 8}), "a: most", None),
        (body(a={"type": "string", "minLength": 1}), "a: least", None),
        (body(a={"type": "string", "pattern": "^a"}), "a: restrictions", None),
        (body(required=()), None, "a: always"),
        (body(required=("a", "b")), "b: required", None),
        (body(required=("a", "c"), c={"type": "string"}), "c is new and required", None),
    ],
)
def test_requests_replies_and_documents(new, as_input, as_reply):
    root = {"word": {"type": "string", "maxLength": 9}}
    for is_input, complaint in ((True, as_input), (False, as_reply)):
        check(*(schemas.fields(root, "body", schema, is_input) for schema in (body(), new)), complaint)


def routes(method="get", *parameters):
    return schemas.route_surface({"paths": {"/a": {method: {"parameters": parameters, "responses": {"204": {}}}}}})


def commands(*parameters, name="run"):
    return operations.command_surface(click.Group(commands=[click.Command(name, params=list(parameters))]))


def options(*members):
    return operations.option_surface([("api", members)])


def metrics(*labels):
    Counter("errors", "Errors.", labels, registry=(registry := CollectorRegistry()))
    return operations.metric_surface(registry)


def policy(check_text):
    return operations.policy_surface([RuleDefault("read", check_text)])


def entry_points(*names):
    return operations.entry_point_surface({"scripts": {}, "entry-points": {"drivers": names}})


def recipe(names):
    return steps.step_surface("drivers", {"deploy": Recipe(tuple(Step(name, print) for name in names))})


QUERY = {"name": "q", "in": "query", "schema": {"type": "string"}}
FLAG = click.Option(["--json", "-j"], is_flag=True)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (routes(), routes("get", QUERY), None),
        (routes(), routes("get", QUERY | {"required": True}), "q is new and required"),
        (routes(), routes("post"), "GET /a is gone"),
        (commands(), commands(FLAG), None),
        (commands(), commands(name="start"), "run is gone"),
        (commands(), commands(click.Argument(["name"])), "argument 1 is new and required"),
        (commands(FLAG), commands(click.Option(["--json"], is_flag=True)), "-j is gone"),
        (commands(FLAG), commands(click.Option(["--json", "-j"])), "--json: takes"),
        (options(), options(cfg.IntOpt("threads")), None),
        (options(), options(cfg.IntOpt("threads", required=True)), "threads is new and required"),
        (options(cfg.IntOpt("threads")), options(), "threads is gone"),
        (options(cfg.IntOpt("threads", default=1)), options(cfg.IntOpt("threads", default=2)), "default"),
        (policy("role:admin"), policy("@"), "read: check"),
        (metrics("pool"), metrics("kind"), "errors: includes"),
        (entry_points("ipmi"), entry_points("ipmi", "redfish"), None),
        (entry_points("ipmi"), entry_points("redfish"), "drivers: includes"),
        (recipe("ab"), recipe("xaybz"), None),
        (recipe("ab"), recipe("ax"), "order"),
        (recipe("ab"), recipe("ba"), "order"),
    ],
)
def test_the_other_surfaces(old, new, complaint):
    check(old, new, complaint)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"a": [{"b": 1, "c": 2}], "d": 3}, []),
        ({"a": [{}]}, ["/a/0/b is gone"]),
        ({"a": [{"b": True}]}, ["/a/0/b was 1 and is True"]),
        ({"a": []}, ["/a had 1 items and has 0"]),
    ],
)
def test_a_reply_may_gain_keys_and_nothing_else(new, expected):
    assert losses({"a": [{"b": 1}]}, new) == expected
