"""Renders each document once, when it is first needed: its layering first, then its substitutions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from drydock.design.limits import MAX_CHAIN, Budget, TooLargeError
from drydock.design.paths import spelled
from drydock.design.read.envelopes import Envelope, Stage
from drydock.design.read.layering.catalog import Catalog, MissingSourceError, is_abstract
from drydock.design.read.layering.edits import ABSENT, merged, shown, value_at, with_value
from drydock.design.read.layering.instructions import Action, Instructions, Substitution
from drydock.design.read.layering.rendered import Rendered, Write
from drydock.design.read.layering.substitution import holds_result, placed, taken
from drydock.design.read.model_errors import complaints
from drydock.design.suggestions import did_you_mean
from drydock.design.templates.sandbox import LimitError
from drydock.objects.documents import FieldPath
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.findings import Finding, Level

_SECRET_KINDS = ("Passphrase", "PrivateKey", "CertificateKey", "CertificateAuthorityKey")
_SELECTOR = ("layeringDefinition", "parentSelector")
_CREDENTIAL = ("oob", "credential")
_ENCRYPTED = "is encrypted and cannot be read: decrypt it first, as with `pegleg site secrets decrypt`"


class _ReportedError(Exception):
    """A document cannot be rendered, and the findings already say why."""


class Renderer:
    """Applies layering and substitutions to a design's documents, and collects the findings."""

    def __init__(self, envelopes: Sequence[Envelope]) -> None:
        self.findings: list[Finding] = []
        self._catalog = Catalog(envelopes)
        self._budget = Budget()
        self._done: dict[Envelope, Rendered | None] = {}
        self._chain: list[Envelope] = []

    def is_output(self, envelope: Envelope) -> bool:
        """Whether the document is neither abstract nor replaced."""
        return self._catalog.is_output(envelope)

    def render(self, envelope: Envelope) -> Rendered | None:
        """Return None if the document, or one that it needs, has a fault. `findings` then holds it."""
        if envelope not in self._done:
            self._chain.append(envelope)
            try:
                self._done[envelope] = self._render(envelope)
            except _ReportedError:
                self._done[envelope] = None
            finally:
                self._chain.pop()
        return self._done[envelope]

    def _render(self, envelope: Envelope) -> Rendered:
        if envelope.faults:
            self.findings += map(envelope.yaml_finding, envelope.faults)
            raise _ReportedError
        with self._blaming(envelope):
            if envelope.is_encrypted:
                raise DrydockError(f"it {_ENCRYPTED}")
            if envelope.is_redacted:
                raise DrydockError("Deckhand has redacted its data: ask for it with cleartext-secrets=true")
            self._budget.weigh(envelope.data)
        rendered = Rendered(envelope, envelope.data)
        if envelope.stage is Stage.RENDERED:
            return replace(rendered, secrets=frozenset(self._secrets_in(envelope)))
        instructions = self._instructions(envelope)
        rendered = self._layered(rendered, instructions)
        is_sound = True
        for position, substitution in enumerate(instructions.substitutions):
            try:
                with self._blaming(envelope, "substitutions", position):
                    rendered = self._substituted(rendered, substitution, position)
            except _ReportedError:
                is_sound = False
        if not is_sound:
            raise _ReportedError
        if rendered.data is not envelope.data:
            with self._blaming(envelope):
                self._budget.weigh(rendered.data)
        return rendered

    def _secrets_in(self, envelope: Envelope) -> Iterator[str]:
        """Yield the secrets that Deckhand has put in a document, as far as their sources are in the design."""
        substitutions = envelope.metadata.get("substitutions")
        for substitution in substitutions if isinstance(substitutions, list) else ():
            match substitution:
                case {"src": {"schema": str(schema), "name": str(name)}}:
                    with suppress(DrydockError):
                        origin = self._catalog.source(schema, name)
                        is_credential = origin.data == value_at(envelope.data, _CREDENTIAL)
                        if isinstance(origin.data, str) and _is_secret(origin) and not is_credential:
                            yield origin.data

    def _may_be_rendered(self, envelope: Envelope) -> bool:
        """Such a document is rendered again, but without the steps that it shows to have been taken."""
        return envelope.stage is Stage.EXPORTED and not self._catalog.has_abstract_documents

    def _instructions(self, envelope: Envelope) -> Instructions:
        try:
            instructions = Instructions.model_validate(envelope.metadata)
        except ValidationError as error:
            for complaint in complaints(error, Instructions, envelope.metadata):
                self._report(envelope, complaint.problem, *complaint.field)
            raise _ReportedError from None
        for key in (instructions.model_extra or {}).keys() - {"name", "schema", "labels", "storagePolicy"}:
            if hint := did_you_mean(key, Instructions.model_fields):
                self._report(envelope, f"the key is ignored{hint}", key, level=Level.WARNING)
        return instructions

    def _layered(self, own: Rendered, instructions: Instructions) -> Rendered:
        child, definition = own.envelope, instructions.layeringDefinition
        if not definition.parentSelector and not instructions.replacement:
            return own
        with self._blaming(child, *_SELECTOR):
            selected = self._catalog.selected_parent(child)
            if selected is None:
                if self._catalog.has_abstract_documents:
                    problem = "no document of its schema in a higher layer has these labels, so it inherits nothing"
                    self._report(child, problem, *_SELECTOR, level=Level.WARNING)
                return own
            if instructions.replacement and selected.name != child.name:
                if self._may_be_rendered(child):
                    return own  # Rendering has dropped the document that it replaces.
                raise DrydockError(f"a replacement must have its parent's name, and the parent is {selected}")
            if not instructions.replacement and selected.name == child.name and not is_abstract(selected):
                raise DrydockError("it has its parent's name, so it needs `replacement: true`")
            parent = self._needed(self._catalog.in_effect(selected, child))
        if not definition.actions:
            return own
        data = parent.data
        for position, action in enumerate(definition.actions):
            with self._blaming(child, "layeringDefinition", "actions", position):
                try:
                    data = _applied(action, data, {} if child.data is None else child.data)
                except DrydockError:
                    if self._may_be_rendered(child):
                        return own
                    raise
        return Rendered(child, data, parent, definition.actions, secrets=parent.secrets)

    def _substituted(self, rendered: Rendered, substitution: Substitution, position: int) -> Rendered:
        src, at = substitution.src, ("substitutions", position)
        try:
            origin = self._catalog.source(src.schema_, src.name)
            if origin.is_encrypted:
                raise DrydockError(f"its source, {origin} at {origin.source()}, {_ENCRYPTED}")
        except DrydockError as error:
            return self._without_source(rendered, substitution, position, error)
        source, warn = self._needed(origin), partial(self._warn, rendered.envelope, at)
        self._refuse_repeats(rendered.envelope, source, src.path if isinstance(source.data, dict) else ())
        value = taken(source.data, src, warn)
        data, writes, secrets = rendered.data, rendered.writes, rendered.secrets | source.secrets
        for dest in substitution.dest:
            before = data
            # A pattern that the value holds too must not be replaced a second time.
            is_in_value = dest.pattern is not None and isinstance(value, str) and dest.pattern in value
            if not (is_in_value and self._may_be_rendered(rendered.envelope) and holds_result(data, dest, value)):
                data = placed(data, dest, value, warn)
            # Checked at each step, because a few steps can double the data each time.
            self._budget.weigh(value_at(data, dest.path))
            if dest.pattern is None:
                writes += (Write(dest.path, source, src.path if isinstance(source.data, dict) else ()),)
            elif data is before and self._catalog.has_abstract_documents:
                warn(f"dest.pattern matches nothing at {shown(dest.path)}")
            if isinstance(value, str) and _is_secret(origin) and dest.path != _CREDENTIAL:
                secrets |= {value}
        return replace(rendered, data=data, writes=writes, secrets=secrets)

    def _refuse_repeats(self, user: Envelope, source: Rendered, path: FieldPath) -> None:
        """A key that is repeated in another service's document matters only if Drydock takes the value."""
        if user.id and self._catalog.has_repeats:
            for holder, fault in source.repeats_behind(path):
                self.findings.append(holder.yaml_finding(fault, f", and {user} takes that value"))
                raise _ReportedError

    def _without_source(
        self, rendered: Rendered, substitution: Substitution, position: int, error: DrydockError
    ) -> Rendered:
        """Report the fault, and carry on where that lets the rest of the design be checked."""
        is_missing = isinstance(error, MissingSourceError)
        # Deckhand's API leaves out the secrets that the caller may not read, and whatever a filter excludes.
        is_done = all(holds_result(rendered.data, dest) for dest in substitution.dest)
        if is_missing and is_done and self._may_be_rendered(rendered.envelope):
            return rendered
        unset = [dest.path for dest in substitution.dest if value_at(rendered.data, dest.path) in (ABSENT, None)]
        # Documents copied from a rendered site still list their substitutions, but already hold the values.
        is_rendered = not (unset or self._catalog.has_policy or self._catalog.has_abstract_documents)
        level = Level.WARNING if is_rendered and is_missing else Level.ERROR
        self._report(rendered.envelope, str(error), "substitutions", position, level=level)
        if level is Level.ERROR and not substitution.src.schema_.startswith("deckhand/"):
            raise _ReportedError
        # Deckhand's own kinds are all plain text.
        for path in unset:
            rendered = replace(rendered, data=with_value(rendered.data, path, "unavailable"))
        return rendered

    def _needed(self, envelope: Envelope) -> Rendered:
        if envelope in self._chain:
            cycle = [*self._chain[self._chain.index(envelope) :], envelope]
            raise DrydockError(f"the documents need each other in a cycle: {' -> '.join(map(str, cycle))}")
        if len(self._chain) >= MAX_CHAIN:
            raise DrydockError(f"the chain of parents and sources is longer than the limit of {MAX_CHAIN} documents")
        if (rendered := self.render(envelope)) is None:
            raise _ReportedError
        return rendered

    @contextmanager
    def _blaming(self, envelope: Envelope, *field: str | int) -> Iterator[None]:
        try:
            yield
        except (TooLargeError, TransientError):
            raise
        except LimitError as error:
            # Give up on the design, since each further pattern could run into the limit too.
            raise TooLargeError(f"{envelope} at {envelope.source('metadata', *field)}: {error}") from error
        except DrydockError as error:
            self._report(envelope, str(error), *field)
            raise _ReportedError from error

    def _warn(self, envelope: Envelope, field: FieldPath, problem: str) -> None:
        self._report(envelope, problem, *field, level=Level.WARNING)

    def _report(self, envelope: Envelope, problem: str, *field: str | int, level: Level = Level.ERROR) -> None:
        path = ("metadata", *field) if field else ()
        self.findings.append(envelope.finding(f"{spelled(path)}: {problem}" if path else problem, *path, level=level))


def _applied(action: Action, inherited: object, own: object) -> object:
    if action.method == "delete":
        if value_at(inherited, action.path) is ABSENT:
            raise DrydockError(f"the parent has nothing at {shown(action.path)} to delete")
        return with_value(inherited, action.path, ABSENT)
    if (value := value_at(own, action.path)) is ABSENT:
        raise DrydockError(f"the document has nothing at {shown(action.path)} to {action.method}")
    if action.method == "merge":
        value = merged(value_at(inherited, action.path), value)
    return with_value(inherited, action.path, value)


def _is_secret(envelope: Envelope) -> bool:
    return envelope.schema.split("/")[1] in _SECRET_KINDS or envelope.metadata.get("storagePolicy") == "encrypted"
