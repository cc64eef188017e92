"""TLS contexts, made once and shared, since reading a CA bundle costs more than a handshake."""

import ssl
import stat
from functools import lru_cache
from pathlib import Path

from drydock.objects.errors import DrydockError


def trusting(ca_file: str | None) -> ssl.SSLContext:
    """Trust the certificates in `ca_file`, or else the operating system's. A changed file gives a new context."""
    if ca_file is None:
        return _context(None, 0)
    try:
        status = Path(ca_file).stat()
        if not stat.S_ISREG(status.st_mode):
            raise DrydockError(f"the CA file {ca_file} is not a regular file")
        return _context(ca_file, status.st_mtime_ns)
    except (ssl.SSLError, ValueError) as error:
        raise DrydockError(f"the CA file {ca_file!r} holds no PEM certificate") from error
    except OSError as error:
        raise DrydockError(f"cannot read the CA file {ca_file}: {error.strerror}") from error


@lru_cache(maxsize=1)
def trusting_anyone() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


@lru_cache(maxsize=4096)
def _context(ca_file: str | None, _version: int) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_file is None:
        context.load_default_certs()
    else:
        context.load_verify_locations(ca_file)
        # This lets the file hold the server's own certificate, or an intermediate one.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
