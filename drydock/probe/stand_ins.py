"""Made-up values that take the place of real identifiers.

Equal values get equal stand-ins, however they are spelt, and placeholders stay as they are. Those two facts are the
evidence in a bug about identity. A stand-in is a running number, so it gives away nothing of the real value.
"""

import ipaddress
import re
from collections import defaultdict
from uuid import UUID

from drydock.objects.identity import Identity

# Set aside for benchmarks (RFC 2544) and for documentation (RFC 3849). The former has room for any site.
_IPV4_BASE = ipaddress.IPv4Address("198.18.0.0")
_IPV6_BASE = ipaddress.IPv6Address("2001:db8::")
_LINK_LOCAL_BASE = ipaddress.IPv6Address("fe80::")
_LOCAL_AND_GROUP_BITS = 0x03


class StandIns:
    """Hands out stand-ins, and remembers them."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[object, int]] = defaultdict(dict)

    def number(self, kind: str, value: object) -> int:
        numbers = self._numbers[kind]
        return numbers.setdefault(value, len(numbers) + 1)

    def word(self, kind: str, text: str) -> str:
        """Return a name such as `serial-3`."""
        return f"{kind}-{self.number(kind, text.lower())}"

    def mac(self, text: str) -> str:
        digits = _digits(text)
        if not Identity.of(macs=[bytes.fromhex(digits).hex(":")]).macs:
            return text
        first = int(digits[:2], 16) & _LOCAL_AND_GROUP_BITS
        return _spelt_like(text, f"{first:02x}005e{0x100000 + self.number('mac', digits):06x}")

    def uuid(self, text: str) -> str:
        """Firmware disagrees on a UUID's byte order, so a reordered UUID gets its stand-in in that same order."""
        real = UUID(_digits(text))
        if Identity.of(uuid=str(real)).uuid is None:
            return text
        known = self._numbers["uuid"]
        first_seen = next((order for order in byte_orders(real) if order in known), real)
        number = self.number("uuid", first_seen)
        # The last field keeps it apart from every other stand-in, in any byte order.
        stand_in = UUID(f"{number:08x}-0001-4000-8000-5eed{number:08x}")
        orders = dict(zip(byte_orders(first_seen), byte_orders(stand_in), strict=True))
        return _spelt_like(text, (stand_in if real == first_seen else orders[real]).hex)

    def hexadecimal(self, text: str) -> str:
        """For a long number of no known kind, such as a disk's WWN, a digest or a token."""
        digits = _digits(text)
        if len(set(digits)) == 1:
            return text
        return _spelt_like(text, f"5eed{self.number('hexadecimal', digits):0{len(digits) - 4}x}")

    def address(self, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> str | None:
        """Return None for one that says nothing of the site: no address at all, a netmask or a multicast group."""
        if address.is_unspecified or address.is_multicast:
            return None
        if address.version == 4:
            return None if address.is_reserved else str(_IPV4_BASE + self.number("ipv4", address))
        return str((_LINK_LOCAL_BASE if address.is_link_local else _IPV6_BASE) + self.number("ipv6", address))


def byte_orders(uuid: UUID) -> tuple[UUID, ...]:
    """Return `uuid` as it is, as SMBIOS before 2.6 has it, as IPMI has it, and the other mixes of those two."""
    orders = [uuid]
    for turn in range(7):
        last = orders[-1].bytes
        orders.append(UUID(bytes=last[::-1]) if turn % 2 else UUID(bytes_le=last))
    return tuple(orders)


def _digits(text: str) -> str:
    return re.sub(r"[^0-9a-f]", "", text.lower())


def _spelt_like(text: str, digits: str) -> str:
    """Return `digits` with the separators and the letter case of `text`."""
    rest = iter(digits.upper() if text.isupper() else digits)
    return re.sub(r"[0-9A-Fa-f]", lambda _: next(rest), text)
