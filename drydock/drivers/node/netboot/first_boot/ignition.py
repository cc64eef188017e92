"""The config drive that Ignition's OpenStack builds read."""

import base64
import json
import shlex
import uuid
from collections.abc import Mapping
from importlib import resources
from typing import Any
from urllib.parse import quote

from drydock.agent import system
from drydock.agent.first_boot import HOME, UNIT, is_startable
from drydock.agent.orders import InstallOrder
from drydock.agent.seed.report import SURVEY
from drydock.agent.storage import fstab
from drydock.drivers.node.netboot.first_boot.networkd import networkd_files

LABEL = "config-2"
_VERSION = "3.3.0"
_SCRIPT = f"{HOME}/report.sh"
_UNIT = f"""\
[Unit]
Description=Report the first boot to Drydock
ConditionPathExists={_SCRIPT}
Wants=network-online.target
After=network-online.target local-fs.target sshd.service sshkeygen.service sshd-keygen.target

[Service]
ExecStart=/bin/sh {_SCRIPT}

[Install]
WantedBy=multi-user.target
"""


def for_ignition(order: InstallOrder, user_data: str | None, url: str, token: str) -> dict[str, str]:
    """Ignition merges three configs, and a later one wins: the design's, the user's, and the report's."""
    parts = [json.dumps(_of_design(order)), *filter(None, [user_data]), json.dumps(_of_report(order, url, token))]
    config = {"ignition": {"version": _VERSION, "config": {"merge": [_source(part.encode()) for part in parts]}}}
    return {
        "openstack/latest/meta_data.json": json.dumps({"uuid": str(uuid.uuid4()), "hostname": order["hostname"]}),
        "openstack/latest/user_data": json.dumps(config),
    }


def _of_design(order: InstallOrder) -> dict[str, Any]:
    user = order["admin_user"]
    texts = {"/etc/hostname": order["hostname"] + "\n", **networkd_files(order["netplan"])}
    if order["ntp_servers"]:
        texts[system.TIMESYNCD_FILE] = system.timesyncd_settings(order)
    files = [
        *(_file(path, 0o644, text.encode()) for path, text in texts.items()),
        _file("/etc/sudoers.d/90-drydock", 0o440, f"{user} ALL=(ALL) NOPASSWD:ALL\n".encode()),
        # Flatcar's /usr is read-only.
        _file("/opt/bin/drydock-signal", 0o755, _script("signal.sh").encode()),
    ]
    for path, text in (
        ("/etc/fstab", fstab(order["filesystems"])),
        ("/etc/environment", system.proxy_variables(order)),
    ):
        if text:
            files.append({"path": path, "append": [_source(text.encode())]})
    files += [
        _file(one["path"], one["mode"], base64.b64decode(one["base64"])) for one in order["files"] + order["units"]
    ]
    # Ignition refuses a path or a key that is listed twice.
    return {
        "ignition": {"version": _VERSION},
        "passwd": {"users": [{"name": user, "sshAuthorizedKeys": list(dict.fromkeys(order["authorized_keys"]))}]},
        "storage": {"files": list({file["path"]: file for file in files}.values())},
    }


def _of_report(order: InstallOrder, url: str, token: str) -> dict[str, Any]:
    units = [unit["path"] for unit in order["units"] if is_startable(unit["path"])]
    values = {"url": url, "token": token, "survey": SURVEY}
    head = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
    script = f"{head}set -- {shlex.join(units)}\n{_script('report.sh')}"
    return {
        "ignition": {"version": _VERSION},
        "storage": {"files": [_file(_SCRIPT, 0o600, script.encode())]},
        "systemd": {"units": [{"name": UNIT, "enabled": True, "mask": False, "contents": _UNIT}]},
    }


def _script(name: str) -> str:
    """Each script gets the same functions, since these images have a shell and curl, and no Python."""
    scripts = resources.files(__package__) / "scripts"
    return f"#!/bin/sh\n{(scripts / 'post.sh').read_text()}\n{(scripts / name).read_text()}"


def _file(path: str, mode: int, content: bytes) -> dict[str, Any]:
    return {"path": path, "mode": mode, "overwrite": True, "contents": _source(content)}


def _source(content: bytes) -> Mapping[str, str]:
    """Unlike base64, this leaves letters and digits as they are, so that the agent can put its token in."""
    return {"source": f"data:,{quote(content, safe='')}"}
