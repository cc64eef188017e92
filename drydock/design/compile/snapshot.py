"""The stored form of a design: its Drydock documents and deployment strategies, as JSON.

Other services' documents, and the secrets in them, never reach the database. No rule runs when a snapshot is
opened, so a stricter release still opens an older one.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace

import yaml

from drydock.design.compile.assembly import assemble
from drydock.design.report.masking import SECRETS_SCHEMA
from drydock.objects.documents import STORED_KINDS, Document, DocumentId
from drydock.objects.site import Site


def envelopes(documents: Iterable[Document]) -> list[dict[str, object]]:
    """Return the documents as plain data in the Deckhand envelope."""
    return [
        {
            "schema": document.id.schema,
            "metadata": {"schema": "metadata/Document/v1", "name": document.id.name},
            "data": document.spec.model_dump(mode="json", exclude_unset=True),
        }
        for document in documents
    ]


def freeze(documents: Iterable[Document], secrets: Collection[str] = ()) -> bytes:
    """Equal documents give equal bytes."""
    return json.dumps([*envelopes(documents), *_note_of(secrets)], separators=(",", ":")).encode()


def as_yaml(documents: Iterable[Document], secrets: Collection[str] = ()) -> bytes:
    """Return one stream, free of layering, that compiles to the same site. It holds the design's secrets."""
    stream = [*envelopes(documents), *_note_of(secrets)]
    return yaml.dump_all(stream, Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=True).encode()


def thaw(snapshot: bytes) -> Site:
    documents, secrets = [], []
    for envelope in json.loads(snapshot):
        if envelope["schema"] == SECRETS_SCHEMA:
            secrets = envelope["data"]
        else:
            identity = DocumentId(envelope["schema"].split("/")[1], envelope["metadata"]["name"])
            documents.append(Document(identity, STORED_KINDS[identity.kind].model_validate(envelope["data"])))
    return replace(assemble(documents), secrets=frozenset(secrets))


def _note_of(secrets: Collection[str]) -> list[dict[str, object]]:
    """Once substituted, a secret looks like any other value. This says which ones to mask."""
    return [{"schema": SECRETS_SCHEMA, "metadata": {"name": "secrets"}, "data": sorted(secrets)}] if secrets else []
