"""The cloud-init document that carries a node's user data, and its boot actions to a MAAS with no installer hook."""

import base64
from importlib import resources
from pathlib import PurePosixPath
from typing import Any

from drydock.agent.first_boot import is_startable
from drydock.drivers.node.cloud_init import cloud_config, file_entry, merged, report_hook
from drydock.objects.boot_actions import RenderedAssets, RenderedFile


def user_data(assets: RenderedAssets, with_files: bool) -> str | None:
    """Return the document in base64, as MAAS takes it, or None if there is nothing to say."""
    config = _settings(assets, with_files)
    return base64.b64encode(cloud_config(config).encode()).decode() if config else None


def with_own_user_data(assets: RenderedAssets, with_files: bool, own: str | None, signal_url: str, key: str) -> str:
    """MAAS says Deployed before cloud-init has ended, so the node signals how that went."""
    hook = report_hook(signal_url, {"X-Bootaction-Key": key}, own, is_agent=False)
    return base64.b64encode(merged(own, _settings(assets, with_files), hook).encode()).decode()


def _settings(assets: RenderedAssets, with_files: bool) -> dict[str, Any]:
    config: dict[str, Any] = {}
    if assets.packages:
        config["packages"] = [[name, version] if version else name for name, version in assets.packages.items()]
    if assets.files or assets.units:
        files = [_reporter(), *assets.files, *assets.units] if with_files else [_reporter()]
        config["write_files"] = [file_entry(file.path, file.mode, file.content) for file in files]
    if with_files and (paths := [unit.path for unit in assets.units if is_startable(unit.path)]):
        # These run after the packages are installed. A unit may wait for cloud-init, so starting one must not block.
        config["runcmd"] = [
            ["systemctl", "daemon-reload"],
            *(["systemctl", "enable", "--", path] for path in paths),
            *(["systemctl", "start", "--no-block", "--", PurePosixPath(path).name] for path in paths),
        ]
    return config


def _reporter() -> RenderedFile:
    source = resources.files("drydock.agent").joinpath("reporter.py").read_bytes()
    return RenderedFile("/usr/local/bin/drydock-signal", 0o755, b"#!/usr/bin/python3\n" + source)
