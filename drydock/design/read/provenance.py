"""Finds the document and the line that gave a value, through profiles and layers."""

from collections.abc import Iterable, Iterator
from heapq import nlargest

from drydock.design.paths import follow
from drydock.objects.documents import Document, DocumentId, FieldPath, Origin
from drydock.objects.hosts import HostProfile


class Provenance:
    """Traces a value back to the document that gave it."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._documents: dict[DocumentId, Document] = {}
        for document in documents:
            self._documents.setdefault(document.id, document)
        # Many nodes share a profile, and the chain above it is walked once for all of them.
        self._from_profile: dict[tuple[str, FieldPath], list[Document]] = {}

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

        def held(document: Document) -> int:
            return len(follow(document.spec, path))

        own = self._documents[identity]
        if not (isinstance(own.spec, HostProfile) and (parent := own.spec.host_profile)):
            return own
        if (parent, path) not in self._from_profile:
            self._from_profile[parent, path] = nlargest(1, self.lineage(DocumentId("HostProfile", parent)), held)
        return max([own, *self._from_profile[parent, path]], key=held)

    def origin(self, identity: DocumentId, path: FieldPath) -> Origin | None:
        """Return None for a default, which no document gives."""
        document = self.declarer(identity, path)
        if document.trace is None or len(follow(document.spec, path)) < len(path):
            return None
        return document.trace(path)
