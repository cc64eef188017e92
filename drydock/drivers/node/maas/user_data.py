"""The cloud-init document that carries a node's boot actions to a MAAS with no installer hook."""

import base64
import gzip
import re
from importlib import resources
from pathlib import PurePosixPath
from typing import Any

import yaml

from drydock.objects.boot_actions import RenderedAssets, RenderedFile

# A drop-in or a template only serves other units.
_STARTABLE = re.compile(r".*[^@]\.(service|target|timer|socket|path|mount|automount|swap|slice)")


def user_data(assets: RenderedAssets, with_files: bool) -> str | None:
    """Return the document in base64, as MAAS takes it, or None if there is nothing to say."""
    config: dict[str, Any] = {}
    if assets.packages:
        config["packages"] = [[name, version] if version else name for name, version in assets.packages.items()]
    if assets.files or assets.units:
        files = [_reporter(), *assets.files, *assets.units] if with_files else [_reporter()]
        config["write_files"] = list(map(_file, files))
    if with_files and (paths := [unit.path for unit in assets.units if _STARTABLE.fullmatch(unit.path)]):
        # These run after the packages are installed. A unit may wait for cloud-init, so starting one must not block.
        config["runcmd"] = [
            ["systemctl", "daemon-reload"],
            *(["systemctl", "enable", "--", path] for path in paths),
            *(["systemctl", "start", "--no-block", "--", PurePosixPath(path).name] for path in paths),
        ]
    return base64.b64encode(f"#cloud-config\n{yaml.safe_dump(config)}".encode()).decode() if config else None


def _reporter() -> RenderedFile:
    source = resources.files("drydock.agent").joinpath("reporter.py").read_bytes()
    return RenderedFile("/usr/local/bin/drydock-signal", 0o755, b"#!/usr/bin/python3\n" + source)


def _file(file: RenderedFile) -> dict[str, str]:
    content = base64.b64encode(gzip.compress(file.content, mtime=0)).decode()
    return {"path": file.path, "permissions": f"0{file.mode:03o}", "encoding": "gz+b64", "content": content}
