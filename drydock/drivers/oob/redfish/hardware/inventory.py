"""The versions of the firmware that a machine runs."""

import re

from drydock.drivers.oob.redfish.hardware.resources import Resources, id_of, last_segment, words
from drydock.drivers.oob.redfish.replies import Document, link, text
from drydock.objects.hardware.reading import Firmware

# An inventory also lists images that are not running. These are Dell's, Supermicro's and Lenovo's names for them
# (tests/mockups of github.com/NVIDIA/libredfish). Dell's Current- repeats an Installed- entry as its rollback copy.
_IDLE_ID = re.compile(r"^(Previous|Available|Current)-|^(Backup|Golden|Staging)_|-(Backup|Pending)$")
_IDLE_NAME = re.compile(r"^Redundant System ROM$")  # HPE's Ids are bare numbers.
_IDLE_STATES = ("StandbySpare", "StandbyOffline", "Disabled")
_NO_VERSION = re.compile(r"not present|n/?a|unknown|[\W_]*", re.I)


def read_firmware(resources: Resources) -> tuple[Firmware, ...] | None:
    inventory = link(resources.get(link(resources.root, "UpdateService")), "FirmwareInventory")
    entries = resources.members(inventory, lambda path: not _IDLE_ID.search(last_segment(path)))
    if running := tuple(filter(None, map(_running, entries))):
        return running
    # A BMC with no inventory still names these two.
    versions = {"BIOS": words(resources.system, "BiosVersion"), "BMC": words(resources.manager, "FirmwareVersion")}
    return tuple(Firmware(id=name, name=name, version=version) for name, version in versions.items() if version) or None


def _running(entry: Document) -> Firmware | None:
    identifier, version = id_of(entry), words(entry, "Version") or ""
    name = words(entry, "Name") or identifier
    is_idle = _IDLE_ID.search(identifier) or _IDLE_NAME.search(name) or text(entry, "Status", "State") in _IDLE_STATES
    return None if is_idle or _NO_VERSION.fullmatch(version) else Firmware(id=identifier, name=name, version=version)
