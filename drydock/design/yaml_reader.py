"""Reads YAML without guessing types.

YAML 1.1 turns `22.10` into 22.1, `no` into False and some MAC addresses into base-60 integers. Here every scalar
keeps its spelling, and the document's model converts the fields that are numbers or booleans.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from drydock.objects.errors import DrydockError
from drydock.objects.fields import BareBoolean

_TAG = "tag:yaml.org,2002:"


class YamlError(DrydockError):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True, slots=True)
class YamlDocument:
    value: object
    _root: yaml.Node

    def line_of(self, path: Sequence[str | int] = ()) -> int:
        """Return the line of the deepest part of `path` that the document has."""
        node, line = self._root, self._root.start_mark.line
        for part in path:
            if isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == part]):
                line, node = pairs[0][0].start_mark.line, pairs[0][1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        return line + 1


def read_documents(content: bytes) -> Iterator[YamlDocument]:
    """Yield each document of a stream. Errors quote no content, since a broken line may hold a password."""
    try:
        for root in yaml.compose_all(content, Loader=yaml.CSafeLoader):
            yield YamlDocument(_value_of(root), root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise YamlError(f"invalid YAML: {error.problem}", mark.line + 1 if mark else 1) from error
    except yaml.reader.ReaderError as error:
        raise YamlError(f"invalid text: {error.reason}", content.count(b"\n", 0, error.position) + 1) from error
    except RecursionError as error:
        raise YamlError("the YAML nests too deeply, or an alias contains itself", 1) from error


def _value_of(node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return _mapping_of(node)
    if isinstance(node, yaml.SequenceNode):
        return [_value_of(item) for item in node.value]
    if node.tag == _TAG + "null":
        return None
    return BareBoolean(node.value) if node.tag == _TAG + "bool" else node.value


def _mapping_of(node: yaml.MappingNode) -> dict[str, object]:
    own: dict[str, object] = {}
    merged: dict[str, object] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise YamlError("a key must be text", line)
        if key.tag == _TAG + "merge":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise YamlError("'<<' merges maps only", line)
                merged = _mapping_of(source) | merged
        elif key.value in own:
            raise YamlError(f"the key {key.value!r} is repeated", line)
        else:
            own[key.value] = _value_of(value)
    return merged | own if merged else own
