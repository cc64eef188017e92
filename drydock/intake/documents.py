"""Writes new documents as YAML.

The text is put together here because PyYAML's emitter would take longer than all the rest of an import. Every value
goes through `scalar`, so nothing in a cell can become structure.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from drydock.design.limits import Budget
from drydock.design.read.references import DesignFile
from drydock.design.read.yaml_reader import YamlError, read_stream
from drydock.intake.drafts import Draft

# What every version of YAML reads as text when it has no quotes: a word that is no keyword, or an IPv4 address.
_PLAIN = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*|(?:\d{1,3}\.){3}\d{1,3}", re.ASCII | re.IGNORECASE
)
_QUOTE = json.JSONEncoder(ensure_ascii=False).encode
_POLICY = "deckhand/LayeringPolicy/v1"


@lru_cache(maxsize=256)  # The names of networks, racks and profiles recur in every node.
def scalar(text: str) -> str:
    """Printable text in JSON's quotes is a YAML string."""
    return text if _PLAIN.fullmatch(text) else _QUOTE(text)


class Writer:
    """Writes documents in the envelope that the design needs: Deckhand's if it has layers, or else the short one."""

    def __init__(self, files: Sequence[DesignFile]) -> None:
        self._layer = _lowest_layer(files)

    def rack(self, name: str) -> str:
        return f"{self._envelope('Rack', name)} {{}}\n"

    def node(self, draft: Draft) -> str:
        return "\n".join([self._envelope("BaremetalNode", draft.name), *_body(draft), ""])

    def _envelope(self, kind: str, name: str) -> str:
        if self._layer is None:
            return f"---\napiVersion: drydock/v1\nkind: {kind}\nmetadata:\n  name: {scalar(name)}\nspec:"
        return (
            f"---\nschema: drydock/{kind}/v1\nmetadata:\n  schema: metadata/Document/v1\n  name: {scalar(name)}\n"
            f"  layeringDefinition: {{abstract: false, layer: {scalar(self._layer)}}}\n"
            "  storagePolicy: cleartext\ndata:"
        )


def _body(draft: Draft) -> Iterator[str]:
    row = draft.row
    yield f"  host_profile: {scalar(draft.profile)}"
    metadata = {
        "rack": row.rack and scalar(row.rack),
        "position": None if row.position is None else f"{row.position:g}",
        "serial": row.serial and scalar(row.serial),
        "boot_mac": row.boot_mac and scalar(row.boot_mac),
        "tags": f"[{', '.join(map(scalar, row.tags))}]" if row.tags else None,
        "owner_data": _inline(row.labels) if row.labels else None,
    }
    yield from _section("metadata", metadata)
    yield from _section("oob", {key: scalar(value) for key, value in draft.oob.items()})
    yield "  addressing:"
    for network, address in draft.addressing.items():
        yield f"    - {{network: {scalar(network)}, address: {scalar(address)}}}"
    if row.cabling:
        yield from _section("cabling", {scalar(nic): _inline(dict(cable)) for nic, cable in row.cabling.items()})


def _section(name: str, entries: Mapping[str, str | None]) -> list[str]:
    lines = [f"    {key}: {value}" for key, value in entries.items() if value]
    return [f"  {name}:", *lines] if lines else []


def _inline(entries: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{scalar(key)}: {scalar(value)}" for key, value in entries.items()) + "}"


def _lowest_layer(files: Sequence[DesignFile]) -> str | None:
    for file in (file for file in files if _POLICY.encode() in file.content):
        with suppress(YamlError):
            for document in read_stream(file.content, Budget()):
                match document.value:
                    case {"schema": schema, "data": {"layerOrder": [*_, str(layer)]}} if schema == _POLICY:
                        return layer
    return None
