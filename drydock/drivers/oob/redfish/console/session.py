"""One SSH session to a BMC, which never lets a user's keys reach the BMC's own shell."""

import logging
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import paramiko
from paramiko.hostkeys import InvalidHostKey

from drydock.drivers.accounts.interface import ConsoleLoginError
from drydock.drivers.oob.redfish.console.dialects import KeyFilter, Shell
from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.settings import host_of, number
from drydock.net.limits import STOP_CHECK_SECONDS, OutOfTimeError, seconds_left
from drydock.objects.console.text import lines_of
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.site import Bmc

_CONNECT_SECONDS = 10.0
_HANDSHAKE_SECONDS = 60.0
_KEEPALIVE_SECONDS = 30
_SETTLE_SECONDS = 3.0
_READ_BYTES = 2**16
_LONGEST_PROMPT = 16

# paramiko logs each fault that it also raises, with a traceback.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Login:
    """Where a BMC's SSH is, the account, and which host key may be given its password."""

    host: str
    port: int
    account: str
    password: str = field(repr=False)
    fingerprint: str | None
    known_hosts_file: str | None
    trusts_anyone: bool
    """Whether Redfish sends the same password unchecked, so that an unknown key loses nothing."""
    guard: Callable[[], AbstractContextManager[object]]

    @classmethod
    def of(cls, bmc: Bmc, endpoint: Endpoint, usual_port: int, known_hosts_file: str | None) -> "Login":
        is_checked = endpoint.tls and (endpoint.fingerprint or endpoint.tls.verify_mode != ssl.CERT_NONE)
        return cls(
            host=host_of(bmc),
            port=number(bmc, "console_port", usual_port, range(1, 2**16)),
            account=endpoint.account,
            password=endpoint.password,
            fingerprint=bmc.settings.get("ssh_fingerprint"),
            known_hosts_file=known_hosts_file,
            trusts_anyone=not is_checked,
            guard=endpoint.guard_login,
        )


class SshSession:
    """A console over SSH. It ends as soon as the BMC's prompt shows again."""

    def __init__(self, login: Login, shell: Shell | None, take_over: bool) -> None:
        self._where = f"the BMC's SSH at {login.host} port {login.port}"
        self._password = login.password
        self._shell = shell
        self._keys = KeyFilter()
        self._unread = b""
        self._tail = b"\n"
        with ExitStack() as stack, self._faults():
            wire = socket.create_connection((login.host, login.port), min(seconds_left(), _CONNECT_SECONDS))
            stack.callback(wire.close)
            wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = stack.enter_context(paramiko.Transport(wire))
            transport.set_keepalive(_KEEPALIVE_SECONDS)
            # paramiko has no limit on some of these calls, but each returns once the connection is closed.
            with _closed_after(min(seconds_left(), _HANDSHAKE_SECONDS), transport):
                _prefer(transport, _listed_keys(login))
                transport.start_client()
                self._check_host_key(login, transport.get_remote_server_key())
                with login.guard():
                    self._log_in(transport, login)
                self._channel = transport.open_session()
                self._channel.get_pty("vt100", 80, 24)
                self._channel.invoke_shell()
            if shell:
                self._enter(shell, take_over)
            self._opened = stack.pop_all()

    def read(self, seconds: float) -> bytes:
        with self._faults():
            data, self._unread = self._unread or self._watched(self._receive(seconds)), b""
            return data

    def write(self, text: str) -> None:
        """The BMC can drop back to its shell unasked. So look for its prompt before each line."""
        keys = self._keys.passed(text) if self._shell else text.encode()
        with self._faults():
            for line in keys.splitlines(keepends=True):
                while self._channel.recv_ready():
                    self._unread = (self._unread + self._watched(self._receive(0)))[-_READ_BYTES:]
                self._channel.settimeout(_CONNECT_SECONDS)
                self._channel.sendall(line)

    def close(self) -> None:
        self._opened.close()

    def _check_host_key(self, login: Login, key: paramiko.PKey) -> None:
        if login.fingerprint:
            if login.fingerprint.rstrip("=") != key.fingerprint:
                raise DrydockError(f"{self._where} shows the key {key.fingerprint}, and not oob.ssh_fingerprint")
        elif listed := _listed_keys(login):
            if key not in listed:
                raise DrydockError(f"{self._where} shows the key {key.fingerprint}, which is not in its known hosts")
        elif not login.trusts_anyone:
            raise DrydockError(
                f"{self._where} shows the key {key.fingerprint}, which nothing vouches for, so it was not given the "
                "password. Set that as oob.ssh_fingerprint, or list it in [redfish_driver] ssh_known_hosts_file"
            )

    def _log_in(self, transport: paramiko.Transport, login: Login) -> None:
        try:
            transport.auth_password(login.account, login.password)
        except paramiko.AuthenticationException as error:
            if not transport.is_active():
                raise EOFError from error
            refusal = f"{self._where} does not let {login.account!r} in: check the account's rights"
            raise ConsoleLoginError(refusal) from None

    def _enter(self, shell: Shell, take_over: bool) -> None:
        for command in (*(shell.take_over if take_over else ()), *shell.commands):
            self._await(shell.prompt, "its prompt")
            self._channel.sendall(f"{command}\r".encode())
        seen, settled = b"", time.monotonic() + _SETTLE_SECONDS
        while not (found := shell.banner and shell.banner.search(seen)):
            seen = (seen + self._next("the console to open", seen))[-_READ_BYTES:]
            if shell.prompt.search(seen):
                raise TransientError(f"{self._where} did not open the console: {self._quoted(seen)}")
            if shell.banner is None and time.monotonic() >= settled:
                break
        self._unread = self._watched(seen[found.end() :] if found else seen.partition(b"\n")[2])

    def _await(self, pattern: re.Pattern[bytes], what: str) -> None:
        seen = b"\n"
        while not pattern.search(seen):
            seen = (seen + self._next(what, seen))[-_READ_BYTES:]

    def _next(self, what: str, seen: bytes) -> bytes:
        try:
            return self._receive(min(seconds_left(), STOP_CHECK_SECONDS))
        except OutOfTimeError as error:
            raise TransientError(f"{self._where}: gave up waiting for {what}, after {self._quoted(seen)}") from error

    def _receive(self, seconds: float) -> bytes:
        self._channel.settimeout(seconds)
        try:
            data = self._channel.recv(_READ_BYTES)
        except TimeoutError:
            return b""
        if not data:
            raise EOFError
        return data

    def _watched(self, data: bytes) -> bytes:
        seen = self._tail + data
        if self._shell and self._shell.prompt.search(seen):
            self._channel.close()
            raise TransientError(f"{self._where} has left the console for its own prompt")
        self._tail = seen[-_LONGEST_PROMPT:]
        return data

    def _quoted(self, seen: bytes) -> str:
        said = " ".join(filter(None, lines_of(seen.decode(errors="replace"))))
        return repr(said.replace(self._password, "***")[-300:])

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except paramiko.ssh_exception.IncompatiblePeer as error:
            raise DrydockError(f"{self._where} is too old ({error}). Set oob.console to ipmi") from error
        except (paramiko.SSHException, OSError, EOFError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "it hung up"
            raise TransientError(f"{self._where}: {cause}") from error


def _prefer(transport: paramiko.Transport, keys: list[paramiko.PKey]) -> None:
    """A BMC has keys of several types, and must show one of a type that is listed. RSA's has more than one name."""
    options, names = transport.get_security_options(), {key.get_name().replace("ssh-rsa", "rsa-") for key in keys}
    options.key_types = sorted(options.key_types, key=lambda name: not name.startswith(tuple(names)))


def _listed_keys(login: Login) -> list[paramiko.PKey]:
    if not login.known_hosts_file:
        return []
    name = login.host if login.port == 22 else f"[{login.host}]:{login.port}"
    path = Path(login.known_hosts_file).expanduser()
    try:
        listed = _known_hosts(path, path.stat().st_mtime_ns).lookup(name)
    except (OSError, ValueError, InvalidHostKey, paramiko.SSHException) as error:
        raise DrydockError(f"cannot read [redfish_driver] ssh_known_hosts_file: {error}") from error
    return list(listed.values()) if listed else []


@lru_cache(maxsize=1)
def _known_hosts(path: Path, modified: int) -> paramiko.HostKeys:
    """paramiko takes quadratic time to read the file, so it is read again only when it has changed."""
    return paramiko.HostKeys(str(path))


@contextmanager
def _closed_after(seconds: float, transport: paramiko.Transport) -> Iterator[None]:
    timer = threading.Timer(seconds, transport.close)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
