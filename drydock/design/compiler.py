"""The whole way from files to a checked design."""

from collections.abc import Sequence
from dataclasses import dataclass

from drydock.design import rules
from drydock.design.assembly import assemble
from drydock.design.parsing import parse
from drydock.design.references import DesignFile
from drydock.design.repository import files_of_site
from drydock.objects.documents import Document
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Finding, Level, errors_in
from drydock.objects.site import Site

_ERRORS_QUOTED = 5


@dataclass(frozen=True, slots=True)
class Design:
    documents: Sequence[Document]
    site: Site
    findings: Sequence[Finding]
    is_whole: bool
    """Whether every document and node is in `site`. A whole design may still break rules."""

    @property
    def errors(self) -> list[Finding]:
        return errors_in(self.findings)

    def invalid(self) -> DrydockError:
        errors = self.errors
        quoted = "; ".join(map(str, errors[:_ERRORS_QUOTED]))
        more = f"; and {len(errors) - _ERRORS_QUOTED} more" if len(errors) > _ERRORS_QUOTED else ""
        return DrydockError(f"the design is invalid: {quoted}{more}")


def compile_design(files: Sequence[DesignFile], site: str | None = None) -> Design:
    """Compile `files`, or those of one `site` if they are a repository. Faults come back as findings."""
    try:
        documents, findings = parse(files_of_site(files, site))
    except DrydockError as error:
        documents, findings = [], [Finding("DD000", Level.ERROR, str(error))]
    assembled = assemble(documents)
    unreadable = {identity for finding in findings for identity in finding.documents}
    declared = {document.id.name for document in documents if document.id.kind == "BaremetalNode"}
    is_whole = not errors_in(findings) and len(assembled.nodes) == len(declared)
    if documents:
        findings += rules.check(assembled, documents, unreadable, is_whole)
    return Design(documents, assembled, findings, is_whole)
