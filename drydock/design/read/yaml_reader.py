"""Reads YAML without guessing types.

YAML 1.1 turns `22.10` into 22.1, `no` into False and some MAC addresses into base-60 integers. Here every scalar
keeps its spelling, and the document's model converts the fields that are numbers or booleans.

Values are built from libyaml's events, because its composer recurses in C without a limit. Each document is read
by itself, so that a broken one does not hide those after it. No error quotes a value, which may be a password.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from drydock.design.limits import MAX_DEPTH, MAX_VALUES_PER_DOCUMENT, Budget
from drydock.design.paths import quoted
from drydock.objects.documents import FieldPath
from drydock.objects.errors import DrydockError
from drydock.objects.fields import BareBoolean

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + name for name in ("str", "int", "float", "bool", "null", "timestamp", "map", "seq")}
_BARE: dict[str, object] = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {
    spelling: BareBoolean(spelling)
    for word in ("true", "false", "yes", "no", "on", "off")
    for spelling in (word, word.title(), word.upper())
}
_DOCUMENT_START = re.compile(r"^(?:%.*\n){0,8}---(?=\s|\Z)", re.MULTILINE)
_USUAL_SLIPS = {
    "[ -]*\t": "the line is indented with a tab, and YAML needs spaces",
    "[^#]*\u00a0": "the line holds a no-break space, where YAML needs a plain one",
    "```": "the line is a Markdown fence: remove it",
    r"\s*//": "a comment starts with '#', not with '//'",
    "(<{7}|={7}|>{7})": "the line is left from a merge conflict",
}
_SCHEMA_KEYS = ("schema", "apiVersion")
_ENVELOPE_KEYS = (*_SCHEMA_KEYS, "kind", "metadata", "data", "spec")
_MOST_FAULTS = 20
_TOO_DEEP = f"the document nests deeper than the limit of {MAX_DEPTH} levels"


class YamlError(DrydockError):
    """A fault in YAML text, with its line."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True, slots=True)
class Repeat:
    """A key that a map has twice. As with PyYAML, which Airship reads with, the later value counts."""

    fault: YamlError
    places: tuple[FieldPath, ...]
    """Where its value is: in several places if the map has aliases, and in none if the map was itself overridden."""


@dataclass(frozen=True)
class YamlDocument:
    """One document of a YAML stream, which can say on which line each value is."""

    value: object
    """As much as could be read, if there are faults."""
    faults: tuple[YamlError, ...]
    text: str
    first_line: int
    repeats: tuple[Repeat, ...] = ()
    """Those that are not keys of the envelope. Whether one is a fault depends on whether its value is used."""
    hidden: str = ""
    """Text with the schema of any document that was not read: one after a syntax error, or after a missing `---`."""

    def line_of(self, path: FieldPath = ()) -> int:
        """Return the line of the deepest part of `path` that the document has."""
        node, line = (self._root if path else None), self._first_content
        for step in path:
            if isinstance(node, yaml.MappingNode) and (pair := _pair(node, step)):
                line, node = pair[0].start_mark.line, pair[1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            else:
                break
        return self.first_line + line

    @property
    def _first_content(self) -> int:
        content = re.search(r"^(?!%|---\s*(#|$)) *[^\s#]", self.text, re.MULTILINE)
        return self.text.count("\n", 0, content.start()) if content else 0

    @cached_property
    def _root(self) -> yaml.Node | None:
        """Positions are wanted only for a finding, so the text is read again then."""
        try:
            root: yaml.Node | None = None if self.faults else yaml.compose(self.text, Loader=yaml.CSafeLoader)
        except yaml.composer.ComposerError:  # An anchor that is defined twice, which YAML allows.
            return None
        return root


def _pair(node: yaml.MappingNode, key: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    maps = [node]
    while maps:
        for name, value in maps.pop().value:
            if name.value == key:
                return name, value
            if name.tag == _TAG + "merge":
                maps += reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]
    return None


def read_documents(content: bytes) -> Iterator[YamlDocument]:
    """Yield each document of a stream, or raise at the first fault."""
    for document in read_stream(content, Budget()):
        for fault in (*document.faults, *(repeat.fault for repeat in document.repeats)):
            raise fault
        yield document


def read_stream(content: bytes, budget: Budget) -> Iterator[YamlDocument]:
    """Yield each document of a stream that is not empty, with its faults."""
    budget.spend(characters=len(content))
    line = 1
    for text in _split(_decode(content)):
        budget.spend(documents=1)
        builder = _Builder(text, line, budget)
        builder.read()
        if builder.root[0] is not None or builder.faults:
            faults = tuple(builder.faults[:_MOST_FAULTS])
            yield YamlDocument(builder.root[0], faults, text, line, builder.repeats(), "\n".join(builder.hidden))
        line += text.count("\n")


def _decode(content: bytes) -> str:
    try:
        # YAML and JSON tell UTF-8, UTF-16 and UTF-32 apart by the same rule.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise YamlError(f"the text is not valid {error.encoding.upper()}: save the file as UTF-8", line) from None
    # Files that were joined into one keep their byte order marks, and some DOS tools end a file with Ctrl-Z.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").strip("\ufeff\x1a")


def _split(text: str) -> Iterator[str]:
    """Split a stream into documents. A `---` at the start of a line always begins one, even inside quotes."""
    start = 0
    for marker in _DOCUMENT_START.finditer(text):
        if marker.start() > start:
            yield text[start : marker.start()]
        start = marker.start()
    yield text[start:]


class _Builder:
    """Builds one document's value from libyaml's events, within the limits."""

    def __init__(self, text: str, first_line: int, budget: Budget) -> None:
        self.root: list[object] = [None]
        self.faults: list[YamlError] = []
        self.hidden: list[str] = []
        self._repeated: list[tuple[dict[str, object], str, YamlError]] = []
        self._is_run_together = False
        self._text = text
        self._first_line = first_line
        self._budget = budget
        self._next: Callable[[], Any]
        self._anchors: dict[str, tuple[object, int]] = {}
        self._values = 0
        self._aliased = 0

    def read(self) -> None:
        event = None
        try:
            self._next = yaml.CBaseLoader(self._text).get_event
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.NodeEvent):
                    self._fill(self.root, 0, event, 0)
        except YamlError as error:
            self.faults.append(error)
        except yaml.MarkedYAMLError as error:
            self.faults.append(self._syntax_error(error))
        except yaml.reader.ReaderError as error:
            line = self._first_line + self._text.encode().count(b"\n", 0, error.position)
            self.faults.append(YamlError(f"invalid text: {error.reason}", line))
        if not isinstance(event, yaml.StreamEndEvent):
            self.hidden.append(self._text)
        elif self._is_run_together and isinstance(root := self.root[0], dict):
            # A document of the older form repeats no `schema`.
            self.hidden += [value for key in _SCHEMA_KEYS if isinstance(value := root.get(key), str)]
        self._budget.spend(values=self._values)

    def repeats(self) -> tuple[Repeat, ...]:
        """Repeats are rare, so their places are sought afterwards and not tracked while reading."""
        places: dict[int, list[FieldPath]] = {id(holder): [] for holder, _, _ in self._repeated}
        pending: list[tuple[FieldPath, object]] = [((), self.root[0])] if places else []
        while pending:
            path, value = pending.pop()
            if id(value) in places:
                places[id(value)].append(path)
            if isinstance(value, dict | list) and len(path) < MAX_DEPTH:
                members = value.items() if isinstance(value, dict) else enumerate(value)
                pending += [((*path, step), member) for step, member in members]
        return tuple(
            Repeat(fault, tuple((*path, key) for path in places[id(holder)][:_MOST_FAULTS]))
            for holder, key, fault in self._repeated
        )

    def _fill(self, parent: Any, slot: str | int, event: Any, depth: int) -> None:
        """Read one value into its place. A map or list is put there first, so that a fault leaves what was read."""
        kind = type(event)
        if kind is yaml.AliasEvent:
            parent[slot] = self._alias(event)
            return
        before = self._values + self._aliased
        self._values += 1
        if self._values > MAX_VALUES_PER_DOCUMENT:
            self._check_size(event)
        if event.tag == _TAG + "binary" and kind is yaml.ScalarEvent:
            event.value = self._decoded(event)
        elif event.tag and event.tag not in _PLAIN_TAGS:
            self._note(event, "YAML tags are not supported: put quotes around text that starts with '!'")
        if kind is yaml.ScalarEvent:
            is_bare = event.implicit[0] or event.tag in (_TAG + "bool", _TAG + "null")
            parent[slot] = _BARE.get(event.value, event.value) if is_bare else event.value
        elif depth >= MAX_DEPTH:
            raise self._fault(event, _TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            parent[slot] = {}
            self._fill_map(parent[slot], depth + 1)
        else:
            items: list[object] = []
            parent[slot] = items
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                items.append(None)
                self._fill(items, -1, item, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = parent[slot], self._values + self._aliased - before

    def _decoded(self, event: Any) -> str:
        """Pegleg writes a secret as `!!binary`, both the ciphertext and what it decrypts."""
        try:
            return base64.b64decode(event.value).decode()
        except ValueError:
            self._note(event, "the !!binary value is not UTF-8 text in base64")
            return ""

    def _check_size(self, event: Any) -> None:
        if isinstance(self.root[0], dict):
            raise self._fault(event, f"the document has more than the limit of {MAX_VALUES_PER_DOCUMENT:,} values")
        # A JSON list holds a whole design.
        if self._values > self._budget.values_left:
            self._budget.spend(values=self._values)

    def _fill_map(self, own: dict[str, object], depth: int) -> None:
        merged: dict[str, object] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = event.value if type(event) is yaml.ScalarEvent and not (event.tag or event.anchor) else None
            if key is None:
                key = self._unusual_key(event, depth)
            self._values += 1
            if key == "<<" and not getattr(event, "style", None):
                merged = self._merge_sources(event, depth) | merged
            elif key in own and own is self.root[0] and key in _ENVELOPE_KEYS:
                self._is_run_together = True
                self._note(event, f"the key {quoted(key)} is repeated; is a '---' missing above it?")
                if isinstance(value := self._one(self._next(), depth), str) and key in _SCHEMA_KEYS:
                    self.hidden.append(value)
            elif key in own:
                self._repeated.append((own, key, self._fault(event, f"the key {quoted(key)} is repeated")))
                self._fill(own, key, self._next(), depth)
            else:
                self._fill(own, key, self._next(), depth)
        if merged:
            merged |= own
            own.clear()
            own |= merged

    def _one(self, event: Any, depth: int) -> object:
        holder = [None]
        self._fill(holder, 0, event, depth)
        return holder[0]

    def _unusual_key(self, event: Any, depth: int) -> str:
        key = self._one(event, depth)
        if not isinstance(key, str | None):
            raise self._fault(event, "a key must be text; if this is a template, put quotes around '{{ ... }}'")
        return str(key or "")

    def _merge_sources(self, event: Any, depth: int) -> dict[str, object]:
        given = self._one(self._next(), depth)
        merged: dict[str, object] = {}
        for source in reversed(given) if isinstance(given, list) else [given]:
            if not isinstance(source, dict):
                raise self._fault(event, "'<<' merges maps only")
            merged |= source
            self._values += len(source)
            if self._values > MAX_VALUES_PER_DOCUMENT:
                self._check_size(event)
        return merged

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            problem = "the alias has no complete anchor before it; put quotes around text that starts with '*'"
            raise self._fault(event, problem)
        value, weight = self._anchors[event.anchor]
        self._values += 1
        self._aliased += weight
        if self._aliased > MAX_VALUES_PER_DOCUMENT:
            raise self._fault(event, f"aliases expand to more than the limit of {MAX_VALUES_PER_DOCUMENT:,} values")
        return value

    def _note(self, event: Any, problem: str) -> None:
        if len(self.faults) < _MOST_FAULTS:
            self.faults.append(self._fault(event, problem))

    def _fault(self, event: Any, problem: str) -> YamlError:
        return YamlError(problem, self._first_line + event.start_mark.line)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> YamlError:
        at = error.problem_mark.line if error.problem_mark else 0
        began = error.context_mark.line if error.context_mark else at
        if "nesting depth" in str(error.problem):  # Newer releases of libyaml reach their own limit first.
            return YamlError(_TOO_DEEP, self._first_line + at)
        lines = self._text.split("\n", at + 1)
        # Text with no ': ' runs on, so the parser may stumble a few lines after the slip.
        for line in (at, began, *range(at - 1, max(at - 4, -1), -1)):
            for pattern, problem in _USUAL_SLIPS.items():
                if line < len(lines) and re.match(pattern, lines[line]):
                    return YamlError(problem, self._first_line + line)
        context = f" ({error.context} that starts on line {self._first_line + began})" if began != at else ""
        return YamlError(f"invalid YAML: {error.problem}{context}", self._first_line + at)
