"""The NoCloud drive, which cloud-init and Talos read."""

import base64
import json
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from drydock.agent import apt, system
from drydock.agent.orders import InstallOrder
from drydock.agent.storage import fstab
from drydock.design.templates.user_data import cloud_configs_in
from drydock.drivers.node.cloud_init import file_entry, merged, report_hook
from drydock.drivers.node.netboot.first_boot import rpm
from drydock.objects.documents import Region

LABEL = "cidata"


def for_cloud_init(order: InstallOrder, region: Region, user_data: str | None, url: str, token: str) -> dict[str, str]:
    hook = report_hook(
        url,
        {"X-Agent-Token": token},
        user_data,
        is_agent=True,
        units=[unit["path"] for unit in order["units"]],
        commands=[*_apt_commands(order), *rpm.commands(region, order)],
    )
    return _files(order, merged(user_data, _settings(order, region, user_data), hook))


def for_talos(order: InstallOrder, machine_config: str) -> dict[str, str]:
    return _files(order, machine_config)


def _files(order: InstallOrder, user_data: str) -> dict[str, str]:
    # cloud-init reads the second name, and Talos the first.
    identity = dict.fromkeys(("hostname", "local-hostname"), order["hostname"])
    # The image chooses what brings its network up. JSON is YAML, and in it a MAC cannot be taken for a number.
    network = {key: value for key, value in order["netplan"]["network"].items() if key != "renderer"}
    return {
        "meta-data": json.dumps({"instance-id": f"drydock-{uuid.uuid4()}", **identity}) + "\n",
        "network-config": json.dumps(network, indent=2) + "\n",
        "user-data": user_data,
    }


def _settings(order: InstallOrder, region: Region, user_data: str | None) -> dict[str, Any]:
    admin: dict[str, Any] = {"name": order["admin_user"], "shell": "/bin/bash", "sudo": "ALL=(ALL) NOPASSWD:ALL"}
    if order["authorized_keys"]:
        admin["ssh_authorized_keys"] = order["authorized_keys"]
    # Any list of users replaces the image's, whose account the user's `ssh_authorized_keys` and `password` are for.
    has_users = any("users" in own for own in cloud_configs_in(user_data or ""))
    settings = {
        "hostname": order["hostname"],
        "fqdn": order["fqdn"],
        "manage_etc_hosts": "localhost",
        "users": [admin] if has_users else ["default", admin],
        "mounts": [line.split() for line in fstab(order["filesystems"]).splitlines()],
        "write_files": [*_own_files(order, region), *_boot_action_files(order)],
        "packages": [package.split("=") if "=" in package else package for package in order["packages"]],
        "apt": _apt(order),
        "ntp": order["ntp_servers"] and {"enabled": True, "servers": order["ntp_servers"]},
    }
    # The RHEL family would take the long name.
    return {key: value for key, value in settings.items() if value} | {"prefer_fqdn_over_hostname": False}


def _own_files(order: InstallOrder, region: Region) -> Iterator[dict[str, Any]]:
    # A key that cloud-init is given needs gpg, which Debian's images lack.
    keys = {apt.key_file(repository): repository["key"] for repository in order["repositories"]}
    for path, text in (keys | rpm.files(region, order)).items():
        if text:
            yield file_entry(path, 0o644, text.encode())
    if variables := system.proxy_variables(order):
        yield file_entry("/etc/environment", 0o644, variables.encode()) | {"append": True}


def _boot_action_files(order: InstallOrder) -> Iterator[dict[str, Any]]:
    places = [filesystem["mountpoint"] for filesystem in order["filesystems"] if filesystem["mountpoint"]]
    for file in (*order["files"], *order["units"]):
        entry = file_entry(file["path"], file["mode"], base64.b64decode(file["base64"]))
        # cloud-init writes files before it mounts anything, unless they are deferred.
        is_on_a_mount = any(PurePosixPath(file["path"]).is_relative_to(place) for place in places)
        yield entry | {"defer": True} if is_on_a_mount else entry


def _apt(order: InstallOrder) -> Mapping[str, Any]:
    """cloud-init skips this on an image that has no apt."""
    sources = {}
    for repository in order["repositories"]:
        # cloud-init reads $NAME as a variable of its own.
        url = re.sub(r"\$(?!\()", "%24", repository["url"])
        lines = apt.source_lines({**repository, "url": url}, "$RELEASE")
        sources[f"drydock-{repository['name']}.list"] = {"source": lines.strip()}
    settings = {
        "sources": sources,
        "conf": apt.proxy_settings(order),
        "preserve_sources_list": _replaces_sources(order),
    }
    return {key: value for key, value in settings.items() if value}


def _replaces_sources(order: InstallOrder) -> bool:
    return order["remove_unlisted_repositories"] and bool(order["repositories"])


def _apt_commands(order: InstallOrder) -> list[str]:
    return ["rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*"] if _replaces_sources(order) else []
