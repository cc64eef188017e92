"""From files to typed documents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from drydock.design.paths import quoted, spelled
from drydock.design.read.envelopes import Envelope, read_envelopes
from drydock.design.read.layering.rendered import Rendered
from drydock.design.read.layering.renderer import Renderer
from drydock.design.read.model_errors import complaints
from drydock.design.read.references import DesignFile
from drydock.design.read.strategies import read_strategies
from drydock.design.report.masking import SECRETS_SCHEMA
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import KINDS, Document, DocumentId
from drydock.objects.findings import Finding, Level, errors_in


@dataclass(frozen=True, slots=True)
class Parsed:
    """The result of parsing a design's files."""

    documents: list[Document]
    """The Drydock documents that are well formed."""
    unreadable: list[DocumentId]
    """The others."""
    findings: list[Finding]
    secrets: set[str]
    """Secrets that substitutions put in fields other than a BMC's credential."""


def parse(files: Sequence[DesignFile]) -> Parsed:
    envelopes, findings = read_envelopes(files)
    parsed = Parsed([], [], findings, set())
    renderer = Renderer(envelopes)
    for envelope in envelopes:
        if envelope.schema == SECRETS_SCHEMA and isinstance(envelope.data, list):
            parsed.secrets.update(str(secret) for secret in envelope.data if isinstance(secret, str))
        # A broken document is reported even if abstract: the break may have swallowed the next one.
        if (identity := envelope.id) is None or not (renderer.is_output(envelope) or envelope.faults):
            continue
        document = None
        if not envelope.faults and (fault := _heading_fault(envelope, identity)):
            findings.append(fault)
        elif rendered := renderer.render(envelope):
            parsed.secrets.update(rendered.secrets)
            document = _typed(rendered, identity, findings)
        if document:
            parsed.documents.append(document)
        else:
            parsed.unreadable.append(identity)
    findings[:] = dict.fromkeys([*renderer.findings, *findings])
    if not parsed.documents and not errors_in(findings):
        findings.append(Finding("DD000", Level.ERROR, _nothing_found(files, envelopes)))
    strategies, warnings = read_strategies(envelopes)
    parsed.documents.extend(strategies)
    findings += warnings
    return parsed


def _heading_fault(envelope: Envelope, identity: DocumentId) -> Finding | None:
    if identity.kind not in KINDS:
        hint = did_you_mean(identity.kind, KINDS) or f"; the kinds are {', '.join(KINDS)}"
        return envelope.finding(f"unknown kind {quoted(identity.kind)}{hint}")
    if envelope.schema != identity.schema:
        return envelope.finding(f"unknown version {quoted(envelope.schema.rpartition('/')[2])}; there is only v1")
    return None if identity.name else envelope.finding("the document has no metadata.name")


def _typed(rendered: Rendered, identity: DocumentId, findings: list[Finding]) -> Document | None:
    model, data = KINDS[identity.kind], {} if rendered.data is None else rendered.data
    try:
        return Document(identity, model.model_validate(data), rendered.envelope.source(), rendered.trace)
    except ValidationError as error:
        for complaint in complaints(error, model, data):
            field = spelled(complaint.field) or rendered.envelope.body_key
            message = f"{rendered.envelope}: {field}: {complaint.problem}"
            findings.append(
                Finding(complaint.code, Level.ERROR, message, (identity,), rendered.trace(complaint.field).source)
            )
        return None


def _nothing_found(files: Sequence[DesignFile], envelopes: Iterable[Envelope]) -> str:
    subject = files[0].name if len(files) == 1 else "the design"
    if any(envelope.id for envelope in envelopes):
        return f"{subject} holds no Drydock document that is not abstract"
    if all(file.is_empty for file in files):
        return f"{subject} is empty: it holds no Drydock document"
    return f"{subject} holds no Drydock document, one with `schema: drydock/KIND/v1` or `apiVersion: drydock/v1`"
