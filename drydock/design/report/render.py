"""The JSON forms of a design: what `render` prints and what `/validatedesign` answers."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from drydock.design.clusters.variables import as_trial_member
from drydock.design.report.masking import MASK
from drydock.design.templates.assets import location_of, template_variables
from drydock.design.templates.rendering import ActionVariables, node_variables
from drydock.net.http import without_password
from drydock.objects.findings import Finding, Level, errors_in
from drydock.objects.hosts import (
    CREDENTIAL_KEYS,
    OLD_CREDENTIAL_KEYS,
    OOB_KEYS,
    DiskMatch,
    Filesystem,
    PhysicalDevice,
    VolumeGroup,
)
from drydock.objects.networks import Route
from drydock.objects.site import Node, Site

_PUBLIC_OOB_KEYS = OOB_KEYS.keys() - CREDENTIAL_KEYS - set(OLD_CREDENTIAL_KEYS)


def validation_view(findings: Sequence[Finding]) -> dict[str, Any]:
    errors = len(errors_in(findings))
    now = datetime.now(UTC).isoformat(sep=" ", timespec="microseconds")
    return {
        "kind": "Status",
        "apiVersion": "v1.0",
        "metadata": {},
        "status": "Failure" if errors else "Success",
        "code": 400 if errors else 200,
        "message": "Site design failed validation." if errors else "Site design passed validation",
        "reason": "See detail messages." if errors else None,
        "details": {"errorCount": errors, "messageList": [_finding_view(finding, now) for finding in findings]},
    }


def _finding_view(finding: Finding, now: str) -> dict[str, Any]:
    return {
        "kind": "ValidationMessage",
        "name": finding.code,
        "error": finding.level is Level.ERROR,
        "level": finding.level.value,
        "message": f"{finding.message} ({finding.source})" if finding.source else finding.message,
        "diagnostic": finding.remedy,
        "ts": now,
        "documents": [{"schema": document.schema, "name": document.name} for document in finding.documents],
    }


def _route_view(route: Route) -> dict[str, Any]:
    """Return the route as Airship Drydock shows it, which has a metric as text and knows no `on_link`."""
    view = route.model_dump(exclude=None if route.on_link else {"on_link"})
    return view | {"metric": None if route.metric is None else str(route.metric)}


def site_view(site: Site, nodes: Iterable[Node], design_ref: str) -> dict[str, Any]:
    return {
        "network_routes": {name: list(map(_route_view, network.routes)) for name, network in site.networks.items()},
        "nodes": {node.name: node_view(site, node) | _templates_view(site, node, design_ref) for node in nodes},
    }


def node_view(site: Site, node: Node) -> dict[str, Any]:
    return {
        "host_profile": node.host_profile,
        "hardware_profile": node.hardware_profile,
        "fqdn": node.fqdn,
        "rack": node.rack,
        **({} if node.position is None else {"position": node.position}),
        "boot_mac": node.boot_mac,
        **({"serial": node.serial} if node.serial else {}),
        "primary_network": node.primary_network,
        "tags": list(node.tags),
        "labels": dict(node.labels),
        "oob": {key: masked_setting(key, value) for key, value in node.bmc.settings.items()},
        "addressing": [
            {
                "network": a.network,
                "type": "static" if a.is_static else "dhcp",
                "address": a.address if a.is_static else None,
            }
            for a in node.addressing
        ],
        "interfaces": {
            name: interface.model_dump(mode="json", include={"device_link", "slaves", "networks", "sriov"})
            | _given(bridges=interface.bridges)
            for name, interface in node.interfaces.items()
        },
        **_given(cabling={name: cable.model_dump() for name, cable in node.cabling.items()}),
        "storage": {
            "physical_devices": {name: _device_view(device) for name, device in node.physical_devices.items()},
            "volume_groups": {name: _group_view(group) for name, group in node.volume_groups.items()},
            **_given(raid_arrays={name: array.model_dump() for name, array in node.raid_arrays.items()}),
        },
        "image": node.image,
        "kernel": node.kernel,
        "kernel_params": {key: str(value) for key, value in node.kernel_params.items()},
        "kernel_cmdline": " ".join(node.kernel_arguments),
        **_given(**user_data_view(node)),
        **({} if node.kexec is None else {"kexec": node.kexec}),
        "boot_actions": sorted(site.boot_actions_of(node)),
    }


def user_data_view(node: Node) -> dict[str, str | None]:
    is_used = node.user_data or node.user_data_format != "cloud-init"
    return {
        "user_data": MASK if node.user_data else None,
        "user_data_format": node.user_data_format if is_used else None,
        "talos_endpoint": node.talos_endpoint,
    }


def _templates_view(site: Site, node: Node, design_ref: str) -> dict[str, Any]:
    variables = template_variables(
        site, as_trial_member(site, node), ActionVariables(MASK, MASK, MASK, without_password(design_ref))
    )
    return {
        "template_context": node_variables(site, node),
        "asset_locations": {
            asset.path or asset.type: without_password(location_of(asset, variables))
            for action in site.boot_actions_of(node).values()
            for asset in action.assets
            if asset.location
        },
    }


def masked_setting(key: str, value: str) -> str:
    """`oob` is an open map, so any key that is not known to be harmless may hold a secret."""
    if key == "libvirt_uri":
        return without_password(value) if ":" in value.partition("//")[2].rpartition("@")[0] else value
    return value if key in _PUBLIC_OOB_KEYS else MASK


def _given(**fields: object) -> dict[str, object]:
    """Fields that Airship Drydock lacks are shown only where a design uses them."""
    return {name: value for name, value in fields.items() if value}


def _device_view(device: PhysicalDevice) -> dict[str, Any]:
    return {
        "labels": device.labels,
        "volume_group": device.volume_group,
        **_given(match=device.match and _match_view(device.match), keep=device.keep, raid_array=device.raid_array),
        **_given(image=device.image),
        "partitions": [
            {
                "name": p.name,
                "size": p.size,
                "volume_group": p.volume_group,
                **_given(raid_array=p.raid_array),
                "filesystem": _filesystem_view(p.filesystem),
            }
            for p in device.partitions
        ],
    }


def _match_view(match: DiskMatch) -> dict[str, Any]:
    return match.model_dump(exclude={"model", "pick"}) | _given(model=match.model, pick=match.pick)


def _group_view(group: VolumeGroup) -> dict[str, Any]:
    return {
        "vg_uuid": group.vg_uuid,
        "logical_volumes": [
            {"name": v.name, "size": v.size, "filesystem": _filesystem_view(v.filesystem)}
            for v in group.logical_volumes
        ],
    }


def _filesystem_view(filesystem: Filesystem | None) -> dict[str, Any] | None:
    return filesystem.model_dump() if filesystem else None
