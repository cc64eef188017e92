"""Serial-over-LAN with the real ipmitool, against ipmi_sim. A socket stands for the machine's serial port."""

import socket
from contextlib import closing

import pytest

from drydock.drivers.accounts.interface import ConsoleLoginError
from drydock.drivers.oob.ipmi import IpmiDriver
from drydock.net.limits import time_limit
from drydock.objects.errors import TransientError
from tests.support.bmc_emulators import changed, ipmi_sim
from tests.support.plugins import build_driver
from tests.support.site import eventually


def received(read, wanted):
    seen = bytearray()
    eventually(lambda: seen.extend(read()) or len(seen) >= len(wanted), f"{wanted}")
    return bytes(seen)


def test_text_passes_both_ways_and_a_dead_clients_session_is_taken_over_only_when_asked(tmp_path):
    driver = build_driver(IpmiDriver)
    with (
        socket.create_server(("127.0.0.1", 0)) as cable,
        ipmi_sim(tmp_path, serial_port=cable.getsockname()[1]) as emulator,
        time_limit(80),
    ):
        cable.settimeout(60)
        with pytest.raises(ConsoleLoginError):
            driver.open_console(changed(emulator.bmc, credential="wrong"), take_over=True)

        with closing(driver.open_console(emulator.bmc, take_over=False)) as session, cable.accept()[0] as machine:
            machine.settimeout(60)
            machine.sendall(b"login: ")
            assert received(lambda: session.read(0.1), b"login: ") == b"login: "
            writes = ("~.", "a~\r", "~", ".\r~B\n~\x1a", "x" * 600)
            for keys in writes:
                session.write(keys)
            assert received(lambda: machine.recv(1024), "".join(writes)) == "".join(writes).encode()

        with closing(driver.open_console(emulator.bmc, take_over=False)) as killed:
            killed._process.kill()
            with pytest.raises(TransientError):
                eventually(lambda: killed.read(0.1) and None)
        with pytest.raises(TransientError, match="in use by another session"):
            driver.open_console(emulator.bmc, take_over=False)
        driver.open_console(emulator.bmc, take_over=True).close()
