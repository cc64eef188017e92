"""Identity and power of one System."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.changes import Change
from drydock.drivers.oob.redfish.replies import Document, RefusedError, UnexplainedError, link, member, strings, text
from drydock.drivers.oob.redfish.service import OptionalReads, Service
from drydock.drivers.oob.redfish.tasks import UnderWayError
from drydock.objects.errors import BusyError, DrydockError, TransientError, reworded
from drydock.objects.identity import Identity
from drydock.objects.machines import PowerState

_POWER_STATES = {
    "On": PowerState.ON,
    "Paused": PowerState.ON,
    "Off": PowerState.OFF,
    "PoweringOn": PowerState.CHANGING,
    "PoweringOff": PowerState.CHANGING,
}
_SHUTDOWN = "GracefulShutdown"
_THERE_OR_ON_THE_WAY = {PowerState.ON: ("On", "PoweringOn"), PowerState.OFF: ("Off", "PoweringOff")}


class Host:
    """A Redfish System, as it was when this object was made."""

    def __init__(self, service: Service, path: str, document: Document) -> None:
        self.service = service
        self.path = path
        self.document = document

    @property
    def makers(self) -> list[str]:
        """What the System and the service root say of who made the machine and its BMC."""
        root, extensions = self.service.root, member(self.service.root, "Oem")
        names = [text(self.document, "Manufacturer"), text(root, "Vendor")]
        return [*filter(None, names), *(extensions if isinstance(extensions, dict) else ())]

    @property
    def vendor(self) -> quirks.Vendor:
        return quirks.vendor_of(*self.makers)

    def identity(self, reads: OptionalReads | None = None) -> Identity:
        """Return the identifiers that could be read. Raise if there are none, and a failed read may be why."""
        nics: Sequence[Document | None] | None = None
        listing = link(self.document, "EthernetInterfaces")
        if reads is None:
            reads = OptionalReads(self.service)
            nics = reads.attempt(lambda: self.service.whole_members(listing))
            # A failure to expand says nothing of the NICs. After a refused login, though, nothing more is asked.
            reads.faults = [fault for fault in reads.faults if isinstance(fault, LoginError)]
        if nics is None or not all(text(nic, "MACAddress") or text(nic, "PermanentMACAddress") for nic in nics):
            nics = [reads.get(path) for path in reads.members(listing)]
        macs = [
            text(nic, key)
            for nic in nics
            if nic and not _leads_to_the_bmc(nic)
            for key in ("MACAddress", "PermanentMACAddress")
        ]
        own = self.own_identity()
        identity = Identity.of(own.uuid, own.serial, macs)
        if reads.faults and not identity.keys:
            fault = reads.faults[0]
            message = f"{self.path} has no UUID or serial number, and its NICs cannot be read: {fault}"
            raise reworded(fault, message) if isinstance(fault, TransientError) else TransientError(message)
        return identity.model_copy(update={"may_lack_macs": bool(reads.faults)})

    def own_identity(self) -> Identity:
        """Return the UUID and serial, which are in the System's own document and so cost no further request."""
        # By the System's maker alone, so that the serial does not depend on what else could be read.
        vendor = quirks.vendor_of(text(self.document, "Manufacturer"))
        serial = text(self.document, vendor.serial_property) or text(self.document, "SerialNumber")
        return Identity.of(text(self.document, "UUID"), serial)

    def power_state(self) -> PowerState:
        """Raise if the task of a reset has failed, since the caller would otherwise wait in vain."""
        reported = text(self.document, "PowerState")
        if reported not in _POWER_STATES:
            raise TransientError(f"it reports the power state of {self.path} as {reported!r}")
        self._look_at_reset(_POWER_STATES[reported])
        return _POWER_STATES[reported]

    def set_power(self, state: PowerState) -> None:
        if needs_no_reset(self.document, state):
            return
        target, names = self.reset_action(state)
        changes, subject = self.service.changes, (self.path, "power")
        try:
            with changes.making(subject, state) as change:
                send = partial(self._reset, change, target, state)
                if state is PowerState.OFF:
                    # A ramdisk or a hung system ignores GracefulShutdown, so that must never become the habit.
                    self.service.forms.remember((target, state), names[0])
                self.service.forms.first_accepted((target, state), names, send)
        except UnderWayError:
            # The caller waits by reading the power, which is when our own task is looked at again.
            if not (running := changes.unfinished(subject)) or running.goal is not state:
                raise

    def request_shutdown(self) -> None:
        if text(self.document, "PowerState") in _THERE_OR_ON_THE_WAY[PowerState.OFF]:
            return
        target, _ = self.reset_action(PowerState.OFF)
        allowed = self._reset_types(member(self.document, "Actions", "#ComputerSystem.Reset"))
        if allowed and _SHUTDOWN not in allowed:
            raise DrydockError(f"{self.path} offers no {_SHUTDOWN}, only {', '.join(allowed)}")
        # Its task may run for as long as the system takes, and must not hold up the reset that then cuts the power.
        changes, subject = self.service.changes, (self.path, "shutdown")
        try:
            with suppress(UnderWayError), changes.making(subject, _SHUTDOWN) as change:
                self._reset(change, target, PowerState.OFF, _SHUTDOWN)
        finally:
            changes.forget(subject)

    def reset_action(self, state: PowerState) -> tuple[str, list[str]]:
        """Return where to post a reset to `state`, and the types to try. Raise if the System offers none."""
        action = member(self.document, "Actions", "#ComputerSystem.Reset")
        if not (target := text(action, "target")):
            raise DrydockError(f"{self.path} has no reset action. If it is not the host, set oob.system_id")
        allowed = self._reset_types(action)
        names = [name for name in quirks.RESET_TYPES[state] if not allowed or name in allowed]
        if not names:
            raise DrydockError(f"{self.path} offers no way to power {state}, only {', '.join(allowed)}")
        return target, names

    def _look_at_reset(self, power: PowerState) -> None:
        changes, subject = self.service.changes, (self.path, "power")
        if (change := changes.unfinished(subject)) is None:
            return
        reads = OptionalReads(self.service)
        if change.goal is not power:
            reads.attempt(change.follow)
            if change.is_running:
                change.touched = time.monotonic()
                return
            if change.is_refused:
                return  # When the caller asks again, the change goes on with the next type of reset.
        changes.forget(subject)
        if reads.faults:
            raise reads.faults[0]

    def _reset(self, change: Change, target: str, state: PowerState, reset_type: str) -> None:
        try:
            change.write("POST", target, {"ResetType": reset_type})
        except UnderWayError:
            raise
        except (RefusedError, BusyError) as error:
            is_about_form = isinstance(error, RefusedError) and quirks.FORM_MESSAGES.search(str(error))
            if text(OptionalReads(self.service).get(self.path), "PowerState") in _THERE_OR_ON_THE_WAY[state]:
                return  # The machine got there first.
            if isinstance(error, RefusedError) and error.status == 400 and not is_about_form:
                raise UnexplainedError(str(error)) from error  # It may still be busy with the change before.
            raise

    def _reset_types(self, action: Document) -> list[str]:
        if inline := strings(action, "ResetType@Redfish.AllowableValues"):
            return inline
        parameters = member(OptionalReads(self.service).get(text(action, "@Redfish.ActionInfo")), "Parameters") or ()
        return next((strings(one, "AllowableValues") for one in parameters if text(one, "Name") == "ResetType"), [])


def needs_no_reset(system: Document, state: PowerState) -> bool:
    # A system that hangs as it shuts down stays in PoweringOff, so that is no reason to leave its power on.
    return text(system, "PowerState") in set(_THERE_OR_ON_THE_WAY[state]) - {"PoweringOff"}


def _leads_to_the_bmc(nic: Document) -> bool:
    if member(nic, "Links", "HostInterface"):
        return True
    return any(quirks.LINK_TO_BMC.search(text(nic, key) or "") for key in ("Id", "Name", "Description"))
