"""What the last reading says that a node's BIOS settings and Secure Boot need."""

from drydock.actions.hardware.bios.resolution import resolve
from drydock.actions.hardware.bios.values import is_same
from drydock.actions.hardware.configurer import Difference
from drydock.objects.hardware.bios_design import shown
from drydock.objects.hardware.reading import HardwareReading, Part, SecureBoot
from drydock.objects.plans import FieldChange
from drydock.objects.site import Node
from drydock.objects.wording import listed

UNKNOWN = "unknown"
UNSIGNED = (
    "with Secure Boot on, the machine starts only a system whose boot loader is signed. "
    "Nodes that an earlier release installed have none"
)


def planned(node: Node, reading: HardwareReading, installs: bool) -> Difference | None:
    fields, notes = _settings(node, reading)
    wanted, state = node.hardware.secure_boot, reading.secure_boot
    is_before_install = bool(fields)
    is_switched = wanted is not None and not is_in_force(state, wanted)
    if wanted is not None and is_switched:
        fields.append(secure_boot_change(state, wanted))
        notes += [UNSIGNED] if wanted and not installs else []
        if state is None and Part.SECURE_BOOT in reading.read_at:
            notes.append("applying will fail: its BMC does not offer Secure Boot")
    if installs and wanted and is_switched:
        notes.append("Secure Boot is turned on after the install")
        return Difference(tuple(fields), 1 + is_before_install, shares_install=is_before_install, notes=tuple(notes))
    return Difference(tuple(fields), shares_install=True, notes=tuple(notes)) if fields else None


def is_in_force(state: SecureBoot | None, wanted: bool) -> bool:
    """Some BMCs do not say what the last boot had."""
    return state is not None and state.enabled is wanted and state.active in (wanted, None)


def secure_boot_change(state: SecureBoot | None, wanted: bool) -> FieldChange:
    words = {True: "on", False: "off"}
    return FieldChange(field="secure_boot", before=words[not wanted] if state else UNKNOWN, after=words[wanted])


def _settings(node: Node, reading: HardwareReading) -> tuple[list[FieldChange], list[str]]:
    design, bios = node.hardware.bios, reading.bios
    if not design:
        return [], []
    if bios is None:
        fields = [FieldChange(field=f"bios.{key}", before=UNKNOWN, after=shown(text)) for key, text in design.items()]
        return fields, ["applying will fail: its BMC offers no BIOS settings"] if Part.BIOS in reading.read_at else []
    result = resolve(design, bios.attributes, None)
    wanted = {name: reading.spellings.get(f"{name}={value}", value) for name, value in result.wanted.items()}
    fields = [
        FieldChange(field=f"bios.{name}", before=shown(bios.attributes[name]), after=shown(value))
        for name, value in wanted.items()
        if not is_same(value, bios.attributes[name])
    ]
    notes = [f"applying may fail: {fault}" for fault in result.faults]
    if result.faults:
        unresolved = (key for key in design if resolve({key: design[key]}, bios.attributes, None).faults)
        fields += [FieldChange(field=f"bios.{key}", before=UNKNOWN, after=shown(design[key])) for key in unresolved]
        fields = fields or [FieldChange(field="bios", before=UNKNOWN, after="as designed")]
    if fields and (others := [name for name, value in bios.pending.items() if not is_same(value, wanted.get(name))]):
        notes.append(f"a change to {listed(others)} was pending. If that is somebody else's, applying will stop")
    return fields, notes
