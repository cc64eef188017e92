"""Finds filesystems on other disks that a newly written image could take for its own.

Every copy of an image has the same labels and UUIDs, and those are what it boots and mounts by.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from drydock.agent.disks import partitions_of
from drydock.agent.hardware import list_disks
from drydock.agent.shell import Shell

_CONFIG_DRIVE_LABELS = ("cidata", "config-2")
_TAGS = {"uuid": "UUID", "partuuid": "PART_ENTRY_UUID", "label": "LABEL"}
_MARKS = {"uuid": "UUID", "partuuid": "partition UUID", "label": "label"}

_Device = Mapping[str, Any]


def list_filesystems(shell: Shell) -> list[_Device]:
    """Each disk has its partitions as `children`. They are read afresh, since udev may remember what was erased."""

    def probed(name: str) -> dict[str, str | None]:
        found = shell.run("blkid", "--probe", "--output=export", f"/dev/{name}", check=False)
        tags = dict(line.partition("=")[::2] for line in found.splitlines())
        return {"name": name, **{key: tags.get(tag) for key, tag in _TAGS.items()}}

    names = [disk["name"] for disk in list_disks(shell)]
    return [
        {**probed(name), "children": [probed(Path(part).name) for _, part in sorted(partitions_of(name).items())]}
        for name in names
    ]


def warnings_about(devices: Sequence[_Device], own_paths: Sequence[str]) -> Iterator[str]:
    """`own_paths` are the names of the disk that took the image, with the one that was written first."""
    ours = [part for disk in devices if disk["name"] == own_paths[0] for part in _with_children(disk)]
    if len(drives := _config_drives(ours)) > 1:
        names = " and ".join(drive["name"] for drive in drives)
        yield f"the image has a config drive of its own, so the system may read either of {names}"
    for disk in (disk for disk in devices if disk["name"] not in own_paths):
        parts = list(_with_children(disk))
        if drives := _config_drives(parts):
            yield (
                f"{drives[0]['name']} is another config drive, with the label {drives[0]['label']}. "
                f"The system may read that in place of its own: erase or remove {disk['name']}"
            )
        if shared := [mark for part in parts if part not in drives and (mark := _shared_mark(part, ours))]:
            yield (
                f"{disk['name']} holds a twin of the image: {', and '.join(shared)}. "
                f"The system may boot or mount that in place of its own: erase {disk['name']}"
            )


def _config_drives(parts: Sequence[_Device]) -> list[_Device]:
    return [part for part in parts if (part["label"] or "").lower() in _CONFIG_DRIVE_LABELS]


def _with_children(device: _Device) -> Iterator[_Device]:
    yield device
    for child in device.get("children", ()):
        yield from _with_children(child)


def _shared_mark(part: _Device, ours: Sequence[_Device]) -> str | None:
    for key, words in _MARKS.items():
        for own in ours:
            if part[key] and part[key] == own[key]:
                return f"{part['name']} has the {words} of {own['name']}, {part[key]!r}"
    return None
