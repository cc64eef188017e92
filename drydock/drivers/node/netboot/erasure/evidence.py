"""Holds the agent's account of an erasure against the order, and words the certificate."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from drydock.agent.erase.drive import has_raid_model
from drydock.design.layout.devices import each_once, is_one_disk
from drydock.drivers.node.netboot.ownership import describe
from drydock.objects.erasure.levels import Erase
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory, ShortText

_METHODS = {
    Erase.CLEAR: ("overwrite-",),
    Erase.PURGE: ("nvme-sanitize-", "nvme-format-", "ata-sanitize-", "ata-security-erase", "scsi-sanitize-"),
}
_BEHIND_A_VOLUME = (
    "The drives behind this RAID volume cannot be seen. Only what the volume shows of them was overwritten."
)
_BEHIND_A_KEPT_VOLUME = "The drives behind this RAID volume cannot be seen, and the volume was kept."
_BEHIND_AN_ARRAY = "It is a volume of a storage array, whose drives and snapshots cannot be seen."
_BEHIND_A_CONTROLLER = "A drive that this RAID controller does not present, such as a spare, was not seen or erased."
_UNWRITABLE = "It is read-only or shows no capacity, so it was not erased."


class _Erased(BaseModel):
    """The body of `agent.orders.ErasedDisk`."""

    name: ShortText
    other_paths: tuple[ShortText, ...]
    firmware: ShortText | None
    is_raid_volume: bool
    method: ShortText
    tool: ShortText
    seconds: int = Field(ge=0, le=10**9)
    marks: int = Field(ge=1, le=10**9)
    notes: tuple[str, ...]


class _Unwritable(BaseModel):
    """The body of `agent.orders.UnwritableDisk`."""

    name: ShortText
    model: ShortText | None
    serial: ShortText | None


class _Evidence(BaseModel):
    """The body of `agent.orders.Evidence`."""

    disks: tuple[_Erased, ...]
    raid_controllers: tuple[ShortText, ...]
    unwritable: tuple[_Unwritable, ...] = ()


def statement_of(
    result: object, level: Erase, ordered: Sequence[Disk], inventory: Inventory, by_boot_name: Mapping[str, Disk]
) -> dict[str, Any]:
    """Raise unless `result` shows that each `ordered` disk was erased, at that level, and verified."""
    try:
        evidence = _Evidence.model_validate(result)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise DrydockError(
            f"the ramdisk reported success, but its account of the erasure is faulty at {where}"
        ) from None
    _check(evidence, level, ordered, by_boot_name)
    erased = [(by_boot_name[one.name], one) for one in evidence.disks]
    kept = each_once(disk for disk in inventory.disks if not any(is_one_disk(disk, one) for one in ordered))
    hidden = [(disk, _BEHIND_A_VOLUME) for disk, one in erased if one.is_raid_volume or disk.volume]
    hidden += [(disk, _BEHIND_AN_ARRAY) for disk, _ in erased if disk.transport in ("fc", "iscsi")]
    hidden += [(disk, _BEHIND_A_KEPT_VOLUME) for disk in kept if has_raid_model(disk.model) or disk.volume]
    return {
        "erase": level.value,
        "machine": inventory.model_dump(include={"vendor", "product", "serial", "uuid"}),
        "drives": [_identity(disk) | _treatment(one) for disk, one in erased],
        "kept": list(map(_identity, kept)),
        "hidden": [
            *({"behind": describe([disk]), "note": note} for disk, note in hidden),
            *({"behind": f"controller {one}", "note": _BEHIND_A_CONTROLLER} for one in evidence.raid_controllers),
            *(
                {"behind": f"the device {one.name}", "drive": one.model_dump(exclude={"name"}), "note": _UNWRITABLE}
                for one in evidence.unwritable
            ),
        ],
    }


def _check(evidence: _Evidence, level: Erase, ordered: Sequence[Disk], by_boot_name: Mapping[str, Disk]) -> None:
    named = [name for one in evidence.disks for name in (one.name, *one.other_paths)]
    if sorted(named) != sorted(name for name, disk in by_boot_name.items() if disk in ordered):
        listed = ", ".join(named) or "none"
        raise DrydockError(f"the ramdisk accounts for the disks {listed:.500}, and was to erase {describe(ordered)}")
    for one in evidence.disks:
        if not one.method.startswith(_METHODS[level]):
            raise DrydockError(f"the ramdisk erased {one.name} by {one.method}, which is no method to {level}")


def _identity(disk: Disk) -> dict[str, Any]:
    media = "magnetic" if disk.rotational else "solid-state"
    return disk.model_dump(include={"name", "model", "serial", "wwn", "size", "transport"}) | {"media": media}


def _treatment(erased: _Erased) -> dict[str, Any]:
    verification = {"method": "marks planted beforehand and read back", "marks": erased.marks, "result": "passed"}
    told = erased.model_dump(mode="json", include={"firmware", "method", "tool", "seconds", "notes"})
    return told | {"verification": verification}
