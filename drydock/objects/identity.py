"""What tells one machine from another.

Any UUID, serial number or MAC can be missing, a placeholder, or the same on a whole batch of machines. So a value
that differs is strong evidence, one that agrees is weaker, and one that is known to be shared proves nothing by
agreeing.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import combinations
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from drydock.objects.fields import normalise_mac

# Values that firmware reports when the vendor left the field unset. They are the same on every such machine.
_PLACEHOLDER_UUIDS = ("0" * 32, "f" * 32, "03000200-0400-0500-0006-000700080009")
_PLACEHOLDER_SERIAL = re.compile(
    r"[0. _-]*|x{4,}|f{4,}|0?1234567890?|none|null|empty|invalid|unknown|n/?a|not (specified|available|applicable|set)"
    r"|default string|to be filled by o\.e\.m\.|((system|chassis|base board|product) )?serial number",
    re.IGNORECASE,
)
# The last two belong to the USB link to a Supermicro BMC, and are the same on every board.
_PLACEHOLDER_MACS = {"00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff", "b0:3a:f2:b6:05:9f", "be:3a:f2:b6:05:9f"}


class Kind(StrEnum):
    """A kind of identifier. Its value begins each of `Identity.keys`."""

    UUID = "UUID"
    SERIAL = "serial"
    MAC = "MAC"


_BOARD = frozenset({Kind.UUID, Kind.SERIAL})


@dataclass(frozen=True, slots=True)
class Comparison:
    """The evidence on whether two identities are those of one machine. A kind that either lacks is in neither set."""

    agree: frozenset[Kind]
    """The kinds with a value in common that is not known to be shared."""
    differ: frozenset[Kind]

    @property
    def verdict(self) -> bool | None:
        """Whether it is the same machine, or None if there is no evidence."""
        if self.differ:
            # Network cards get replaced. It takes both other values to outweigh them, since either may be shared.
            return self.agree == _BOARD
        return True if self.agree else None

    @property
    def is_likely(self) -> bool:
        """For two different sources, of which one may give the chassis's serial and one the board's, for instance."""
        return Kind.MAC in self.agree or len(self.agree) >= max(len(self.differ), 1)


class Identity(BaseModel):
    """The identifiers of one machine, as one source reports them."""

    model_config = ConfigDict(frozen=True)

    uuid: str | None = None
    serial: str | None = None
    macs: tuple[str, ...] = ()
    is_ipmi_guid: bool = False
    """Whether `uuid` is an IPMI system GUID, which need not be the UUID that the machine itself reports."""
    may_lack_macs: bool = Field(default=False, exclude=True)
    """Whether a read of some NIC failed, so that a MAC which is missing from this report proves nothing."""

    @classmethod
    def of(
        cls,
        uuid: str | None = None,
        serial: str | None = None,
        macs: Iterable[str | None] = (),
        *,
        is_ipmi_guid: bool = False,
    ) -> "Identity":
        """Normalise what a machine or BMC reported, and drop what is malformed or a placeholder."""
        usable = set()
        for mac in macs:
            with suppress(ValueError):
                usable.add(normalise_mac(mac or ""))
        serial = "".join(filter(str.isprintable, serial or "")).strip()[:128]
        uuid = _real_uuid(uuid)
        return Identity(
            uuid=uuid,
            serial=None if _PLACEHOLDER_SERIAL.fullmatch(serial) else serial,
            macs=tuple(sorted(usable - _PLACEHOLDER_MACS)),
            is_ipmi_guid=is_ipmi_guid and uuid is not None,
        )

    @property
    def keys(self) -> frozenset[str]:
        """Each identifier as text, by which machines are looked up. Several machines may have the same one."""
        return frozenset(key for kind in Kind for key in self.keys_of(kind))

    def keys_of(self, kind: Kind) -> frozenset[str]:
        if kind is Kind.MAC:
            return frozenset(f"{kind} {mac}" for mac in self.macs)
        value = self.serial if kind is Kind.SERIAL else self.uuid and _in_any_byte_order(self.uuid)
        return frozenset([f"{kind} {value}"] if value else [])

    def compare(self, other: "Identity", shared: Collection[str] = ()) -> Comparison:
        """`shared` holds the `keys` that several machines are known to have."""
        agree, differ = set[Kind](), set[Kind]()
        for kind in _BOARD:
            mine, theirs = self.keys_of(kind), other.keys_of(kind)
            if mine and theirs and mine != theirs:
                differ.add(kind)
            elif (mine & theirs).difference(shared):
                agree.add(kind)
        mine, theirs = (one.keys_of(Kind.MAC).difference(shared) for one in (self, other))
        if mine and theirs:
            common = mine & theirs
            # A BMC's USB link has a made-up address, often the same on every host, beside the host's real ones.
            is_only_a_link = bool(mine - theirs and theirs - mine) and all(map(_is_made_up, common))
            (agree if common and (agree == _BOARD or not is_only_a_link) else differ).add(Kind.MAC)
        return Comparison(frozenset(agree), frozenset(differ))

    def is_same_machine(self, seen: "Identity") -> bool | None:
        """Judge a later report from the same source. Return None if it gives no evidence either way."""
        return self.compare(seen).verdict

    def uuid_differs_from(self, other: "Identity") -> bool:
        return Kind.UUID in self.compare(other).differ

    def has_serial(self, serial: str) -> bool:
        """People copy serial numbers from labels and sheets, so case does not count."""
        return self.serial is not None and self.serial.casefold() == serial.strip().casefold()

    def updated(self, seen: "Identity") -> "Identity":
        """Add what a later report of the same machine shows. A value that it lacks may only have been unreadable."""
        has_new_cards = seen.macs and not seen.may_lack_macs and set(seen.macs).isdisjoint(self.macs)
        merged = Identity.of(
            self.uuid or seen.uuid,
            self.serial or seen.serial,
            seen.macs if has_new_cards else (*self.macs, *seen.macs),
            is_ipmi_guid=seen.is_ipmi_guid if seen.uuid else self.is_ipmi_guid,
        )
        return merged.model_copy(update={"may_lack_macs": True}) if self.may_lack_macs or seen.may_lack_macs else merged

    def describe(self, keys: Collection[str]) -> str:
        """Name those of its identifiers that are among `keys`. A UUID's key may have another byte order."""
        uuid, serial = (not self.keys_of(kind).isdisjoint(keys) for kind in (Kind.UUID, Kind.SERIAL))
        macs = tuple(mac for mac in self.macs if f"{Kind.MAC} {mac}" in keys)
        return str(Identity(uuid=self.uuid if uuid else None, serial=self.serial if serial else None, macs=macs))

    def __str__(self) -> str:
        parts = [f"UUID {self.uuid}"] if self.uuid else []
        parts += [f"serial {self.serial}"] if self.serial else []
        parts += [f"MACs {' '.join(self.macs)}"] if self.macs else []
        return ", ".join(parts) or "no UUID, serial or MAC"


class Expectation(Identity):
    """The identity that a node is bound to, with all else that bears on judging a new report from its BMC."""

    shared: frozenset[str] = frozenset()
    boot_mac: str | None = None
    designed_serial: str | None = None

    def is_same_machine(self, seen: Identity) -> bool | None:
        if self.designed_serial and seen.serial and not seen.has_serial(self.designed_serial):
            return False
        evidence = self.compare(seen, self.shared)
        if evidence.differ == {Kind.MAC} and evidence.agree and self.boot_mac in seen.macs:
            return True  # The design vouches for the new cards.
        if evidence.verdict is None and self.keys <= self.shared and self.keys & seen.keys:
            return True  # The machine has nothing better to show.
        if evidence.differ == {Kind.MAC} and seen.may_lack_macs:
            return evidence.verdict or None
        return evidence.verdict


def are_distinct(one: Identity, other: Identity, shared: Collection[str] = ()) -> bool:
    """Whether the reports of two BMCs show two machines. Whatever they have in common is then shared."""
    differ = one.compare(other, shared).differ
    if one.may_lack_macs or other.may_lack_macs:
        differ -= {Kind.MAC}
    # One BMC may give IPMI a GUID, and Redfish an unrelated UUID. Only Redfish and its like list MACs.
    is_across_protocols = (one.is_ipmi_guid and other.macs) or (other.is_ipmi_guid and one.macs)
    return bool(differ - {Kind.UUID} if is_across_protocols else differ)


@dataclass(frozen=True, slots=True)
class Overlap:
    """Some nodes whose BMCs report the same values."""

    nodes: tuple[str, ...]
    values: str
    """For people, as in "UUID 7d1b..., serial S1"."""


@dataclass(frozen=True, slots=True)
class Survey:
    """How the identities of some nodes bear on each other."""

    clashes: tuple[Overlap, ...]
    """Pairs that nothing tells apart: two addresses of one machine, or two machines that report the same."""
    shared: tuple[Overlap, ...]
    """One for each value that distinct machines have in common. It is harmless, but identifies none of them."""
    anonymous: tuple[str, ...]
    """The nodes with no identifier of their own, for which a swap of BMCs cannot be noticed."""


def survey(identities: Mapping[str, Identity]) -> Survey:
    """Find the clashes and shared values among what the BMC of each node reports, by the node's name."""
    holders = defaultdict(list)
    for name, identity in identities.items():
        for key in sorted(identity.keys):
            holders[key].append(name)
    repeated = {key: names for key, names in holders.items() if len(names) > 1}
    shared = {
        key
        for key, names in repeated.items()
        if any(are_distinct(identities[one], identities[other]) for one, other in combinations(names, 2))
    }
    suspects = dict.fromkeys(pair for names in repeated.values() for pair in combinations(names, 2))
    return Survey(
        clashes=tuple(
            Overlap((one, other), identities[one].describe(identities[other].keys))
            for one, other in suspects
            if not are_distinct(identities[one], identities[other], shared)
        ),
        shared=tuple(
            Overlap(tuple(names), identities[names[0]].describe([key]))
            for key, names in repeated.items()
            if key in shared
        ),
        anonymous=tuple(name for name, identity in identities.items() if identity.keys <= shared),
    )


def _is_made_up(mac_key: str) -> bool:
    """Whether the address is locally administered, and so not one that a maker of cards was assigned."""
    return bool(int(mac_key.split()[1][:2], 16) & 0x02)


def _real_uuid(text: str | None) -> str | None:
    try:
        parsed = str(UUID((text or "").strip()))
    except ValueError:
        return None
    return None if _in_any_byte_order(parsed) in map(_in_any_byte_order, _PLACEHOLDER_UUIDS) else parsed


@lru_cache(maxsize=2**14)
def _in_any_byte_order(text: str) -> str:
    """Return one form for all the ways in which a UUID can be written and then misread.

    SMBIOS 2.6 reverses each of the first three fields, earlier firmware reverses none, and the IPMI specification
    reverses all sixteen bytes. Nothing says which a BMC follows: github.com/ipmitool/ipmitool/issues/25.
    """
    forms, form = [], UUID(text)
    # The two reversals, taken in turn, lead through all eight forms and back to the first.
    for _ in range(4):
        swapped = UUID(bytes_le=form.bytes)
        form = UUID(bytes=swapped.bytes[::-1])
        forms += [swapped, form]
    return str(min(forms))
