"""Reads Shipyard's deployment strategies. They are another service's documents, so a fault is only a warning."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError

from drydock.design.paths import spelled
from drydock.design.read.envelopes import Envelope
from drydock.design.read.layering.renderer import Renderer
from drydock.design.read.model_errors import complaints
from drydock.objects.documents import Document, DocumentId
from drydock.objects.findings import Finding, Level
from drydock.objects.strategies import STRATEGY_SCHEMA, DeploymentStrategy


def read_strategies(envelopes: Sequence[Envelope]) -> tuple[list[Document], list[Finding]]:
    candidates = [envelope for envelope in envelopes if envelope.schema == STRATEGY_SCHEMA and envelope.name]
    if not candidates:
        return [], []
    renderer = Renderer(envelopes)
    candidates = [envelope for envelope in candidates if renderer.is_output(envelope)]
    documents, findings = [], []
    for envelope in candidates:
        if sum(other.name == envelope.name for other in candidates) > 1:
            findings.append(envelope.finding("another strategy has this name, so neither can be used"))
        elif rendered := renderer.render(envelope):
            try:
                strategy = DeploymentStrategy.model_validate(rendered.data)
            except ValidationError as error:
                for complaint in complaints(error, DeploymentStrategy, rendered.data):
                    problem = f"{spelled(complaint.field) or 'data'}: {complaint.problem}; no rollout can use it"
                    findings.append(envelope.finding(problem, "data", *complaint.field))
            else:
                identity = DocumentId(DeploymentStrategy.__name__, envelope.name)
                documents.append(Document(identity, strategy, envelope.source(), rendered.trace))
    return documents, [replace(finding, level=Level.WARNING) for finding in (*renderer.findings, *findings)]
