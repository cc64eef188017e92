"""A machine's firmware inventory, under each vendor's names and with its images that are not running."""

import re
from typing import TYPE_CHECKING

from drydock.sim.components.component import Component
from drydock.sim.messages import ROOT, Document, collection, link, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

UPDATE_SERVICE = f"{ROOT}/UpdateService"
INVENTORY = f"{UPDATE_SERVICE}/FirmwareInventory"

# The Id and Name of the BIOS, the BMC, a NIC and a spare BIOS image (tests/mockups of github.com/NVIDIA/libredfish).
_KEYS = ("bios", "bmc", "nic", "spare")
_USUAL = ("BIOS", "BMC", "NIC1", "Backup_BIOS")
_IDS = {
    "dell": (
        "Installed-159-{}__BIOS.Setup.1-1",
        "Installed-25227-{}__iDRAC.Embedded.1-1",
        "Installed-108089-{}__NIC.Integrated.1-1-1",
        "Previous-159-{}__BIOS.Setup.1-1",
    ),
    "hpe": ("2", "1", "15", "8"),
    "lenovo": ("UEFI", "BMC-Primary", "Slot_15.1", "UEFI-Backup"),
    "ami": ("HostBIOS_0", "HostBMC_0", "PCIeRetimer_0"),
    "openbmc": ("UEFI", "FW_BMC_0", "NIC_0"),
}
_NAMES = {
    "dell": ("BIOS", "Integrated Dell Remote Access Controller", "Broadcom Adv. Dual 25Gb Ethernet", "BIOS"),
    "hpe": ("System ROM", "iLO 5", "Intel Eth Adptr I350T4 OCPv3", "Redundant System ROM"),
}


class Firmware(Component):
    """`versions` has the keys bios, bmc, nic and spare, and can be changed at any time."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        vendor = machine.vendor
        bmc = vendor.manager.firmware if vendor.manager else "1.0"
        self.versions = {"bios": vendor.bios_version or "1.0", "bmc": bmc, "nic": "21.80.16", "spare": "0.9"}

    def members(self, path: str) -> Document:
        vendor = self.machine.vendor
        if path == vendor.system_path and vendor.bios_version:
            return {"BiosVersion": self.versions["bios"]}
        if path == vendor.manager_path:
            return {"FirmwareVersion": self.versions["bmc"]}
        return {"UpdateService": link(UPDATE_SERVICE)} if path == ROOT else {}

    def document(self, path: str) -> Document | None:
        if path == UPDATE_SERVICE:
            return resource(path, FirmwareInventory=link(INVENTORY))
        if not path.startswith(INVENTORY):
            return None
        entries = self._entries()
        return collection(path, entries) if path == INVENTORY else entries.get(path)

    def path_of(self, key: str) -> str:
        return list(self._entries())[_KEYS.index(key)]

    def _entries(self) -> dict[str, Document]:
        vendor, entries = self.machine.vendor.name, {}
        ids = _IDS.get(vendor, _USUAL)
        for key, pattern, name in zip(_KEYS, ids, _NAMES.get(vendor, ids), strict=False):
            # A version is free text, and an Id must be one segment of a path.
            identifier = pattern.format(re.sub(r"[^A-Za-z0-9.]", "-", self.versions[key]))
            path = f"{INVENTORY}/{identifier}"
            entries[path] = resource(path, Name=name, Version=self.versions[key], Updateable=key != "spare")
        return entries
