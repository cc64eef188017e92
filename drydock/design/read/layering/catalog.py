"""Finds a document's parent, its replacement, and the source of a substitution.

Searching reads other documents' metadata leniently: a fault in one that turns out not to be needed is no concern.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from drydock.design.paths import quoted
from drydock.design.read.envelopes import Envelope
from drydock.design.suggestions import did_you_mean
from drydock.objects.errors import DrydockError

_POLICY = "deckhand/LayeringPolicy/v1"


class Catalog:
    """An index of a design's documents by name, layer and label."""

    def __init__(self, envelopes: Sequence[Envelope]) -> None:
        self._named: dict[str, dict[str, list[Envelope]]] = defaultdict(dict)
        self._labelled: dict[tuple[str, str, str], list[Envelope]] = defaultdict(list)
        for envelope in envelopes:
            self._named[envelope.schema].setdefault(envelope.name, []).append(envelope)
            for key, value in _texts(envelope.metadata.get("labels")).items():
                self._labelled[envelope.schema, key, value].append(envelope)
        self._policies = [envelope for envelope in envelopes if envelope.schema == _POLICY]
        self.has_policy = bool(self._policies)
        self.has_abstract_documents = any(map(is_abstract, envelopes))
        """Rendering drops those but keeps the instructions, so only with them is a design surely unrendered."""
        self.has_repeats = any(envelope.yaml.repeats for envelope in envelopes)
        self._parents: dict[object, Envelope | None] = {}
        self._replacements: dict[Envelope, list[Envelope]] = defaultdict(list)
        for envelope in envelopes:
            if _is_true(envelope.metadata.get("replacement")):
                try:
                    parent = self.selected_parent(envelope)
                except DrydockError:
                    continue  # Reported if the document is rendered.
                if parent and parent.name == envelope.name:
                    self._replacements[parent].append(envelope)

    def is_output(self, envelope: Envelope) -> bool:
        return not is_abstract(envelope) and envelope not in self._replacements

    def selected_parent(self, child: Envelope) -> Envelope | None:
        """Return the document in the nearest higher layer whose labels hold all of the child's selector."""
        selector = _texts(_definition(child).get("parentSelector"))
        if not selector:
            return None
        key = child.schema, _layer(child), frozenset(selector.items())
        if key not in self._parents:
            fewest = min((self._labelled.get((child.schema, *pair), []) for pair in selector.items()), key=len)
            matches = [one for one in fewest if selector.items() <= _texts(one.metadata["labels"]).items()]
            self._parents[key] = self._nearest(child, matches)
        return self._parents[key]

    def _nearest(self, child: Envelope, matches: list[Envelope]) -> Envelope | None:
        if not self.has_policy:
            if self.has_abstract_documents and any(_layer(one) != _layer(child) for one in matches):
                raise DrydockError(f"it selects a parent, but the design has no {_POLICY} to order the layers")
            return None
        own = self._rank(child)
        ranked = [(rank, one) for one in matches if (rank := self._rank(one)) < own]
        lowest = max((rank for rank, _ in ranked), default=None)
        nearest = [one for rank, one in ranked if rank == lowest]
        if len(nearest) > 1:
            raise DrydockError(f"its parentSelector matches several documents of one layer: {_places(nearest)}")
        return nearest[0] if nearest else None

    def _rank(self, envelope: Envelope) -> int:
        order = self._policies[0].data.get("layerOrder") if isinstance(self._policies[0].data, dict) else None
        if repeats := self._policies[0].repeats_at(("layerOrder",)):
            raise DrydockError(f"in {_places(self._policies[:1])}, {repeats[0]}")
        if self._policies[0].faults or not isinstance(order, list) or not all(isinstance(n, str) for n in order):
            raise DrydockError(f"{_places(self._policies[:1])} needs data.layerOrder, a list of layers")
        if any(other.data != self._policies[0].data for other in self._policies[1:]):
            raise DrydockError(f"the design has layering policies that differ: {_places(self._policies)}")
        if (layer := _layer(envelope)) not in order:
            hint = did_you_mean(layer, order)
            raise DrydockError(f"the layer of {envelope}, {quoted(layer)}, is not in the policy's layerOrder{hint}")
        return order.index(layer)

    def in_effect(self, parent: Envelope, child: Envelope) -> Envelope:
        """Return what stands in for `parent`: its replacement does, except to that replacement itself."""
        while replacements := self._replacements.get(parent):
            if len(replacements) > 1:
                raise DrydockError(f"{parent} has several replacements: {_places(replacements)}")
            if replacements[0] is child:
                break
            parent = replacements[0]
        return parent

    def source(self, schema: str, name: str) -> Envelope:
        named = self._named.get(schema, {})
        found = [envelope for envelope in named.get(name, ()) if self.is_output(envelope)]
        if len(found) > 1:
            raise DrydockError(f"its source is defined several times, with no replacement: {_places(found)}")
        if found:
            return found[0]
        if name in named:
            raise DrydockError(f"its source, {schema} {name}, is abstract")
        hint = did_you_mean(name, named) if named else did_you_mean(schema, self._named)
        raise MissingSourceError(f"its source, {schema} {quoted(name)}, does not exist{hint}")


class MissingSourceError(DrydockError):
    """A substitution's source is not in the design."""


def is_abstract(envelope: Envelope) -> bool:
    return _is_true(_definition(envelope).get("abstract"))


def _definition(envelope: Envelope) -> Mapping[str, object]:
    definition = envelope.metadata.get("layeringDefinition")
    return definition if isinstance(definition, dict) else {}


def _layer(envelope: Envelope) -> str:
    layer = _definition(envelope).get("layer")
    return layer if isinstance(layer, str) else ""


def _texts(given: object) -> dict[str, str]:
    return {key: value for key, value in given.items() if isinstance(value, str)} if isinstance(given, dict) else {}


def _is_true(value: object) -> bool:
    return isinstance(value, str) and value.lower() in ("true", "yes", "on", "y", "t", "1")


def _places(envelopes: Sequence[Envelope]) -> str:
    return ", ".join(f"{envelope} at {envelope.source()}" for envelope in envelopes[:5])
