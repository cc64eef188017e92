"""Serves one SSH connection to a simulated BMC."""

import io
import logging
import socket
import threading
from contextlib import closing, suppress

import paramiko
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, OPEN_SUCCEEDED

from drydock.sim.components.accounts import Accounts
from drydock.sim.components.serial_port import SerialPort
from drydock.sim.faults import Fault
from drydock.sim.machine import SimulatedMachine
from drydock.sim.ssh.host_key import HostKey
from drydock.sim.ssh.shells import Session

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 30
_SILENCING = {Fault.DEAD_BMC, Fault.HUNG_BMC, Fault.NO_CONSOLE}

# paramiko logs a traceback for each client that hangs up.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class _Login(paramiko.ServerInterface):
    """Takes the BMC's account, and grants it a terminal."""

    def __init__(self, machine: SimulatedMachine) -> None:
        self._machine = machine
        self.has_shell = threading.Event()

    def check_auth_password(self, username: str, password: str) -> int:
        accounts = self._machine.components[Accounts]
        self._machine.components[SerialPort].ssh_logins += 1
        return AUTH_SUCCESSFUL if (username, password) == (accounts.user, accounts.password) else AUTH_FAILED

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED

    def check_channel_pty_request(self, *_: object) -> bool:
        return True

    def check_channel_shell_request(self, channel: paramiko.Channel) -> bool:
        self.has_shell.set()
        return True


def serve(connection: socket.socket, machine: SimulatedMachine, key: HostKey, closing_down: threading.Event) -> None:
    if machine.faults & _SILENCING:
        return
    login = _Login(machine)
    with suppress(paramiko.SSHException, OSError, EOFError), paramiko.Transport(connection) as transport:
        transport.add_server_key(paramiko.Ed25519Key(file_obj=io.StringIO(key.private)))
        transport.start_server(server=login)
        if (channel := transport.accept(_PATIENCE_SECONDS)) is None or not login.has_shell.wait(_PATIENCE_SECONDS):
            return
        channel.settimeout(_POLL_SECONDS)
        with closing(Session(machine.components[SerialPort], channel.sendall)) as session:
            while not closing_down.is_set() and not machine.faults & _SILENCING:
                session.show_output()
                with suppress(TimeoutError):
                    if not (keys := channel.recv(1024)):
                        return
                    for key_typed in keys:
                        session.take(bytes([key_typed]))
