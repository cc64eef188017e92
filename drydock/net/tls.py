"""TLS contexts, made once and shared, since reading a CA bundle costs more than a handshake."""

import ssl
import stat
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from drydock.objects.errors import DrydockError

VERSIONS = {
    "1.0": ssl.TLSVersion.TLSv1,
    "1.1": ssl.TLSVersion.TLSv1_1,
    "1.2": ssl.TLSVersion.TLSv1_2,
    "1.3": ssl.TLSVersion.TLSv1_3,
}
# OpenSSL 3 allows the signatures of TLS 1.0 and 1.1 only at this level.
_FOR_OLD_VERSIONS = "DEFAULT:@SECLEVEL=0"
# OpenSSL's SSL_OP_LEGACY_SERVER_CONNECT, for which Python has a name only from 3.12.
_LEGACY_SERVER_CONNECT = 0x4


@dataclass(frozen=True, slots=True)
class Handshake:
    """What to offer a server in place of Python's defaults, which old firmware may not meet."""

    ciphers: str | None = None
    """An OpenSSL cipher list that `is_cipher_list` accepts. It has no bearing on TLS 1.3."""
    min_version: str | None = None
    """A key of `VERSIONS`."""
    legacy_renegotiation: bool = False
    """Whether to accept a server that lacks the secure renegotiation of RFC 5746, as OpenSSL did before version 3."""


_USUAL = Handshake()


@lru_cache(maxsize=64)
def is_cipher_list(ciphers: str) -> bool:
    try:
        _client(Handshake(ciphers))
    except (ssl.SSLError, ValueError):
        return False
    return True


def trusting(ca_file: str | None, handshake: Handshake = _USUAL) -> ssl.SSLContext:
    """Trust the certificates in `ca_file`, or else the operating system's. A changed file gives a new context."""
    if ca_file is None:
        return _context(None, 0, handshake)
    try:
        status = Path(ca_file).stat()
        if not stat.S_ISREG(status.st_mode):
            raise DrydockError(f"the CA file {ca_file} is not a regular file")
        return _context(ca_file, status.st_mtime_ns, handshake)
    except (ssl.SSLError, ValueError) as error:
        raise DrydockError(f"the CA file {ca_file!r} holds no PEM certificate") from error
    except OSError as error:
        raise DrydockError(f"cannot read the CA file {ca_file}: {error.strerror}") from error


@lru_cache(maxsize=4096)
def trusting_anyone(handshake: Handshake = _USUAL) -> ssl.SSLContext:
    context = _client(handshake)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


@lru_cache(maxsize=4096)
def _context(ca_file: str | None, _version: int, handshake: Handshake) -> ssl.SSLContext:
    context = _client(handshake)
    if ca_file is None:
        context.load_default_certs()
    else:
        context.load_verify_locations(ca_file)
        # This lets the file hold the server's own certificate, or an intermediate one.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _client(handshake: Handshake) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if handshake.legacy_renegotiation:
        context.options |= _LEGACY_SERVER_CONNECT
    if handshake.min_version:
        context.minimum_version = VERSIONS[handshake.min_version]
    is_old = context.minimum_version < ssl.TLSVersion.TLSv1_2 and handshake.min_version
    if ciphers := handshake.ciphers or (_FOR_OLD_VERSIONS if is_old else None):
        # A list such as ALL has ciphers with no certificate, which would bypass its check.
        context.set_ciphers(f"{ciphers}:!aNULL:!eNULL")
    return context
