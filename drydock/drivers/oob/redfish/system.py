"""Identity, power and boot device of one System."""

import re

import sushy
from sushy.exceptions import HTTPError
from sushy.resources.system.system import System

from drydock.drivers.oob.redfish.replies import link, member, text
from drydock.drivers.oob.redfish.service import Document, Service
from drydock.drivers.oob.redfish.sushy_adapter import as_fault
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootMode, PowerState

_POWER_STATES = {
    "On": PowerState.ON,
    "Paused": PowerState.ON,
    "Off": PowerState.OFF,
    "PoweringOn": PowerState.CHANGING,
    "PoweringOff": PowerState.CHANGING,
}
_THERE_OR_ON_THE_WAY = {PowerState.ON: ("On", "PoweringOn"), PowerState.OFF: ("Off", "PoweringOff")}
# In order of preference. PushPowerButton is left out: it toggles, so a repeat would undo it.
_RESET_TYPES = {PowerState.ON: ("On", "ForceOn"), PowerState.OFF: ("ForceOff", "GracefulShutdown")}
_BOOT_MODES = {"bios": "Legacy", "uefi": "UEFI"}
_LINK_TO_BMC = re.compile(r"to_?manager|manager ethernet|host (network )?interface|usb", re.I)


class Host:
    """A Redfish System, as it was when this object was made."""

    def __init__(self, service: Service, path: str, document: Document) -> None:
        self.service = service
        self.path = path
        self.document = document

    def identity(self) -> Identity:
        nics = map(self.service.get_if_present, self.service.members(link(self.document, "EthernetInterfaces")))
        macs = [
            text(nic, key)
            for nic in nics
            if nic and not _leads_to_the_bmc(nic)
            for key in ("MACAddress", "PermanentMACAddress")
        ]
        own = self.own_identity()
        return Identity.of(own.uuid, own.serial, macs)

    def own_identity(self) -> Identity:
        """Return the UUID and serial, which are in the System's own document and so cost no further request."""
        # Dell has its board's number in SerialNumber, and the service tag, which SMBIOS reports, in SKU.
        is_dell = (text(self.document, "Manufacturer") or "").startswith("Dell")
        serial = (is_dell and text(self.document, "SKU")) or text(self.document, "SerialNumber")
        return Identity.of(text(self.document, "UUID"), serial)

    def power_state(self) -> PowerState:
        reported = text(self.document, "PowerState")
        if reported not in _POWER_STATES:
            raise TransientError(f"it reports the power state of {self.path} as {reported!r}")
        return _POWER_STATES[reported]

    def set_power(self, state: PowerState) -> None:
        if text(self.document, "PowerState") in _THERE_OR_ON_THE_WAY[state]:
            return
        action = member(self.document, "Actions", "#ComputerSystem.Reset")
        if not (target := text(action, "target")):
            raise DrydockError(f"{self.path} has no reset action. If it is not the host, set oob.system_id")
        allowed = self._reset_types(action)
        reset_type = next((name for name in _RESET_TYPES[state] if not allowed or name in allowed), None)
        if reset_type is None:
            raise DrydockError(f"{self.path} offers no way to power {state}, only {', '.join(map(str, allowed))}")
        try:
            self.service.connector.post(target, data={"ResetType": reset_type})
        except HTTPError as error:
            if error.status_code not in (400, 409):
                raise
            # Either the machine got there first, or the BMC is still busy with the change before.
            if text(self.service.get(self.path), "PowerState") not in _THERE_OR_ON_THE_WAY[state]:
                raise TransientError(str(as_fault(error))) from error

    def set_boot_source(self, target: sushy.BootSource, lasting: bool, mode: BootMode | None) -> None:
        settings = self.service.get_if_present(link(self.document, "@Redfish.Settings", "SettingsObject"))
        # A System may hold its override fields, and their allowed values, in its Settings resource instead.
        boot = {**(member(self.document, "Boot") or {}), **(member(settings, "Boot") or {})}
        durations = boot.get("BootSourceOverrideEnabled@Redfish.AllowableValues") or ["Continuous"]
        # Lenovo has no lasting override. A deployed node that then boots from the network is sent on to its disk.
        duration = "Continuous" if lasting and "Continuous" in durations else "Once"
        document = {**self.document}
        if settings is None:
            document.pop("@Redfish.Settings", None)  # sushy would fail on a link that leads nowhere.
        system = self.service.connector.resource(System, self.path, document)
        system.set_system_boot_options(target, sushy.BootSourceOverrideEnabled(duration), self._new_mode(boot, mode))

    def _new_mode(self, boot: Document, mode: BootMode | None) -> sushy.BootSourceOverrideMode | None:
        """Name a mode only to change it: some BMCs refuse the field, and others start a BIOS job for it."""
        if mode is None:
            return None
        wanted = _BOOT_MODES[mode]
        allowed = boot.get("BootSourceOverrideMode@Redfish.AllowableValues")
        if allowed and wanted not in allowed:
            raise DrydockError(f"the hardware profile's boot_mode is {mode}, but {self.path} offers only {allowed}")
        current = boot.get("BootSourceOverrideMode")
        return None if current in (None, wanted) else sushy.BootSourceOverrideMode(wanted)

    def _reset_types(self, action: Document) -> list[object]:
        if inline := action.get("ResetType@Redfish.AllowableValues"):
            return list(inline)
        parameters = member(self.service.get_if_present(text(action, "@Redfish.ActionInfo")), "Parameters") or ()
        listed = (member(entry, "AllowableValues") for entry in parameters if text(entry, "Name") == "ResetType")
        return list(next(listed, None) or ())


def _leads_to_the_bmc(nic: Document) -> bool:
    """The USB link between a host and its BMC often has the same MAC on every machine of a model."""
    if member(nic, "Links", "HostInterface"):
        return True
    return any(_LINK_TO_BMC.search(text(nic, key) or "") for key in ("Id", "Name", "Description"))
