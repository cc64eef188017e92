"""Finds the document and the line that gave a value, through profiles and layers."""

from collections.abc import Iterable, Iterator

from drydock.design.paths import follow
from drydock.objects.documents import Document, DocumentId, FieldPath, Origin
from drydock.objects.hosts import HostProfile


class Provenance:
    """Traces a value back to the document that gave it."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._documents: dict[DocumentId, Document] = {}
        for document in documents:
            self._documents.setdefault(document.id, document)

    def lineage(self, identity: DocumentId) -> Iterator[Document]:
        """Yield the document, then each host profile above it."""
        seen = set()
        while identity not in seen and (document := self._documents.get(identity)):
            yield document
            seen.add(identity)
            if isinstance(document.spec, HostProfile) and document.spec.host_profile:
                identity = DocumentId("HostProfile", document.spec.host_profile)

    def declarer(self, identity: DocumentId, path: FieldPath) -> Document:
        """Return the nearest document of the lineage among those that hold the most of `path`."""
        return max(self.lineage(identity), key=lambda document: len(follow(document.spec, path)))

    def origin(self, identity: DocumentId, path: FieldPath) -> Origin | None:
        """Return None for a default, which no document gives."""
        document = self.declarer(identity, path)
        if document.trace is None or len(follow(document.spec, path)) < len(path):
            return None
        return document.trace(path)
