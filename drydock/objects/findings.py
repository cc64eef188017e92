"""What validation says about a design."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from drydock.objects.documents import DocumentId, Source


class Level(StrEnum):
    INFO = "Info"
    WARNING = "Warning"
    ERROR = "Error"


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    level: Level
    message: str
    documents: tuple[DocumentId, ...] = ()
    source: Source | None = None
    remedy: str | None = None

    def __str__(self) -> str:
        return f"{self.source}: {self.message}" if self.source else self.message


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level is Level.ERROR]
