"""Ironic's CPU for a whole life cycle with its fake drivers: API and conductor in one service, on SQLite."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from benchmarks.harness import cpu_of
from tests.support.programs import free_port
from tests.support.site import eventually

REQUIREMENT = "ironic==39.0.0"
_VENV = Path(".cache/ironic").absolute()
_CYCLE = (("manage", "manageable"), ("provide", "available"), ("active", "active"), ("deleted", "available"))


def cpu_per_node(nodes: int) -> float:
    if not (_VENV / "bin" / "ironic").exists():
        subprocess.run([sys.executable, "-m", "venv", _VENV], check=True)
        subprocess.run([_VENV / "bin" / "pip", "install", "--quiet", REQUIREMENT], check=True)
    with tempfile.TemporaryDirectory() as directory, requests.Session() as http:
        port, config = free_port(), Path(directory) / "ironic.conf"
        config.write_text(_config(directory, port))
        url = f"http://127.0.0.1:{port}/v1"
        http.trust_env = False
        http.headers["X-OpenStack-Ironic-API-Version"] = "1.87"
        quiet = subprocess.DEVNULL
        subprocess.run(
            [_VENV / "bin" / "ironic-dbsync", "--config-file", config, "create_schema"],
            check=True,
            stdout=quiet,
            stderr=quiet,
        )
        service = psutil.Popen([_VENV / "bin" / "ironic", "--config-file", config], stdout=quiet, stderr=quiet)
        try:
            eventually(lambda: _has_drivers(http, url), "Ironic to start")
            before = cpu_of(service)
            _cycle(http, url, [f"n{number}" for number in range(nodes)])
            return (cpu_of(service) - before) / nodes
        finally:
            for process in (*service.children(recursive=True), service):
                process.kill()
            service.wait()


def _has_drivers(http: requests.Session, url: str) -> bool:
    with suppress(requests.RequestException):
        return bool(http.get(f"{url}/drivers").json().get("drivers"))
    return False


def _cycle(http: requests.Session, url: str, names: list[str]) -> None:
    for name in names:
        http.post(f"{url}/nodes", json={"name": name, "driver": "fake-hardware"}).raise_for_status()
    for verb, state in _CYCLE:
        for name in names:
            # 409 and 503 mean that the node is locked or that every worker is busy.
            while (reply := http.put(f"{url}/nodes/{name}/states/provision", json={"target": verb})).status_code in (
                409,
                503,
            ):
                time.sleep(0.5)
            reply.raise_for_status()
        settled = {"provision_state": state, "reservation": None}
        query = {"fields": ",".join(settled), "limit": 1000}
        while any(node | settled != node for node in http.get(f"{url}/nodes", params=query).json()["nodes"]):
            time.sleep(1)


def _config(directory: str, port: int) -> str:
    fake = dict.fromkeys(("boot", "deploy", "power", "management"), "fake")
    absent = {kind: f"no-{kind}" for kind in ("bios", "inspect", "raid", "vendor")} | {
        "network": "noop",
        "storage": "noop",
    }
    sections = {
        "DEFAULT": {
            "host": "peer",
            "my_ip": "127.0.0.1",
            "auth_strategy": "noauth",
            "rpc_transport": "none",
            "state_path": directory,
            "enabled_hardware_types": "fake-hardware",
            "default_network_interface": "noop",
            **{f"enabled_{kind}_interfaces": name for kind, name in (fake | absent).items()},
        },
        # Both would listen on every interface, with no authentication.
        "api": {"host_ip": "127.0.0.1", "port": port},
        "json_rpc": {"host_ip": "127.0.0.1"},
        "database": {"connection": f"sqlite:///{directory}/ironic.db"},
        "dhcp": {"dhcp_provider": "none"},
        "conductor": {"enable_mdns": False, "cache_clean_up_interval": 0},
        "deploy": {"http_url": f"http://127.0.0.1:{port}/none", "http_root": directory, "iso_master_path": ""},
        "pxe": {"tftp_root": directory, "images_path": directory, "instance_master_path": "", "tftp_master_path": ""},
        "oslo_concurrency": {"lock_path": directory},
    }
    return "".join(
        f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in options.items())
        for section, options in sections.items()
    )
