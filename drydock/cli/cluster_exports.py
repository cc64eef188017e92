"""A cluster, as the API shows it, in the forms that other tools read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

import yaml

from drydock.client.shapes import Json
from drydock.objects.cluster_documents import API_PORT, CONTROL_PLANE, WORKER, Endpoint
from drydock.objects.errors import DrydockError
from drydock.objects.labels import label_faults

_JINJA = re.compile(r"\{[{%#]")
_KUBEMARINE_ROLES = (CONTROL_PLANE, WORKER, "balancer")
_ZONE = "topology.kubernetes.io/zone"


@dataclass(frozen=True, slots=True)
class Login:
    user: str
    key_file: str | None


class _AnsibleDumper(yaml.SafeDumper):
    """Ansible takes any string for a template, unless it is tagged."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("!unsafe", text) if _JINJA.search(text) else self.represent_str(text)


_AnsibleDumper.add_representer(str, _AnsibleDumper.represent_text)


def specification(cluster: Json, login: Login) -> str:
    """The documents with their defaults filled in, and each group with the nodes that it came to."""
    groups = [
        {**group, "count": len(members), "members": members}
        for group in cluster["spec"]["node_groups"]
        for members in [[_placed(one) for one in cluster["members"] if one["group"] == group["name"]]]
    ]
    resolved = {"name": cluster["name"], **cluster["template"], "network": cluster["spec"]["network"]}
    return yaml.safe_dump({**resolved, "endpoint": cluster["endpoint"], "node_groups": groups}, sort_keys=False)


def ansible_inventory(cluster: Json, login: Login) -> str:
    hosts = {}
    groups: dict[str, Json] = {_ansible_name(group["name"]): {} for group in cluster["spec"]["node_groups"]}
    for member in _active(cluster):
        known = {f"drydock_{key}": member[key] for key in ("group", "roles", "rack", "labels")}
        hosts[member["node"]] = {"ansible_host": member["address"], **known}
        racks = [f"rack_{member['rack']}"] if member["rack"] else []
        for name in (member["group"], *(f"role_{role}" for role in member["roles"]), *racks):
            groups.setdefault(_ansible_name(name), {})[member["node"]] = {}
    shared = {"ansible_user": login.user, "drydock_cluster": cluster["name"], "drydock_endpoint": cluster["endpoint"]}
    shared |= {"ansible_ssh_private_key_file": login.key_file} if login.key_file else {}
    children = {name: {"hosts": members} for name, members in groups.items()}
    return yaml.dump({"all": {"vars": shared, "hosts": hosts, "children": children}}, Dumper=_AnsibleDumper)


def kubemarine_inventory(cluster: Json, login: Login) -> str:
    """A generic cluster will do too, if its roles are KubeMarine's: Drydock then places and KubeMarine installs."""
    if login.key_file is None:
        raise DrydockError("KubeMarine needs the path of an SSH key: give --ssh-key")
    nodes = [_kubemarine_node(member) for member in _active(cluster)]
    if not any(CONTROL_PLANE in node["roles"] for node in nodes):
        raise DrydockError(f"KubeMarine needs a member with the role {CONTROL_PLANE}")
    inventory: dict[str, Any] = {"cluster_name": f"{cluster['name']}.internal"}
    kubeadm = _kubeadm_settings(cluster["template"])
    if cluster["endpoint"]:
        endpoint = Endpoint.parse(cluster["endpoint"])
        if _is_address(endpoint.host):
            inventory["control_plain"] = {"internal": endpoint.host, "external": endpoint.host}
        else:
            inventory["cluster_name"] = endpoint.host
        kubeadm |= {"controlPlaneEndpoint": str(endpoint)} if endpoint.port != API_PORT else {}
    inventory |= {"node_defaults": {"username": login.user, "keyfile": login.key_file}, "nodes": nodes}
    inventory |= {"services": {"kubeadm": kubeadm}} if kubeadm else {}
    # It renders strings again and again, so no escape would hold.
    if template := next(filter(_JINJA.search, _strings_in(inventory)), None):
        raise DrydockError(f"KubeMarine would run {template!r} as a template")
    return yaml.safe_dump(inventory, sort_keys=False)


def _active(cluster: Json) -> list[Json]:
    return [member for member in cluster["members"] if member["state"] == "active"]


def _placed(member: Json) -> Json:
    return {key: member[key] for key in ("node", "rack", "address", "state")}


def _ansible_name(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return f"{name}_" if name in ("all", "ungrouped") else name


def _kubemarine_node(member: Json) -> dict[str, Any]:
    if not member["roles"] or not set(member["roles"]) <= set(_KUBEMARINE_ROLES):
        raise DrydockError(f"group {member['group']} needs roles that KubeMarine knows: {', '.join(_KUBEMARINE_ROLES)}")
    node = {"name": member["node"], "internal_address": member["address"], "roles": member["roles"]}
    if member["roles"] == ["balancer"]:
        return node
    zone = {_ZONE: member["rack"]} if member["rack"] and not any(label_faults({_ZONE: member["rack"]})) else {}
    extras = {"labels": zone | member["labels"], "taints": member["taints"]}
    return node | {key: value for key, value in extras.items() if value}


def _kubeadm_settings(template: Json) -> dict[str, Any]:
    if template["engine"] != "kubeadm":
        return {}
    return {
        "kubernetesVersion": f"v{template['version']}",
        "imageRepository": template["image_repository"],
        "networking": {"podSubnet": template["pod_cidr"], "serviceSubnet": template["service_cidr"]},
    }


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings_in(item)
