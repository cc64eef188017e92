"""Compares a machine's firmware with its design, for a plan, for drift and for a task. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import combinations
from urllib.parse import urlsplit

from drydock.actions.drift.comparisons import Report, Unchecked, drift
from drydock.actions.hardware.configurer import Difference
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.firmware_design import FirmwareImage, Role, components_meant, role_of
from drydock.objects.hardware.reading import Firmware, HardwareReading, Part
from drydock.objects.hardware.updates import UpdateService
from drydock.objects.plans import FieldChange
from drydock.objects.site import Node
from drydock.objects.wording import listed

TURNED_OFF = "firmware updates are off, since they have never met a real BMC. [hardware] allow_firmware turns them on"


@dataclass(frozen=True, slots=True)
class Update:
    """An entry of the design that the machine does not meet."""

    key: str
    image: FirmwareImage
    components: tuple[Firmware, ...]
    """Those with another version. It is empty if the machine lists none by that name."""

    @property
    def role(self) -> Role:
        if self.components:
            return role_of(self.components[0])
        return next((role for role in Role if role == self.key.casefold()), Role.OTHER)

    @property
    def reboots(self) -> int:
        return int(self.role is not Role.BMC)

    @property
    def field(self) -> FieldChange:
        before = ", ".join(dict.fromkeys(one.version for one in self.components)) or "unknown"
        return FieldChange(field=f"firmware.{self.key}", before=before, after=self.image.version)


def updates_for(node: Node, running: Sequence[Firmware]) -> list[Update]:
    """Return them in a safe order: the BMC flashes the others, and a new BIOS may need a new BMC."""
    updates = []
    for key, image in node.hardware.firmware.items():
        meant = components_meant(key, running)
        if (others := tuple(one for one in meant if one.version != image.version)) or not meant:
            updates.append(Update(key, image, others))
    return sorted(updates, key=lambda one: (list(Role).index(one.role), one.key))


def faults_of(node: Node, model: str | None, running: Sequence[Firmware]) -> list[str]:
    """Say why the design's files must not go to this machine."""
    profile, design = f"HardwareProfile {node.hardware_profile}", node.hardware.firmware
    if (model or "").casefold().split() != (node.hardware.model or "").casefold().split():
        found = f"the machine's model is {model!r}" if model else "the BMC names no model"
        return [f"{found}, and the firmware of {profile} is for {node.hardware.model!r}"]
    meant = {key: components_meant(key, running) for key in design}
    names = list(dict.fromkeys(one.component for one in running))
    faults = []
    for key, entries in meant.items():
        if not entries:
            close = get_close_matches(key, names, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(names) or 'none'}"
            faults.append(f"firmware.{key} of {profile} is no component of the machine. {hint}")
        elif len({role_of(one) for one in entries}) > 1:
            faults.append(f"firmware.{key} stands for components of several kinds, which no one file can update")
    for one, other in combinations(meant, 2):
        if shared := [entry.component for entry in meant[one] if entry in meant[other]]:
            faults.append(f"firmware.{one} and firmware.{other} both stand for {listed(shared)}")
    return faults


def is_pushed(update: Update, service: UpdateService) -> bool:
    """Choose between push and pull. Raise if the BMC takes the file in no way that the design allows."""
    image, scheme = update.image, urlsplit(update.image.url).scheme
    if service.takes_push and image.transfer != "pull":
        return True
    if scheme in service.pull_schemes and image.transfer != "push":
        return False
    ways = ["uploads"] if service.takes_push else []
    ways += [f"{one}:// URLs" for one in service.pull_schemes if one in ("http", "https")]
    advice = f"only {listed(ways)}. Change its url or transfer" if ways else "no firmware updates"
    raise DrydockError(f"firmware.{update.key} cannot be sent: the BMC takes {advice}")


def planned(node: Node, reading: HardwareReading, is_allowed: bool) -> Difference | None:
    if not (updates := updates_for(node, reading.firmware or ())):
        return None
    faults = [] if is_allowed else [TURNED_OFF]
    if reading.firmware is not None:
        faults += faults_of(node, reading.model or reading.vendor, reading.firmware)
    elif Part.FIRMWARE in reading.read_at:
        faults.append("its BMC lists no firmware")
    verb = "will" if Part.FIRMWARE in reading.read_at else "may"
    notes = [f"applying {verb} fail: {fault}" for fault in faults]
    notes += ["its BMC will restart"] if any(one.role is Role.BMC for one in updates) else []
    fields = tuple(one.field for one in updates)
    return Difference(fields, sum(one.reboots for one in updates), goes_first=True, notes=tuple(notes))


def of_firmware(node: Node, reading: HardwareReading, now: float) -> Report:
    for update in () if Part.FIRMWARE in reading.faults else updates_for(node, reading.firmware or ()):
        if not update.components:
            yield Unchecked("firmware", f"the machine reports nothing that firmware.{update.key} can be compared with")
        for one in update.components:
            subject = update.key if len(update.components) == 1 else f"{update.key} ({one.component})"
            yield drift("firmware", subject, update.image.version, one.version, now)
