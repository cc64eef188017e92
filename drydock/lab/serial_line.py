"""The cable between a guest's first serial port and its IPMI BMC, which offers it as serial-over-LAN."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from drydock.lab.guests import Guest

SERIAL_PORT = 9004
_POLL_SECONDS = 0.05


@contextmanager
def serial_line(guest: Guest) -> Iterator[None]:
    """Serve the port for ipmi_sim. Output comes from the guest's log, so a slow reader never holds up the guest."""
    with socket.create_server((guest.hardware.bmc_address, SERIAL_PORT)) as listener:
        threading.Thread(target=_accept, args=(listener, guest), daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, guest: Guest) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_relay, args=(listener.accept()[0], guest), daemon=True).start()


def _relay(bmc: socket.socket, guest: Guest) -> None:
    with bmc, suppress(OSError), guest.console.open("a+b", buffering=0) as output:
        while True:
            bmc.settimeout(None)
            bmc.sendall(output.read())
            bmc.settimeout(_POLL_SECONDS)
            with suppress(TimeoutError):
                if not (keys := bmc.recv(1024)):
                    return
                _type(keys, guest)


def _type(keys: bytes, guest: Guest) -> None:
    with suppress(OSError):  # Nothing reads the pipe while the guest is off, and the keys are lost.
        pipe = os.open(guest.keyboard, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, keys)
        finally:
            os.close(pipe)
