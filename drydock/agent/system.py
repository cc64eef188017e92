"""Makes an unpacked image this node: its name, network, logins, boot actions and first boot."""

import base64
import json
import uuid
from pathlib import Path

from drydock.agent.first_boot import HOME, KILL_MODE, ORDER_FILE, UNIT
from drydock.agent.link import Link
from drydock.agent.orders import DEVICE_KINDS, InstallOrder, SystemSettings
from drydock.agent.seed import root as seed
from drydock.agent.target import Target

TIMESYNCD_FILE = "/etc/systemd/timesyncd.conf.d/drydock.conf"

_AGENT = Path(__file__).parent
_FIRST_BOOT_UNIT = f"""\
[Unit]
Description=Finish Drydock's install and report it
ConditionPathExists={ORDER_FILE}
Wants=network-online.target
After=network-online.target ssh.service

[Service]
Type=exec
WorkingDirectory={HOME}
ExecStart=/usr/bin/python3 -u -m drydock.agent.first_boot
{KILL_MODE}
[Install]
WantedBy=multi-user.target
"""


def configure(target: Target, order: InstallOrder, link: Link) -> None:
    name_host(target, order)
    configure_network(target, order)
    configure_time_and_proxy(target, order)
    _admit_admin(target, order)
    seed.configure(target, order)
    prepare_first_boot(target, order, link)
    # Last, so that a design can replace any of the files above.
    for file in (*order["files"], *order["units"]):
        target.write(file["path"], base64.b64decode(file["base64"]), file["mode"])


def name_host(target: Target, order: InstallOrder) -> None:
    target.write("/etc/hostname", order["hostname"] + "\n")
    hosts = f"127.0.0.1 localhost\n127.0.1.1 {order['fqdn']} {order['hostname']}\n::1 localhost ip6-localhost\n"
    target.write("/etc/hosts", hosts)
    target.write("/etc/machine-id", uuid.uuid4().hex + "\n", 0o444)


def configure_network(target: Target, order: InstallOrder) -> None:
    target.remove("/etc/netplan", "*.yaml")
    # JSON is YAML, and in it a MAC cannot be taken for a number.
    target.write("/etc/netplan/50-drydock.yaml", json.dumps(order["netplan"], indent=2) + "\n", 0o600)
    if target.has("/lib/systemd/systemd-resolved"):
        target.link("/etc/resolv.conf", "../run/systemd/resolve/stub-resolv.conf")
        return
    sections = [order["netplan"]["network"].get(kind, {}) for kind in DEVICE_KINDS]
    settings = [device["nameservers"] for section in sections for device in section.values() if "nameservers" in device]
    servers = dict.fromkeys(server for entry in settings for server in entry["addresses"])
    target.write("/etc/resolv.conf", "".join(f"nameserver {server}\n" for server in servers))


def configure_time_and_proxy(target: Target, order: SystemSettings) -> None:
    if servers := order["ntp_servers"]:
        target.write(TIMESYNCD_FILE, timesyncd_settings(order))
        if target.has("/etc/chrony"):
            target.write("/etc/chrony/sources.d/drydock.sources", "".join(f"server {s} iburst\n" for s in servers))
    if variables := proxy_variables(order):
        before = target.path("/etc/environment").read_text() if target.has("/etc/environment") else ""
        target.write("/etc/environment", before + variables)


def timesyncd_settings(order: SystemSettings) -> str:
    return f"[Time]\nNTP={' '.join(order['ntp_servers'])}\n"


def proxy_variables(order: SystemSettings) -> str:
    """Return lines for /etc/environment."""
    proxy, direct = order["http_proxy"], ",".join(["localhost", "127.0.0.1", *order["no_proxy"]])
    return f'http_proxy="{proxy}"\nhttps_proxy="{proxy}"\nno_proxy="{direct}"\n' if proxy else ""


def prepare_first_boot(target: Target, order: InstallOrder, link: Link) -> None:
    for module in ("first_boot", "link", "orders", "session", "shell", "apt", "clock", "target", "seed/report"):
        target.write(f"{HOME}/drydock/agent/{module}.py", (_AGENT / f"{module}.py").read_bytes())
    reporter = b"#!/usr/bin/python3\n" + (_AGENT / "reporter.py").read_bytes()
    target.write("/usr/local/bin/drydock-signal", reporter, 0o755)
    units = [unit["path"] for unit in order["units"]]
    rest = {"url": link.url, "token": link.token, "packages": order["packages"], "units": units}
    rest["user_data"] = order.get("user_data", "")
    target.write(str(ORDER_FILE), json.dumps(rest), 0o600)
    target.write(f"/etc/systemd/system/{UNIT}", _FIRST_BOOT_UNIT)
    target.link(f"/etc/systemd/system/multi-user.target.wants/{UNIT}", f"../{UNIT}")


def _admit_admin(target: Target, order: InstallOrder) -> None:
    target.remove("/etc/ssh", "ssh_host_*")
    target.run("ssh-keygen", "-A")
    user = order["admin_user"]
    if not target.run("getent", "passwd", user, check=False):
        has_group = target.run("getent", "group", user, check=False)
        target.run("useradd", "--create-home", "--shell=/bin/bash", *(["--gid", user] if has_group else []), user)
    home = target.run("getent", "passwd", user).split(":")[5]
    target.write(f"{home}/.ssh/authorized_keys", "".join(f"{key}\n" for key in order["authorized_keys"]), 0o600)
    target.path(f"{home}/.ssh").chmod(0o700)
    target.run("chown", "--recursive", f"{user}:", f"{home}/.ssh")
    target.write("/etc/sudoers.d/90-drydock", f"{user} ALL=(ALL) NOPASSWD:ALL\n", 0o440)
