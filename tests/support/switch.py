"""The rude side of a top-of-rack switch: a port that forwards late, and a port channel that insists on LACP."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

from drydock.lab.guests import cable, nic
from drydock.lab.network import BRIDGE, ip
from drydock.lab.processes import Program
from tests.support.lab_operator import wait_until

_EVERY_PROTOCOL = 3
_PORT_CHANNEL = """
export PATH=/usr/sbin:/usr/bin; mount -t proc proc /proc; mount -t sysfs sysfs /sys
modprobe -a virtio_pci virtio_net; modprobe bonding mode=802.3ad miimon=100 lacp_rate=fast
ip link set eth0 master bond0; ip link set eth1 master bond0; ip link set bond0 up
for address in {addresses}; do ip address add $address dev bond0; done
echo The port channel is up; exec sleep 86400
"""


@contextmanager
def late_port(guest, seconds):
    """Whenever Linux starts, hold the first port for `seconds` from its first frame, as spanning tree does.

    Yield a list that gains an entry each time that the port has been held.
    """
    port, stop, held = f"{guest.hardware.name}-0", threading.Event(), []

    # A bridge that is down drops every frame. Outside any bridge, the port would reach the host directly.
    ip("link", "add", "name", "blocked", "type", "bridge")

    def kernels():
        return guest.console.read_bytes().count(b"Linux version") if guest.console.exists() else 0

    def watch():
        seen = 0
        while not stop.wait(0.2):
            if (count := kernels()) > seen:
                seen = count
                ip("link", "set", port, "master", "blocked")
                _await_frame(port, stop)
                stop.wait(seconds)
                ip("link", "set", port, "master", BRIDGE)
                held.append(time.monotonic())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield held
    finally:
        stop.set()
        watcher.join()


def _await_frame(port, stop):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as listener:
        listener.bind((port, _EVERY_PROTOCOL))
        listener.settimeout(0.5)
        while not stop.is_set():
            with suppress(TimeoutError):
                if listener.recvfrom(2048)[1][2] != socket.PACKET_OUTGOING:
                    return


@contextmanager
def port_channel(cables, addresses, kernel, ramdisk, directory):
    """A Linux 802.3ad bond at the far end of two cables. It is a guest, since many hosts' kernels have no bonding."""
    script = "; ".join(_PORT_CHANNEL.format(addresses=" ".join(addresses)).strip().splitlines())
    console = directory / "switch.log"
    command = ["qemu-system-x86_64", "-nodefaults", "-machine", "q35,accel=tcg", "-m", "1024", "-display", "none"]
    command += ["-serial", "stdio", "-kernel", kernel, "-initrd", ramdisk]
    command += ["-append", f'console=ttyS0 rdinit=/bin/sh -- -c "{script}"']
    for index, (far, near) in enumerate(cables):
        command += [word for option in nic(index, cable(near, far), f"mac=52:54:00:ff:fe:0{index}") for word in option]
    switch = Program(command, console)
    switch.start()
    try:
        wait_until(
            lambda: b"\nThe port channel is up" in console.read_bytes() or not switch.is_running, "the switch", 900
        )
        assert switch.is_running, console.read_text(errors="replace")
        yield
    finally:
        switch.kill()
