"""The stored form of a design: its Drydock documents and deployment strategies, as JSON.

Other services' documents, and the secrets in them, never reach the database. Opening a snapshot runs no rule and no
validation, and uses the defaults that are stored in it, so a later release reads it as the one that wrote it did.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import yaml

from drydock.design.compile.assembly import assemble
from drydock.design.compile.restoring import Defaults, Restorer, defaults_of
from drydock.design.report.masking import SECRETS_SCHEMA
from drydock.objects.codec import Format, Json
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
    """Return the snapshot. Equal documents give equal bytes."""
    items = [*envelopes(documents), *_note_of(secrets)]
    return _SNAPSHOT.write_text({"items": items, "defaults": _present_defaults()}).encode()


def as_yaml(documents: Iterable[Document], secrets: Collection[str] = ()) -> bytes:
    """Return one stream, free of layering, that compiles to the same site. It holds the design's secrets."""
    stream = [*envelopes(documents), *_note_of(secrets)]
    return yaml.dump_all(stream, Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=True).encode()


def thaw(snapshot: bytes) -> Site:
    return _SNAPSHOT.read_with(_site_from, snapshot)


def with_bmcs(snapshot: bytes, site: Site, bmcs: Mapping[str, tuple[str | None, Mapping[str, str]]]) -> bytes:
    """Return the snapshot of `site`, but with another BMC address and `oob` for each of these nodes."""
    fields = _SNAPSHOT.read_with(dict, snapshot)
    for envelope in fields["items"]:
        if envelope["schema"].split("/")[1] == "BaremetalNode" and (name := envelope["metadata"]["name"]) in bmcs:
            (address, settings), before = bmcs[name], site.nodes[name].bmc.settings
            network = before.get("network")
            envelope["data"]["oob"] = {f"!{key}": "" for key in before} | {**settings, "network": network}
            for entry in envelope["data"]["addressing"]:
                if address and entry["network"] == network:
                    entry["address"] = address
    return _SNAPSHOT.write_text(fields).encode()


def _site_from(snapshot: Json) -> Site:
    documents, secrets, restorer = [], [], Restorer(snapshot["defaults"])
    for envelope in snapshot["items"]:
        if envelope["schema"] == SECRETS_SCHEMA:
            secrets = envelope["data"]
        else:
            identity = DocumentId(envelope["schema"].split("/")[1], envelope["metadata"]["name"])
            documents.append(Document(identity, restorer.for_type(STORED_KINDS[identity.kind])(envelope["data"])))
    return replace(assemble(documents), secrets=frozenset(secrets))


def _note_of(secrets: Collection[str]) -> list[dict[str, object]]:
    """Return a document that lists the values to mask, since a substituted secret looks like any other value."""
    return [{"schema": SECRETS_SCHEMA, "metadata": {"name": "secrets"}, "data": sorted(secrets)}] if secrets else []


@cache
def _present_defaults() -> Defaults:
    # They are stored beside the documents, since inheritance must still tell a field that is set from one that is not.
    return defaults_of(STORED_KINDS.values())


@cache
def _first_defaults() -> Defaults:
    defaults: Defaults = yaml.load(Path(__file__).with_name("format_1_defaults.yaml").read_text(), yaml.CSafeLoader)
    return defaults


_SNAPSHOT = Format("the stored design", Json, lambda first: first | {"defaults": _first_defaults()})
