"""A document's data after layering, with enough of its history to say where each value came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from drydock.design.paths import follow
from drydock.design.read.envelopes import Envelope
from drydock.design.read.layering.edits import ABSENT, value_at
from drydock.design.read.layering.instructions import Action
from drydock.design.read.yaml_reader import YamlError
from drydock.objects.documents import FieldPath, Origin


@dataclass(frozen=True, slots=True)
class Write:
    """A substitution that set a whole value."""

    dest: FieldPath
    source: "Rendered"
    src: FieldPath


@dataclass(frozen=True, slots=True)
class Rendered:
    """A document after layering and substitution."""

    envelope: Envelope
    data: object = field(repr=False)
    parent: "Rendered | None" = None
    actions: tuple[Action, ...] = ()
    writes: tuple[Write, ...] = ()
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    def trace(self, path: FieldPath) -> Origin:
        path = follow(self.data, path)
        for write in reversed(self.writes):
            if _within(path, write.dest):
                return write.source.trace((*write.src, *path[len(write.dest) :]))
        if self.parent and path and not self._gave(path):
            return self.parent.trace(path)
        envelope = self.envelope
        return Origin(str(envelope), envelope.source(envelope.body_key, *path) if path else envelope.source())

    def repeats_behind(self, path: FieldPath) -> Iterator[tuple[Envelope, YamlError]]:
        """Yield the repeated keys that decide the value at `path`, in this document and in those that it draws on."""
        pending, seen = [(self, path)], set()
        while pending:
            one, path = pending.pop()
            if (one.envelope, path) in seen:
                continue
            seen.add((one.envelope, path))
            for write in reversed(one.writes):
                if _within(path, write.dest):
                    pending.append((write.source, (*write.src, *path[len(write.dest) :])))
                    break
                if _within(write.dest, path):
                    pending.append((write.source, write.src))
            else:
                yield from ((one.envelope, fault) for fault in one.envelope.repeats_at(path))
                # A map is merged with the parent's, and any other value hides it.
                if one.parent and (not one._gave(path) or isinstance(value_at(one.data, path), dict)):
                    pending.append((one.parent, path))

    def _gave(self, path: FieldPath) -> bool:
        is_taken = any(
            action.method != "delete" and (_within(path, action.path) or _within(action.path, path))
            for action in self.actions
        )
        return is_taken and value_at(self.envelope.data, path) is not ABSENT


def _within(path: FieldPath, outer: FieldPath) -> bool:
    return path[: len(outer)] == outer
