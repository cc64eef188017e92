"""Takes one fix out of the service, by editing a function's source in the service's own process."""

import importlib
import inspect
import re
import textwrap
from dataclasses import dataclass
from functools import reduce


@dataclass(frozen=True)
class Edit:
    place: str
    """A function or a method, as `module:name`."""
    old: str
    new: str

    def code(self):
        """Return the function and its edited code. Raise LookupError if the edit no longer fits the source."""
        module_name, _, path = self.place.partition(":")
        module = importlib.import_module(module_name)
        function = reduce(getattr, path.split("."), module)
        function = inspect.unwrap(getattr(function, "fget", function))
        source = inspect.getsource(function)
        if source.count(self.old) != 1:
            raise LookupError(f"{self.place} has {self.old!r} {source.count(self.old)} times, and not once")
        compiled = compile(textwrap.dedent(source.replace(self.old, self.new)), f"<edited {self.place}>", "exec")
        return function, next(one for one in compiled.co_consts if getattr(one, "co_name", None) == function.__name__)


class Mutation:
    """Edits to different functions. The model must then report `rule` as broken, in words that match `symptom`."""

    def __init__(self, rule, *edits, symptom=""):
        self.rule, self.edits, self._symptom = rule, edits, symptom

    def explains(self, violation):
        return violation.rule == self.rule and re.search(self._symptom, violation.text) is not None

    def take_out(self):
        for edit in self.edits:
            # Replacing the code, and not the name, also reaches the modules that have imported the function.
            function, code = edit.code()
            function.__code__ = code
