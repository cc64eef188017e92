"""Asks who on a link has an address, without claiming it: ARP probes (RFC 5227) and their IPv6 form (RFC 4862)."""

import ipaddress
import select
import socket
import struct
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Answer = tuple[str, Address, str]

_ETHERTYPES = {4: 0x0806, 6: 0x86DD}
_ARP_HEADER = struct.pack("!HHBB", 1, 0x0800, 6, 4)
_ARP_REQUEST, _ARP_REPLY = b"\0\1", b"\0\2"
_ICMP6, _SOLICITATION, _ADVERTISEMENT = 58, 135, 136
_SOLICITED_NODES = ipaddress.IPv6Address("ff02::1:ff00:0").packed[:13]
_TARGET_MAC_OPTION = b"\2\1"
_PROBES = 3
_PROBE_SECONDS = 0.7


def holders(asked: Collection[tuple[str, Address]]) -> set[Answer]:
    """Probe for each address on its network device. Return the device, the address and the MAC of each answer."""
    found = set()
    with ExitStack() as stack:
        sockets = {}
        for device, address in asked:
            probe = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
            probe.bind((device, _ETHERTYPES[address.version]))
            sockets[probe] = device, address
        for _ in range(_PROBES if sockets else 0):
            for probe, (device, address) in sockets.items():
                packet, to = _question(address, probe.getsockname()[4])
                with suppress(OSError):  # The port is down.
                    probe.sendto(packet, (device, _ETHERTYPES[address.version], 0, 0, to))
            until = time.monotonic() + _PROBE_SECONDS
            while (left := until - time.monotonic()) > 0:
                for probe in select.select(list(sockets), [], [], left)[0]:
                    device, address = sockets[probe]
                    with suppress(OSError):
                        packet, (heard_on, _, kind, _, sender) = probe.recvfrom(1500)
                        # A NIC also hears the VLANs on it, where the same address may be in proper use.
                        is_ours = heard_on == device and kind != socket.PACKET_OTHERHOST
                        if is_ours and (mac := _answer(address, packet, sender)):
                            found.add((device, address, mac.hex(":")))
    return found


def _question(address: Address, own_mac: bytes) -> tuple[bytes, bytes]:
    """Return the packet, and the MAC to send it to."""
    if address.version == 4:
        return _ARP_HEADER + _ARP_REQUEST + own_mac + bytes(4 + 6) + address.packed, b"\xff" * 6
    group = _SOLICITED_NODES + address.packed[13:]
    ends, body = bytes(16) + group, bytes(4) + address.packed
    words = struct.unpack("!26H", ends + body)
    total = sum(words) + (4 + len(body)) + _ICMP6 + (_SOLICITATION << 8)
    message = struct.pack("!BBH", _SOLICITATION, 0, -total % 0xFFFF) + body
    return struct.pack("!IHBB", 6 << 28, len(message), _ICMP6, 255) + ends + message, b"\x33\x33" + group[12:]


def _answer(address: Address, packet: bytes, sender: bytes) -> bytes | None:
    """Return the MAC that `packet` gives for `address`. A switch may answer on a host's behalf."""
    if address.version == 4:
        return packet[8:14] if packet[:8] == _ARP_HEADER + _ARP_REPLY and packet[14:18] == address.packed else None
    if packet[48:64] == address.packed and (packet[6], packet[40]) == (_ICMP6, _ADVERTISEMENT):
        return packet[66:72] if packet[64:66] == _TARGET_MAC_OPTION else sender
    return None
