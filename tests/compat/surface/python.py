"""The Python names in docs/public-interface.md, and the classes that their signatures reach."""

import ast
import dataclasses
import enum
import importlib
import inspect
import textwrap
import typing
from functools import cached_property
from importlib import resources
from inspect import Parameter

from keystoneauth1.session import Session
from pydantic import BaseModel

from tests.compat.surface.comparison import at, default_of, facts

_LISTED = {
    "drydock.wsgi": "create_app",
    "drydock.drivers.plugin": "Environment Plugin",
    "drydock.drivers.oob.interface": "Oob OobDriver VirtualMedia",
    "drydock.drivers.kubernetes.interface": "KubernetesDriver NodeReader Drainer ClusterNode RemainingPod",
    "drydock.drivers.node.interface": "NodeDriver NodeServices Mailroom",
    "drydock.drivers.steps": "Pool Recipe Step StepContext",
    "drydock.drivers.binding": "confirm_machine",
    "drydock.objects.outcomes": "Done Finished Wait Retry Failed",
    "drydock.objects.effects": "Say SaveNode SaveBuildData OpenMailbox SendOrder ExpectSignals DropSignals",
    "drydock.objects.errors": "DrydockError TransientError PersonNeededError ConfigurationError",
    "drydock.net.http": "LimitedAdapter limited_session",
    "drydock.net.limits": "seconds_left",
    # No BMC driver can do without the methods of these two.
    "drydock.objects.identity": "Identity",
    "drydock.objects.site": "Bmc",
}
_AIRFLOW = {"hooks": "DrydockHook", "operators": "DrydockOperator"}
# Plugins only call these protocols, so they may grow.
_LENT_TO_PLUGINS = {"Mailroom"}
_SPECIAL_METHODS = ("__call__", "__enter__", "__exit__")


def python_surface(reached=None):
    """`reached` has the import paths that the release's signatures led to. Without it, they are worked out."""
    exported = importlib.import_module("drydock.client").__all__
    listed = [f"{module}.{name}" for module, names in _LISTED.items() for name in names.split()]
    listed += [f"drydock.client.{name}" for name in exported]
    surface, waiting = {}, [*listed, *(reached or ())]
    while waiting:
        path = waiting.pop(0)
        if at("python", path) not in surface and (value := _imported(path)):
            reader = Reader(at("python", path), value, with_methods=path in listed)
            surface |= reader.surface
            if reached is None:
                waiting += sorted(f"{one.__module__}.{one.__name__}" for one in reader.classes if _is_ours(one))
    for module, name in _AIRFLOW.items():
        source = (resources.files("drydock") / "airflow" / f"{module}.py").read_text()
        surface |= class_in_source(at("airflow", f"{module}.{name}"), source, name)
    return surface


class Reader:
    """Describes one function or class in `surface`, and collects in `classes` those that its annotations name."""

    def __init__(self, path, value, with_methods=True):
        self.surface, self.classes = {path: {}}, set()
        if not inspect.isclass(value):
            self._function(path, value)
            return
        bases = [base.__name__ for base in value.__mro__[1:] if _is_ours(base) or base.__module__ == "builtins"]
        is_checkable = getattr(value, "_is_runtime_protocol", False)
        self.surface[path] = facts(includes=sorted(set(bases) - {"object"}), runtime_checkable=is_checkable)
        # The service passes whatever a protocol declares, so for a plugin even an optional parameter is required.
        is_for_plugins = getattr(value, "_is_protocol", False) and value.__name__ not in _LENT_TO_PLUGINS
        if issubclass(value, enum.Enum):
            self.surface |= {at(path, name): {"value": one.value} for name, one in value.__members__.items()}
        else:
            self._fields(path, value, is_for_plugins)
        if with_methods:
            self._methods(path, value, is_for_plugins)

    def _fields(self, path, cls, is_for_plugins):
        if issubclass(cls, BaseModel):
            for name, field in cls.model_fields.items():
                types, default = self._types(field.annotation), default_of(field.default)
                self.surface[at(path, name)] = facts(includes=types, required=field.is_required(), default=default)
            return
        hints = {}
        for owner in _owners(cls):
            hints |= inspect.get_annotations(owner, eval_str=True)
        for name, hint in hints.items():
            if not name.startswith("_"):
                self.surface[at(path, name)] = facts(includes=self._types(hint), required=is_for_plugins)
        if dataclasses.is_dataclass(cls):
            self.surface |= _parameters(at(path, "__init__"), inspect.signature(cls).parameters.values())
        elif _is_ours(cls.__init__):
            self._function(at(path, "__init__"), cls.__init__, is_for_plugins)
            for base in cls.__mro__:
                if _is_ours(initialiser := vars(base).get("__init__")):
                    self.surface |= {at(path, name): {} for name in _assigned_attributes(initialiser)}

    def _methods(self, path, cls, is_for_plugins):
        for name, member in {name: member for owner in _owners(cls) for name, member in vars(owner).items()}.items():
            if name.startswith("_") and name not in _SPECIAL_METHODS:
                continue
            if isinstance(member, property | cached_property):
                getter = member.fget if isinstance(member, property) else member.func
                self.surface[at(path, name)] = facts(includes=self._types(_hints(getter).get("return")))
            elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
                self._function(at(path, name), getattr(cls, name), is_for_plugins)
                self.surface[at(path, name)] |= facts(static=not inspect.isfunction(member))
            if is_for_plugins and at(path, name) in self.surface:
                self.surface[at(path, name)]["required"] = True

    def _function(self, path, function, is_for_plugins=False):
        types = {name: self._types(hint) for name, hint in _hints(function).items()}
        self.surface |= _parameters(path, inspect.signature(function).parameters.values(), types, is_for_plugins)

    def _types(self, hint):
        """The names of the classes and literals in `hint`. A union may gain members, and none may go."""
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin is typing.Literal:
            return sorted(map(repr, arguments))
        if isinstance(hint, str | typing.ForwardRef):
            return [getattr(hint, "__forward_arg__", hint)]
        if origin is typing.Annotated:
            return self._types(arguments[0])
        if origin or isinstance(hint, list):
            return sorted({name for part in (arguments if origin else hint) for name in self._types(part)})
        if inspect.isclass(hint) and hint is not typing.Any:
            self.classes.add(hint)
            return [hint.__name__]
        return []


def class_in_source(path, source, name):
    """Describe a class without importing it, for those that need Airflow."""
    surface = {}
    for cls in (node for node in ast.parse(source).body if isinstance(node, ast.ClassDef) and node.name == name):
        surface[path] = facts(includes=[ast.unparse(base) for base in cls.bases])
        for node in cls.body:
            if isinstance(node, ast.FunctionDef) and (node.name == "__init__" or not node.name.startswith("_")):
                surface |= _parameters(at(path, node.name), _written_parameters(node.args))
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                values = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
                if not target.id.startswith("_"):
                    surface[at(path, target.id)] = facts(includes=[ast.unparse(one) for one in values if one])
    return surface


def _written_parameters(arguments):
    def parameter(argument, kind, default=None):
        if default is None:
            return Parameter(argument.arg, kind)
        return Parameter(argument.arg, kind, default=getattr(default, "value", ast.unparse(default)))

    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    for argument, default in zip(arguments.args, defaults, strict=True):
        yield parameter(argument, Parameter.POSITIONAL_OR_KEYWORD, default)
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield parameter(argument, Parameter.KEYWORD_ONLY, default)
    for argument, kind in ((arguments.vararg, Parameter.VAR_POSITIONAL), (arguments.kwarg, Parameter.VAR_KEYWORD)):
        if argument:
            yield parameter(argument, kind)


def _parameters(path, parameters, types=None, all_required=False):
    types = types or {}
    surface = {path: facts(includes=types.get("return"))}
    for position, one in enumerate(one for one in parameters if one.name not in ("self", "cls")):
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(one.kind)
        surface[at(path, stars or one.name)] = facts(
            position=position if one.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD) else None,
            by_name=one.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY),
            required=all_required or (one.default is Parameter.empty and not stars),
            default=default_of(one.default),
            includes=types.get(one.name),
        )
    return surface


def _assigned_attributes(function):
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function))))
    stored = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    return [node.attr for node in stored if ast.unparse(node.value) == "self" and not node.attr.startswith("_")]


def _owners(cls):
    """What a class inherits from a library is not ours to keep."""
    return [base for base in reversed(cls.__mro__) if base.__module__.startswith("drydock.")]


def _hints(function):
    # The client imports Session only for type checkers.
    return typing.get_type_hints(function, localns={"Session": Session})


def _is_ours(value):
    is_private = getattr(value, "__name__", "").startswith("_") and inspect.isclass(value)
    return (getattr(value, "__module__", None) or "").startswith("drydock.") and not is_private


def _imported(path):
    module, _, name = path.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError:
        return None
