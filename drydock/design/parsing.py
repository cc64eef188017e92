"""From files to typed documents, in either envelope."""

from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from drydock.design.references import DesignFile
from drydock.design.yaml_reader import YamlDocument, YamlError, read_documents
from drydock.objects.documents import KINDS, Document, DocumentId, Source
from drydock.objects.findings import Finding, Level


def parse(files: Iterable[DesignFile]) -> tuple[list[Document], list[Finding]]:
    """Return the Drydock documents that are well formed, and a finding for each fault in the others."""
    documents: list[Document] = []
    findings: list[Finding] = []
    for file in files:
        try:
            for raw in read_documents(file.content):
                for item in _parse_document(raw, file.name):
                    if isinstance(item, Document):
                        documents.append(item)
                    else:
                        findings.append(item)
        except YamlError as error:
            findings.append(Finding("DD000", Level.ERROR, str(error), source=Source(file.name, error.line)))
    if not documents and not findings:
        findings.append(Finding("DD000", Level.ERROR, "the design holds no Drydock document"))
    return documents, findings


def _parse_document(raw: YamlDocument, file: str) -> Iterator[Document | Finding]:
    envelope = raw.value
    if not isinstance(envelope, dict) or (declared := _declared_kind(envelope)) is None:
        return
    kind, version, body_key = declared
    source = Source(file, raw.line_of())
    metadata = envelope.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    if kind not in KINDS or version != "v1":
        known = ", ".join(KINDS)
        yield Finding("DD000", Level.ERROR, f"unknown kind {kind}/{version}; v1 has {known}", source=source)
        return
    if not isinstance(name, str) or not name:
        yield Finding("DD000", Level.ERROR, f"a {kind} has no metadata.name", source=source)
        return
    identity = DocumentId(kind, str(name))
    try:
        yield Document(identity, KINDS[kind].model_validate(envelope.get(body_key) or {}), source)
    except ValidationError as error:
        for fault in error.errors(include_input=False):
            path = (body_key, *fault["loc"])
            message = f"{identity}: {'.'.join(map(str, path))}: {fault['msg']}"
            yield Finding("DD001", Level.ERROR, message, (identity,), Source(file, raw.line_of(path)))


def _declared_kind(envelope: dict[str, object]) -> tuple[str, str, str] | None:
    """Return the kind, the version and the key of the body, or None for another service's document."""
    schema = str(envelope.get("schema")).split("/")
    if len(schema) == 3 and schema[0] == "drydock":
        return schema[1], schema[2], "data"
    namespace, _, version = str(envelope.get("apiVersion")).partition("/")
    if namespace == "drydock":
        return str(envelope.get("kind")), version, "spec"
    return None
