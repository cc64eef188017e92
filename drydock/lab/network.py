"""The lab's network: a namespace of its own with one bridge, so that its DHCP server is heard by no real machine."""

import ctypes
import fcntl
import os
import select
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from drydock.objects.errors import DrydockError

BRIDGE = "lab"
# Both networks are set aside for documentation.
PXE_PREFIX = "192.0.2"
VLAN_PREFIX = "198.51.100"
VLAN_ID = 100

_CLONE_NEWNET = 0x40000000
_TUNSETIFF = 0x400454CA
_TAP_WITHOUT_HEADER = 0x1002
_TAG = struct.pack("!HH", 0x8100, VLAN_ID)
_AFTER_MACS = 12


@contextmanager
def lab_network() -> Iterator[None]:
    """Move this thread, and the threads and processes that it starts, into the lab. The host is .1 on each network."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(_CLONE_NEWNET):
            raise DrydockError(f"cannot make a network namespace ({os.strerror(ctypes.get_errno())}): run as root")
        try:
            ip("link", "set", "lo", "up")
            # A bridge with no address of its own takes a port's, and changes it as ports come.
            ip("link", "add", BRIDGE, "address", "52:54:00:ff:ff:01", "up", "type", "bridge")
            ip("address", "add", f"{PXE_PREFIX}.1/24", "dev", BRIDGE)
            with _vlan_port():
                yield
        finally:
            libc.setns(outside.fileno(), _CLONE_NEWNET)


def add_port(name: str) -> None:
    ip("tuntap", "add", name, "mode", "tap")
    ip("link", "set", name, "master", BRIDGE, "up")


def ip(*arguments: str) -> None:
    done = subprocess.run(["ip", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise DrydockError(f"ip {' '.join(arguments)}: {done.stderr.strip()}")


@contextmanager
def _vlan_port() -> Iterator[None]:
    """Tag and untag by hand between two taps, since the kernels of many CI machines have no 802.1Q."""
    with ExitStack() as stack:
        tagged, plain = (stack.enter_context(_tap(name)) for name in ("trunk", "vlan"))
        ip("link", "set", "trunk", "master", BRIDGE, "up")
        ip("link", "set", "vlan", "up")
        ip("address", "add", f"{VLAN_PREFIX}.1/24", "dev", "vlan")
        stop = threading.Event()
        relay = threading.Thread(target=_relay, args=(tagged, plain, stop), daemon=True)
        relay.start()
        stack.callback(relay.join)
        stack.callback(stop.set)
        yield


@contextmanager
def _tap(name: str) -> Iterator[int]:
    with Path("/dev/net/tun").open("r+b", buffering=0) as device:
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _TAP_WITHOUT_HEADER))
        yield device.fileno()


def _relay(tagged: int, plain: int, stop: threading.Event) -> None:
    while not stop.is_set():
        for port in select.select([tagged, plain], [], [], 0.2)[0]:
            frame = os.read(port, 65536)
            macs, rest = frame[:_AFTER_MACS], frame[_AFTER_MACS:]
            with suppress(OSError):  # A full queue drops the frame, as a switch would.
                if port == plain:
                    os.write(tagged, macs + _TAG + rest)
                elif rest.startswith(_TAG):
                    os.write(plain, macs + rest.removeprefix(_TAG))
