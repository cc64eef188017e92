"""The whole way from files to a checked design."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from drydock.design.compile import growth, rules
from drydock.design.compile.assembly import assemble
from drydock.design.read.parsing import Parsed, parse
from drydock.design.read.references import DesignFile
from drydock.design.read.repository import files_of_site
from drydock.design.report.masking import masked
from drydock.objects.documents import Document
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.findings import Finding, Level, errors_in
from drydock.objects.site import Site
from drydock.objects.wording import listed

_ERRORS_QUOTED = 5


@dataclass(frozen=True, slots=True)
class Design:
    """A compiled design: its documents, the site that they describe, and what validation found."""

    documents: Sequence[Document]
    site: Site
    findings: Sequence[Finding]
    is_whole: bool
    """Whether every document and node is in `site`. A whole design may still break rules."""

    @property
    def secrets(self) -> frozenset[str]:
        return self.site.secrets

    @property
    def errors(self) -> list[Finding]:
        return errors_in(self.findings)

    def invalid(self) -> DrydockError:
        errors = listed([str(error) for error in self.errors], _ERRORS_QUOTED, "; ")
        return DrydockError(f"the design is invalid: {errors}")


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would take a third of the time for a large design and free almost nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@without_garbage_collection()
def compile_design(files: Sequence[DesignFile], site: str | None = None) -> Design:
    """Compile `files`, or those of one `site` if they are a repository.

    The design's faults come back as findings. A TransientError means that the template sandbox could not run.
    """
    try:
        parsed = parse(files_of_site(files, site))
        growth.check_documents(parsed.documents)
        assembled = assemble(parsed.documents)
        growth.check_boot_actions(assembled)
    except TransientError:
        raise
    except DrydockError as error:
        parsed, assembled = Parsed([], [], [Finding("DD000", Level.ERROR, str(error))], set()), assemble([])
    documents, findings = parsed.documents, parsed.findings
    assembled = replace(assembled, secrets=frozenset(parsed.secrets))
    declared = {document.id.name for document in documents if document.id.kind == "BaremetalNode"}
    is_whole = not errors_in(findings) and len(assembled.nodes) == len(declared)
    if documents:
        findings += rules.check(assembled, documents, parsed.unreadable, is_whole)
    findings = [replace(finding, message=_one_line(masked(finding.message, parsed.secrets))) for finding in findings]
    return Design(documents, assembled, findings, is_whole)


def _one_line(message: str) -> str:
    """Messages hold names from the design, and go to terminals and logs."""
    return message if message.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
