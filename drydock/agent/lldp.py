"""Listens for the switch at the other end of each cable (IEEE 802.1AB)."""

import select
import socket
import struct
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

from drydock.agent.hardware import SYS, read, tidy

_LLDP = 0x88CC
_GROUP = bytes.fromhex("0180c200000e")
_SOL_PACKET, _ADD_MEMBERSHIP = 263, 1
_END, _CHASSIS, _PORT, _SYSTEM_NAME = 0, 1, 2, 5
_MAC_SUBTYPES = {_CHASSIS: 4, _PORT: 3}
# Ports that were just brought up need a while to show a link, and 10GBASE-T ones several seconds.
_LEAST_SECONDS = 15


class Listener:
    """Listens from another thread, so that the agent's work goes on meanwhile."""

    def __init__(self, nic_names: Sequence[str], seconds: float) -> None:
        self.heard: dict[str, dict[str, str | None]] = {}
        """Empty until the listening has ended, since a NIC that has heard nothing yet would pass for a loose cable."""
        self.has_ended = threading.Event()
        if seconds > 0:
            threading.Thread(target=self._run, args=(nic_names, seconds), daemon=True).start()
        else:
            self.has_ended.set()

    def _run(self, nic_names: Sequence[str], seconds: float) -> None:
        try:
            self.heard = listen(nic_names, seconds)
        except OSError as error:
            print(f"drydock: cannot listen for the switches: {error}")
        finally:
            self.has_ended.set()


def listen(nic_names: Sequence[str], seconds: float) -> dict[str, dict[str, str | None]]:
    """Return each NIC's neighbour, as soon as every NIC that has a link has heard one."""
    heard: dict[str, dict[str, str | None]] = {}
    began = time.monotonic()
    with ExitStack() as stack:
        sockets = {stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)): name for name in nic_names}
        for listener, name in sockets.items():
            listener.bind((name, _LLDP))
            membership = struct.pack("iHH8s", socket.if_nametoindex(name), 0, len(_GROUP), _GROUP)
            listener.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)
        while (waited := time.monotonic() - began) < seconds:
            linked = {name for name in nic_names if read(SYS / "class/net" / name / "carrier") == "1"}
            if waited > _LEAST_SECONDS and linked <= heard.keys():
                break
            for listener in select.select(list(sockets), [], [], 0.5)[0]:
                try:
                    heard[sockets[listener]] = parse(listener.recv(9216))
                except OSError:  # The port is down.
                    del sockets[listener]
    return heard


def parse(payload: bytes) -> dict[str, str | None]:
    values: dict[int, bytes] = {}
    while len(payload) >= 2:
        kind, length = divmod(int.from_bytes(payload[:2], "big"), 512)
        if kind == _END:
            break
        values.setdefault(kind, payload[2 : 2 + length])
        payload = payload[2 + length :]
    return {
        "chassis": _identifier(_CHASSIS, values.get(_CHASSIS, b"")),
        "port": _identifier(_PORT, values.get(_PORT, b"")),
        "name": tidy(values.get(_SYSTEM_NAME, b"").decode(errors="replace")),
    }


def _identifier(kind: int, value: bytes) -> str | None:
    is_mac = value[:1] == bytes([_MAC_SUBTYPES[kind]])
    return tidy(value[1:].hex(":") if is_mac else value[1:].decode(errors="replace"))
