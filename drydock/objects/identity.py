"""What tells one machine from another."""

from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from pydantic import BaseModel, ConfigDict

from drydock.objects.fields import normalise_mac

# Values that firmware reports when the vendor left the field unset. They are the same on every such machine.
_PLACEHOLDER_UUIDS = {UUID(int=0), UUID(int=2**128 - 1), UUID("03000200-0400-0500-0006-000700080009")}
_PLACEHOLDER_SERIALS = {
    *("none", "n/a", "na", "unknown", "not specified", "not available", "not applicable", "default string"),
    *("system serial number", "to be filled by o.e.m.", "0123456789", "1234567890", "123456789"),
}
_PLACEHOLDER_MACS = {"00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"}


class Identity(BaseModel):
    model_config = ConfigDict(frozen=True)

    uuid: str | None = None
    serial: str | None = None
    macs: tuple[str, ...] = ()

    @classmethod
    def of(cls, uuid: str | None = None, serial: str | None = None, macs: Iterable[str | None] = ()) -> "Identity":
        """Normalise what a machine or BMC reported, and drop what is malformed or a placeholder."""
        usable = set()
        for mac in macs:
            with suppress(ValueError):
                usable.add(normalise_mac(mac or ""))
        serial = "".join(filter(str.isprintable, serial or "")).strip()[:128]
        is_real_serial = serial.strip("0. ") and serial.lower() not in _PLACEHOLDER_SERIALS
        return cls(
            uuid=_real_uuid(uuid),
            serial=serial if is_real_serial else None,
            macs=tuple(sorted(usable - _PLACEHOLDER_MACS)),
        )

    @property
    def keys(self) -> frozenset[str]:
        """Each identifier as text. Two machines never share one."""
        keys = {f"MAC {mac}" for mac in self.macs}
        if self.uuid:
            keys.add(f"UUID {_in_either_byte_order(self.uuid)}")
        if self.serial:
            keys.add(f"serial {self.serial}")
        return frozenset(keys)

    def is_same_machine(self, seen: "Identity") -> bool | None:
        """Return None if the two have no kind of identifier in common."""
        verdicts = []
        if self.uuid and seen.uuid:
            verdicts.append(not self.uuid_differs_from(seen))
        if self.serial and seen.serial:
            verdicts.append(self.serial == seen.serial)
        if verdicts:
            # Network cards get replaced, so MACs decide only when nothing better is known.
            return all(verdicts)
        return not set(self.macs).isdisjoint(seen.macs) if self.macs and seen.macs else None

    def uuid_differs_from(self, other: "Identity") -> bool:
        if self.uuid is None or other.uuid is None:
            return False
        return _in_either_byte_order(self.uuid) != _in_either_byte_order(other.uuid)

    def __str__(self) -> str:
        parts = [f"UUID {self.uuid}"] if self.uuid else []
        parts += [f"serial {self.serial}"] if self.serial else []
        parts += [f"MACs {' '.join(self.macs)}"] if self.macs else []
        return ", ".join(parts) or "no UUID, serial or MAC"


def _real_uuid(text: str | None) -> str | None:
    try:
        parsed = UUID((text or "").strip())
    except ValueError:
        return None
    return None if {parsed, UUID(bytes_le=parsed.bytes)} & _PLACEHOLDER_UUIDS else str(parsed)


def _in_either_byte_order(text: str) -> UUID:
    """SMBIOS changed the byte order of the first three fields in version 2.6, and firmware has not all followed."""
    parsed = UUID(text)
    return min(parsed, UUID(bytes_le=parsed.bytes))
