"""How a node of one design differs from the same node of another."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from drydock.design.report.masking import masked
from drydock.objects.plans import FieldChange
from drydock.objects.site import Node, Site

# Only an install writes these parts of a network or a link. DHCP ranges and the like change with no node noticing.
_OF_A_NETWORK = {"cidr", "vlan", "mtu", "routes", "dns", "labels"}
_OF_A_LINK = {"bonding", "mtu", "trunking", "labels"}


class Comparison:
    """Compares nodes of two sites. What nodes share, such as a network, is worked out once."""

    def __init__(self, old: Site, new: Site) -> None:
        self._old, self._new, self._secrets = old, new, old.secrets | new.secrets
        self._flattened: dict[tuple[int, str], tuple[BaseModel, dict[str, str]]] = {}

    def of_system(self, old: Node, new: Node) -> list[FieldChange]:
        """Return the differences that only a reinstall can apply."""
        # A change of labels or rack alone is a relabel, even where a boot action selects by them.
        unmoved = replace(new, labels=old.labels, rack=old.rack, rack_labels=old.rack_labels)
        return self._between(self._system(self._old, old), self._system(self._new, unmoved))

    def of_placement(self, labels: Mapping[str, str], rack: str | None, new: Node) -> list[FieldChange]:
        before, after = (
            {"labels": dict(one), "rack": place} for one, place in ((labels, rack), (new.labels, new.rack))
        )
        return self._between(dict(_leaves(before, "")), dict(_leaves(after, "")))

    def _between(self, before: Mapping[str, str], after: Mapping[str, str]) -> list[FieldChange]:
        changes = []
        for field in () if before == after else sorted(before.keys() | after.keys()):
            old, new = before.get(field), after.get(field)
            if old != new:
                changes.append(
                    FieldChange(field=field, before=masked(old, self._secrets), after=masked(new, self._secrets))
                )
        return changes

    def _system(self, site: Site, node: Node) -> dict[str, str]:
        networks = {name for interface in node.interfaces.values() for name in interface.networks}
        links = {interface.device_link for interface in node.interfaces.values()}
        bmc_only = {node.bmc.settings.get("network")} - networks
        used = {*node.physical_devices, *(name for one in node.interfaces.values() for name in one.slaves)}
        own = {
            "domain": node.domain,
            "primary_network": node.primary_network,
            "addressing": {one.network: one.address for one in node.addressing if one.network not in bmc_only},
            "platform": {"image": node.image, "kernel": node.kernel, "kernel_params": dict(node.kernel_params)},
            "hardware": {
                "boot_mode": node.hardware.boot_mode,
                "device_aliases": {
                    name: f"{alias.bus_type}@{alias.address}"
                    for name, alias in node.hardware.device_aliases.items()
                    if name in used
                },
            },
        }
        fields = dict(_leaves(own, ""))
        if node.user_data:
            fields["platform.user_data"] = _digest(node.user_data)
        if node.user_data_format != "cloud-init":
            fields["platform.user_data_format"] = node.user_data_format
        parts: list[tuple[str, Mapping[str, BaseModel], set[str] | None]] = [
            ("interfaces", node.interfaces, None),
            ("storage.physical_devices", node.physical_devices, None),
            ("storage.raid_arrays", node.raid_arrays, None),
            ("storage.volume_groups", node.volume_groups, None),
            ("networks", {name: one for name, one in site.networks.items() if name in networks}, _OF_A_NETWORK),
            ("links", {name: one for name, one in site.links.items() if name in links}, _OF_A_LINK),
        ]
        for prefix, models, include in parts:
            for name, model in models.items():
                fields |= self._fields_of(model, f"{prefix}.{name}", include)
        for name, action in site.boot_actions_of(node).items():
            fields |= self._fields_of(action, f"boot_actions.{name}", {"signaling", "assets"}, secret=True)
        fields |= self._fields_of(site.region, "region.authorized_keys", {"authorized_keys"}, secret=True)
        if site.region.ntp_servers:
            fields["region.ntp_servers"] = ", ".join(site.region.ntp_servers)
        if site.region.proxy:
            fields |= self._fields_of(site.region.proxy, "region.proxy", None, secret=True)
        return fields | self._fields_of(site.region, "region.repositories", {"repositories"}, secret=True)

    def _fields_of(self, model: BaseModel, path: str, include: set[str] | None, secret: bool = False) -> dict[str, str]:
        """What may hold a secret is shown as a digest."""
        if (id(model), path) not in self._flattened:
            data = model.model_dump(mode="json", include=include, exclude_defaults=True)
            fields = {path: _digest(data)} if secret else dict(_leaves(data, path)) or {path: "present"}
            # Keeping the model keeps its id from being used again.
            self._flattened[id(model), path] = model, fields
        return self._flattened[id(model), path][1]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) and "name" in item for item in value):
        yield path, ", ".join(item["name"] for item in value)
        value = {item["name"]: {key: one for key, one in item.items() if key != "name"} for item in value}
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, f"{path}.{key}" if path else key)
    elif value is not None:
        yield path, value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _digest(data: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]
