"""The hardware's part in a plan, and in the task that applies one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from drydock.actions.declaration import Backend
from drydock.actions.hardware.catalogue import configurers
from drydock.actions.hardware.configurer import Configurer, Difference
from drydock.actions.hardware.progress import MAY_REBOOT, PLANNED_DRIVES
from drydock.actions.hardware.stages import BEFORE_INSTALL, CONFIGURE, with_hardware
from drydock.design.report.masking import masked
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.plans import Change, ChangeKind, FieldChange
from drydock.objects.site import Node

_UNITS = ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


class HardwarePlanner:
    """Compares nodes' designs with the last readings of their hardware."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._configurers = configurers(backend)

    def readings(self, nodes: Collection[Node]) -> Mapping[str, HardwareReading]:
        """Return a reading, which may be empty, for each node whose design has anything to configure."""
        names = [node.name for node in nodes if self._designed(node)]
        return dict.fromkeys(names, HardwareReading()) | self._backend.store.hardware.of(names)

    def differing(self, nodes: Collection[Node]) -> set[str]:
        readings = self.readings(nodes)
        return {
            node.name
            for node in nodes
            if any(one.planned(node, readings[node.name], False) for one in self._designed(node))
        }

    def added_to(
        self, change: Change, node: Node, reading: HardwareReading, now: float, secrets: frozenset[str]
    ) -> Change:
        """Return `change` with what the node's hardware needs. One that did not wipe becomes a `configure`."""
        found = {
            one: difference for one in self._designed(node) if (difference := one.planned(node, reading, change.wipes))
        }
        if not found:
            return change
        times = [reading.read_at[part] for one in found for part in one.parts if part in reading.read_at]
        read_at, differences = min(times, default=None), list(found.values())
        reboots, drives = _reboots(differences, change.wipes), tuple(one for each in differences for one in each.drives)
        notes = [*(note for one in differences for note in one.notes), _cost(reboots, change.wipes), _age(read_at, now)]
        fields = (
            FieldChange(field=one.field, before=masked(one.before, secrets), after=masked(one.after, secrets))
            for each in differences
            for one in each.fields
        )
        changes = {
            "kind": change.kind if change.wipes else ChangeKind.CONFIGURE,
            "notes": (*change.notes, *(masked(note, secrets) for note in notes)),
            "fields": (*change.fields, *fields),
            "disks": (*change.disks, *drives),
        }
        return change.model_copy(update=changes | {"reboots": reboots, "drives": drives, "read_at": read_at})

    def around(self, stages: tuple[str, ...], change: Change, node: Node) -> tuple[str, ...]:
        """Return an install's stages with those that configure the node, whether or not the plan saw a difference."""
        if not (designed := self._designed(node)):
            return stages
        sharing = tuple(map(with_hardware, stages))
        can_share = all(stage in self._backend.registry.of_subtasks for stage in sharing)
        changes_disks = change.drives or (
            change.kind is ChangeKind.INSTALL and any(one.changes_disks for one in designed)
        )
        first = (BEFORE_INSTALL,) if changes_disks or not can_share else ()
        # The last stage sees to what the installer could not boot with, and to settings that took a second pass.
        return (*first, *(sharing if can_share else stages), CONFIGURE)

    def _designed(self, node: Node) -> list[Configurer]:
        return [one for one in self._configurers if one.is_designed(node)]


def limits_of(change: Change) -> dict[str, Any]:
    """Return the progress that holds a subtask to the wipes and reboots that its plan showed."""
    return PLANNED_DRIVES.to(change.drives) | MAY_REBOOT.to(change.wipes or change.reboots > 0)


def _reboots(differences: Sequence[Difference], installs: bool) -> int:
    """Count those beyond an install's own. All kinds share theirs, except one that goes first."""
    together = [one for one in differences if not one.goes_first]
    shared = max((one.reboots - (installs and one.shares_install) for one in together), default=0)
    return sum(one.reboots for one in differences if one.goes_first) + max(shared, 0)


def _cost(reboots: int, installs: bool) -> str:
    count = f"{reboots or 'no'} reboot{'s' if reboots > 1 else ''}"
    return f"its hardware costs {count} beyond the install's" if installs else f"it costs {count}"


def _age(read_at: float | None, now: float) -> str:
    if read_at is None:
        return "its hardware has not been read, so it may need less: `drydock drift` reads it"
    seconds = max(now - read_at, 1)
    count, unit = next((int(seconds // length), unit) for length, unit in _UNITS if seconds >= length)
    return f"its hardware was read {count} {unit}{'s' if count > 1 else ''} before this plan"
