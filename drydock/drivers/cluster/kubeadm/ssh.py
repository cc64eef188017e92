"""Runs scripts as root on nodes, over pooled SSH connections that trust only a known host key."""

import contextvars
import io
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import paramiko
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from oslo_config import cfg
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey
from paramiko.pkey import UnknownKeyType

from drydock.drivers.cluster.kubeadm.options import SECTION
from drydock.net.limits import STOP_CHECK_SECONDS, OutOfTimeError, holding, seconds_left, time_limit
from drydock.objects.errors import ConfigurationError, DrydockError, TransientError

_COMMAND = "sudo -n sh -s"
_CONNECT_SECONDS = 10.0
_HANDSHAKE_SECONDS = 60.0
_IDLE_SECONDS = 60.0
# OpenSSH allows ten sessions on one connection.
_SESSIONS = 8
_MOST_BYTES = 2**24

# paramiko logs each fault that it also raises, with a traceback.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class UnreachableError(TransientError):
    """The node cannot be reached over SSH at present."""


class UnknownHostError(DrydockError):
    """The machine at the address cannot be shown to be the node."""


@dataclass(frozen=True, slots=True)
class Host:
    """A node's address, and the host key that it must show."""

    address: str
    key: str | None
    """As its install recorded it."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A script's exit status, standard output and standard error."""

    status: int
    output: str
    errors: str


@dataclass(slots=True)
class _Connection:
    """One pooled SSH connection, shared by several sessions."""

    client: paramiko.SSHClient = field(default_factory=paramiko.SSHClient)
    opening: threading.Lock = field(default_factory=threading.Lock)
    sessions: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_SESSIONS))
    busy_until: float = 0.0


class SshPool:
    """SSH connections to nodes, opened on demand and closed when idle."""

    def __init__(self, section: cfg.ConfigOpts.GroupAttr, seed: Callable[[], bytes]) -> None:
        self._section = section
        self._seed = seed
        try:
            if section.ssh_key_file:
                paramiko.PKey.from_path(section.ssh_key_file)
        except (OSError, ValueError, TypeError, paramiko.SSHException, UnknownKeyType) as error:
            raise ConfigurationError(f"[{SECTION}] ssh_key_file is unusable: {error}") from error
        self._lock = threading.Lock()
        self._connections: dict[Host, _Connection] = {}
        self._closed = threading.Event()

    @property
    def public_key(self) -> str:
        return f"{self._own_key.get_name()} {self._own_key.get_base64()} drydock"

    def run(self, host: Host, script: str) -> Reply:
        connection = self._connection_to(host)
        with time_limit(self._section.timeout):
            while not connection.sessions.acquire(timeout=min(seconds_left(), STOP_CHECK_SECONDS)):
                continue
            try:
                return _exchange(self._transport(host, connection), script)
            except (paramiko.SSHException, OSError, EOFError) as error:
                connection.client.close()
                seconds_left()
                raise UnreachableError(f"cannot reach {host.address} over SSH: {error or 'it hung up'}") from error
            finally:
                connection.sessions.release()

    def close(self) -> None:
        self._closed.set()
        self._close_idle(float("inf"))

    @cached_property
    def _own_key(self) -> paramiko.PKey:
        key = Ed25519PrivateKey.from_private_bytes(self._seed())
        text = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()
        return paramiko.Ed25519Key(file_obj=io.StringIO(text))

    def _connection_to(self, host: Host) -> _Connection:
        with self._lock:
            if not self._connections:
                threading.Thread(target=self._tidy, name="ssh-pool", daemon=True).start()
            connection = self._connections.setdefault(host, _Connection())
            connection.busy_until = time.monotonic() + self._section.timeout
            return connection

    def _tidy(self) -> None:
        while not self._closed.wait(_IDLE_SECONDS) and self._close_idle(time.monotonic()):
            continue

    def _close_idle(self, now: float) -> bool:
        """Return whether any are left."""
        with self._lock:
            for host in [host for host, connection in self._connections.items() if connection.busy_until < now]:
                self._connections.pop(host).client.close()
            return bool(self._connections)

    def _transport(self, host: Host, connection: _Connection) -> paramiko.Transport:
        with holding(connection.opening):
            if not ((transport := connection.client.get_transport()) and transport.is_authenticated()):
                connection.client.close()
                connection.client = self._connect(host)
                transport = connection.client.get_transport()
            if transport is None:
                raise EOFError
            return transport

    def _connect(self, host: Host) -> paramiko.SSHClient:
        section, client = self._section, paramiko.SSHClient()
        name = host.address if section.ssh_port == 22 else f"[{host.address}]:{section.ssh_port}"
        for key in self._trusted_keys(host, name):
            client.get_host_keys().add(name, key.get_name(), key)
        wire = socket.create_connection((host.address, section.ssh_port), min(seconds_left(), _CONNECT_SECONDS))
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        patience: dict[str, Any] = dict.fromkeys(("timeout", "banner_timeout", "auth_timeout"), _HANDSHAKE_SECONDS)
        login = {"username": section.ssh_user, "pkey": self._own_key, "key_filename": section.ssh_key_file}
        try:
            with _cut_off_in_time(client.close):
                client.connect(
                    host.address,
                    section.ssh_port,
                    sock=wire,
                    allow_agent=False,
                    look_for_keys=False,
                    **login,
                    **patience,
                )
        except BaseException as error:
            was_open = bool((transport := client.get_transport()) and transport.is_active())
            client.close()
            wire.close()
            if isinstance(error, paramiko.BadHostKeyException):
                raise UnknownHostError(
                    f"{host.address} shows the host key {error.key.fingerprint}, which is not the node's"
                ) from error
            if isinstance(error, paramiko.AuthenticationException) and was_open:
                raise DrydockError(
                    f"{host.address} does not let {section.ssh_user} in. Set "
                    f"[{SECTION}] ssh_key_file, or add this to its authorized_keys: {self.public_key}"
                ) from error
            raise
        return client

    def _trusted_keys(self, host: Host, name: str) -> list[paramiko.PKey]:
        try:
            if host.key and (entry := HostKeyEntry.from_line(f"{name} {host.key}")):
                return [entry.key]
            if path := self._section.known_hosts_file:
                listed = paramiko.HostKeys(str(Path(path).expanduser())).lookup(name)
                if listed:
                    return list(listed.values())
        except (OSError, ValueError, InvalidHostKey, paramiko.SSHException) as error:
            raise UnknownHostError(f"cannot read the host key of {host.address}: {error}") from error
        raise UnknownHostError(f"its install recorded no host key: list {name} in [{SECTION}] known_hosts_file")


def _exchange(transport: paramiko.Transport, script: str) -> Reply:
    with _cut_off_in_time(transport.close), transport.open_session(timeout=_HANDSHAKE_SECONDS) as channel:
        channel.exec_command(_COMMAND)
        seconds_left()  # The shell has done nothing yet, and a call that was stopped meanwhile must leave it so.
        try:
            channel.sendall(script.encode())
            channel.shutdown_write()
        except OSError:
            pass  # If sudo refuses, it reads no input. Its message is read below.
        output, errors = channel.makefile("rb").read(_MOST_BYTES), channel.makefile_stderr("rb").read(_MOST_BYTES)
        if (status := channel.recv_exit_status()) < 0:
            raise EOFError
        return Reply(status, output.decode(errors="replace"), errors.decode(errors="replace"))


@contextmanager
def _cut_off_in_time(cut_off: Callable[[], None]) -> Iterator[None]:
    """paramiko has no limit on a whole exchange, but each of its calls returns once the connection is closed."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(STOP_CHECK_SECONDS):
            try:
                seconds_left()
            except OutOfTimeError:
                cut_off()

    threading.Thread(target=contextvars.copy_context().run, args=(watch,), name="ssh-limit", daemon=True).start()
    try:
        yield
    finally:
        finished.set()
