"""Hands user data to the cloud-init of a root filesystem. The agent still sets up all that the design describes."""

import json
import uuid

from drydock.agent.orders import InstallOrder
from drydock.agent.session import OrderError
from drydock.agent.target import Target

_SEED = "/var/lib/cloud/seed/nocloud"
# ds-identify is a shell script, and finds the list only on one line.
_SETTINGS = """\
# Drydock has set up the name, the keys, the network, the disks and apt. User data can override all but the network.
datasource_list: [ NoCloud, None ]
datasource: {NoCloud: {fs_label: null}}
network: {config: disabled}
preserve_hostname: true
manage_etc_hosts: false
ssh_deletekeys: false
growpart: {mode: "off"}
resize_rootfs: false
apt: {preserve_sources_list: true}
"""


def check(target: Target, order: InstallOrder) -> None:
    if "user_data" in order and not target.has("/usr/bin/cloud-init"):
        raise OrderError("the node has platform.user_data, and the image has no cloud-init to read it")


def configure(target: Target, order: InstallOrder) -> None:
    check(target, order)
    if "user_data" in order:
        target.remove("/etc/cloud", "cloud-init.disabled")
        # Among files that set one key, the last by name counts.
        target.write("/etc/cloud/cloud.cfg.d/zz-drydock.cfg", _SETTINGS)
        identity = {"instance-id": f"drydock-{uuid.uuid4()}", "local-hostname": order["hostname"]}
        target.write(f"{_SEED}/meta-data", json.dumps(identity) + "\n")
        target.write(f"{_SEED}/user-data", order["user_data"], 0o600)
    elif target.has("/etc/cloud"):
        # cloud-init would look for a metadata service, and then replace the name, keys and network.
        target.write("/etc/cloud/cloud-init.disabled", "")
