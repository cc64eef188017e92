"""Says which document gave each value of a node: what `render --explain` prints."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from drydock.design.paths import spelled
from drydock.design.read.provenance import Provenance
from drydock.design.report.render import masked_setting, user_data_view
from drydock.objects.documents import DocumentId, FieldPath
from drydock.objects.site import Node


def explain(provenance: Provenance, node: Node) -> list[dict[str, Any]]:
    """Return one entry for each value, under the field's name in the documents. A default has no document."""
    entries = []
    for field, value in _leaves(_as_written(node), ()):
        origin = provenance.origin(DocumentId("BaremetalNode", node.name), field)
        # An item of a list of names is found by its own text, which need not be shown twice.
        shown = field[:-1] if field[-2:-1] in (("tags",), ("slaves",), ("networks",)) and field[-1] == value else field
        entries.append(
            {
                "field": spelled(shown),
                "value": value,
                "document": origin and origin.document,
                "file": origin and origin.source.file,
                "line": origin and origin.source.line,
            }
        )
    return entries


def _as_written(node: Node) -> dict[str, object]:
    return {
        "host_profile": node.host_profile,
        "hardware_profile": node.hardware_profile,
        "primary_network": node.primary_network,
        "oob": {key: masked_setting(key, value) for key, value in node.bmc.settings.items()},
        "addressing": node.addressing,
        "interfaces": node.interfaces,
        "cabling": node.cabling,
        "storage": {
            "physical_devices": node.physical_devices,
            "raid_arrays": node.raid_arrays,
            "volume_groups": node.volume_groups,
        },
        "platform": {
            "image": node.image,
            "kernel": node.kernel,
            "kernel_params": node.kernel_params,
            **user_data_view(node),
            "kexec": node.kexec,
            "install_only": node.install_only,
        },
        "metadata": {
            "rack": node.rack,
            "position": node.position,
            "boot_mac": node.boot_mac,
            "serial": node.serial,
            "protected": node.protected,
            "tags": node.tags,
            "owner_data": node.labels,
        },
    }


def _leaves(value: object, field: FieldPath) -> Iterator[tuple[FieldPath, object]]:
    if isinstance(value, BaseModel):
        value = {key: getattr(value, key) for key in type(value).model_fields}
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, (*field, key))
    elif isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from _leaves(item, (*field, item if isinstance(item, str) else getattr(item, "name", position)))
    elif value is not None:
        yield field, value
