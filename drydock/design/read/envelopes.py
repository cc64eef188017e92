"""Finds the documents in a design's files, Drydock's and other services', in either envelope."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from drydock.design.limits import Budget
from drydock.design.paths import follow, quoted
from drydock.design.read.references import DesignFile
from drydock.design.read.yaml_reader import Repeat, YamlDocument, YamlError, read_stream
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import KINDS, DocumentId, FieldPath, Source
from drydock.objects.findings import Finding, Level
from drydock.objects.strategies import STRATEGY_SCHEMA

_PEGLEG_WRAPPER = "pegleg/PeglegManagedDocument/v1"
_OURS = re.compile(r"drydock/(\w+/)?v1")
_BARBICAN_REFERENCE = re.compile(r"https?://\S+/secrets/[0-9a-f-]{36}")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_DECKHAND_ROUTE = re.compile(r"://.*/revisions/[^/]+/(?P<rendered>rendered-)?documents/?$")
_MOST_REPEATS = 20


class Stage(Enum):
    """Whether Deckhand has rendered a document. It leaves the instructions in place when it has followed them."""

    AS_WRITTEN = auto()
    RENDERED = auto()
    EXPORTED = auto()
    """Saved from Deckhand's API, whose routes for raw and for rendered documents give the same form."""


@dataclass(frozen=True, slots=True, eq=False)
class Envelope:
    """One document as it was written."""

    schema: str
    name: str
    """Empty if the document has none."""
    metadata: Mapping[str, Any]
    data: object
    file: str
    yaml: YamlDocument
    root: FieldPath
    """Where the envelope is in `yaml`: in a JSON list, or in Pegleg's wrapper."""
    body_key: str
    is_encrypted: bool = False
    stage: Stage = Stage.AS_WRITTEN

    @property
    def id(self) -> DocumentId | None:
        """None for another service's document."""
        namespace, kind, _ = self.schema.split("/")
        return DocumentId(kind, self.name) if namespace == "drydock" else None

    @property
    def is_redacted(self) -> bool:
        """Whether Deckhand has put a digest in place of the data. A real secret can look the same."""
        is_digest = isinstance(self.data, str) and _DIGEST.fullmatch(self.data) is not None
        return is_digest and self.metadata.get("storagePolicy") == "encrypted" and self.id is not None

    @property
    def faults(self) -> tuple[YamlError, ...]:
        """The faults that keep it from being used. A repeated key is one only where Drydock reads every value."""
        if not self.yaml.repeats or not (self.id or self.schema == STRATEGY_SCHEMA):
            return self.yaml.faults
        own = [repeat.fault for repeat in self.yaml.repeats if self.holds(repeat)]
        return (*own[:_MOST_REPEATS], *self.yaml.faults)

    def holds(self, repeat: Repeat) -> bool:
        """Whether the repeat is in this document, and not in another member of the same JSON list."""
        is_listed = isinstance(self.yaml.value, list)
        return not (is_listed and repeat.places) or any(place[:1] == self.root[:1] for place in repeat.places)

    def repeats_at(self, path: FieldPath) -> list[YamlError]:
        """Return the repeated keys that decide the value at `path` of its data: those above it, and those within it."""
        wanted = (*self.root, self.body_key, *path)
        return [
            repeat.fault
            for repeat in self.yaml.repeats
            if any(place[: len(wanted)] == wanted[: len(place)] for place in repeat.places)
        ]

    def source(self, *path: str | int) -> Source:
        return Source(self.file, self.yaml.line_of(follow(self.yaml.value, (*self.root, *path))))

    def finding(self, problem: str, *path: str | int, level: Level = Level.ERROR) -> Finding:
        return Finding("DD000", level, f"{self}: {problem}", (self.id,) if self.id else (), self.source(*path))

    def yaml_finding(self, fault: YamlError, more: str = "", level: Level = Level.ERROR) -> Finding:
        return replace(self.finding(f"{fault}{more}", level=level), source=Source(self.file, fault.line))

    def __str__(self) -> str:
        name = self.name if self.name.isprintable() else quoted(self.name)
        return f"{self.id.kind if self.id else self.schema} {name}".strip()


def read_envelopes(files: Iterable[DesignFile]) -> tuple[list[Envelope], list[Finding]]:
    """Return every document, broken ones too, and findings about text that is no document at all."""
    envelopes: list[Envelope] = []
    findings: list[Finding] = []
    budget = Budget()
    for file in files:
        if file.is_empty:
            findings.append(Finding("DD000", Level.WARNING, "the file is empty", source=Source(file.name, 1)))
        try:
            for document in read_stream(file.content, budget):
                budget.spend(documents=len(document.value) if isinstance(document.value, list) else 0)
                found = list(_envelopes_in(document, file.name))
                envelopes += found
                findings += _stray_faults(document, found, file.name)
        except YamlError as error:
            findings.append(Finding("DD000", Level.ERROR, str(error), source=Source(file.name, error.line)))
    return envelopes, findings


def _members(document: YamlDocument) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    if isinstance(document.value, dict):
        yield (), document.value
    elif isinstance(document.value, list):
        yield from (((position,), item) for position, item in enumerate(document.value) if isinstance(item, dict))


def _envelopes_in(document: YamlDocument, file: str) -> Iterator[Envelope]:
    for root, written in _members(document):
        envelope = _envelope(written, document, file, root)
        if envelope and envelope.schema == _PEGLEG_WRAPPER and isinstance(wrapper := envelope.data, dict):
            inner = _envelope(wrapper.get("managedDocument"), document, file, (*root, "data", "managedDocument"))
            envelope = inner and replace(inner, is_encrypted=inner.is_encrypted or "encrypted" in wrapper)
        if envelope:
            yield envelope


def _envelope(written: object, document: YamlDocument, file: str, root: FieldPath) -> Envelope | None:
    match written:
        case {"schema": str(schema)} if schema.count("/") == 2:
            body_key = "data"
        case {"apiVersion": str(api), "kind": str(kind)} if re.fullmatch(r"drydock/\w+ \w+", f"{api} {kind}"):
            schema, body_key = api.replace("/", f"/{kind}/"), "spec"
        case _:
            return None
    assert isinstance(written, dict)
    metadata = written["metadata"] if isinstance(written.get("metadata"), dict) else {}
    name, data = metadata.get("name"), written.get(body_key)
    in_barbican = isinstance(data, str) and _BARBICAN_REFERENCE.fullmatch(data) is not None
    return Envelope(
        schema=schema,
        name=str(name) if isinstance(name, str) else "",
        metadata=metadata,
        data=data,
        file=file,
        yaml=document,
        root=root,
        body_key=body_key,
        is_encrypted=in_barbican and metadata.get("storagePolicy") == "encrypted",
        stage=_stage(written, metadata, file),
    )


def _stage(written: Mapping[str, object], metadata: Mapping[str, object], file: str) -> Stage:
    substitutions = metadata.get("substitutions")
    for substitution in substitutions if isinstance(substitutions, list) else ():
        match substitution:
            # Deckhand hashes the paths once it has taken an encrypted secret (deckhand/engine/secrets_manager.py).
            case {"src": {"path": str(path)}} if _DIGEST.fullmatch(path):
                return Stage.RENDERED
    if not _is_from_deckhand(written):
        return Stage.AS_WRITTEN
    if route := _DECKHAND_ROUTE.search(file):
        return Stage.RENDERED if route["rendered"] else Stage.AS_WRITTEN
    return Stage.EXPORTED


def _is_from_deckhand(written: Mapping[str, object]) -> bool:
    """Its API adds `status` and `id` to every document (deckhand/control/views/document.py)."""
    status = written.get("status")
    return isinstance(status, dict) and "revision" in status


def _stray_faults(document: YamlDocument, found: list[Envelope], file: str) -> Iterator[Finding]:
    """Yield the faults that rendering will not report. It covers only Drydock's documents and their sources."""
    if document.faults and not any(envelope.id for envelope in found):
        # A fault in another service's document is only a warning, unless the broken text may hide one of ours.
        if not found or _OURS.search(document.hidden):
            yield from (Finding("DD000", Level.ERROR, str(f), source=Source(file, f.line)) for f in document.faults)
        else:
            yield found[0].yaml_finding(document.faults[0], level=Level.WARNING)
    elif not document.faults:
        for envelope in (envelope for envelope in found if document.repeats and not envelope.faults):
            if repeat := next(filter(envelope.holds, document.repeats), None):
                yield envelope.yaml_finding(repeat.fault, ", and the later value counts", Level.WARNING)
        by_root = {envelope.root[:1]: envelope for envelope in found}
        for root, written in _members(document):
            for key, problem in _oddities(written, by_root.get(root) or by_root.get(("data",))):
                yield Finding("DD000", Level.WARNING, problem, source=Source(file, document.line_of((*root, key))))


def _oddities(written: Mapping[str, object], envelope: Envelope | None) -> Iterator[tuple[str, str]]:
    """Yield the slips that Airship Drydock ignores, although they lose a node or half a profile."""
    if envelope and envelope.id:
        known = ["schema", "apiVersion", "kind", "metadata", "status", envelope.body_key]
        known += ["id"] if _is_from_deckhand(written) else []
        for key in written:
            if key not in known and not key.startswith(("x-", ".", "_")):
                hint = did_you_mean(key, known) or f"; does it belong under {envelope.body_key}?"
                yield key, f"{envelope}: the top-level key {quoted(key)} is ignored{hint}"
        return
    for key, value in written.items():
        if isinstance(value, str) and re.fullmatch(r"(?i)dry-?dock/[\w/.]*", value.strip()):
            yield key, "the document is skipped: Drydock's have `schema: drydock/KIND/v1`"
            return
    if envelope and envelope.schema.split("/")[1] in KINDS and did_you_mean(envelope.schema.split("/")[0], ["drydock"]):
        yield "schema", f"{envelope} is skipped as another service's document; did you mean 'drydock'?"
    elif not envelope and written.keys() <= {"metadata", "data", "spec"}:
        yield "", "the document is skipped, since it has no schema; is the '---' above it misplaced?"
