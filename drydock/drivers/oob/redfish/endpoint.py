"""Where a Redfish service is, whom to log in as, and which certificate to expect."""

import re
import ssl
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from oslo_config import cfg

from drydock.drivers.oob.settings import flag, host_of, port_of, required, speaks_https
from drydock.drivers.plugin import LoginGuard
from drydock.net.tls import VERSIONS, Handshake, is_cipher_list, trusting, trusting_anyone
from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc

SECTION = "redfish_driver"
OPTIONS = (
    cfg.BoolOpt("use_ssl", default=True, help="Speak HTTPS to BMCs. A node's oob.use_ssl overrides this."),
    cfg.BoolOpt("verify", default=True, help="Verify BMCs' certificates. A node's oob.verify overrides this."),
    cfg.StrOpt("ca_file", help="PEM certificates to trust instead of the system's. A node's oob.ca_file overrides it."),
    cfg.StrOpt("tls_ciphers", help="An OpenSSL cipher list for old BMCs. A node's oob.tls_ciphers overrides it."),
    cfg.StrOpt(
        "tls_min_version",
        choices=list(VERSIONS),
        help="The oldest TLS version to accept, if not 1.2. A node's oob.tls_min_version overrides it.",
    ),
    cfg.BoolOpt(
        "tls_legacy_renegotiation",
        default=False,
        help="Accept BMCs that lack secure renegotiation. A node's oob.tls_legacy_renegotiation overrides it.",
    ),
    cfg.PortOpt("ssh_port", default=22, help="The SSH port of a BMC that names none. oob.console_port overrides it."),
    cfg.StrOpt("ssh_known_hosts_file", help="BMCs' SSH host keys, for consoles. oob.ssh_fingerprint overrides it."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one request to a BMC may take in all."),
)


@dataclass(frozen=True, slots=True)
class Defaults:
    """The TLS settings for nodes that give none of their own, and the guard that all logins pass."""

    use_ssl: bool
    verify: bool
    ca_file: str | None
    tls_ciphers: str | None = None
    tls_min_version: str | None = None
    tls_legacy_renegotiation: bool = False
    guard_login: LoginGuard = nullcontext


@dataclass(frozen=True, slots=True)
class Endpoint:
    """The address, account and TLS settings of a Redfish service. Nodes with equal ones share a login."""

    url: str
    account: str
    password: str = field(repr=False)
    tls: ssl.SSLContext | None
    fingerprint: str | None
    guard_login: Callable[[], AbstractContextManager[object]] = field(default=nullcontext, compare=False, repr=False)

    @classmethod
    def of(cls, bmc: Bmc, defaults: Defaults) -> "Endpoint":
        host = host_of(bmc)
        fingerprint = _fingerprint(bmc)
        ca_file = bmc.settings.get("ca_file") or None
        # A node that names its certificate is never reached in clear or unchecked because of a site-wide default.
        names_certificate = bool(fingerprint or ca_file)
        use_ssl = speaks_https(bmc, defaults.use_ssl)
        verify = flag(bmc, "verify", defaults.verify) or names_certificate
        if not use_ssl:
            if names_certificate:
                raise DrydockError("oob.use_ssl is false, so oob.ca_file and oob.fingerprint cannot be checked")
            tls = None
        else:
            handshake, is_by_ca = _handshake(bmc, defaults), verify and not fingerprint
            tls = trusting(ca_file or defaults.ca_file, handshake) if is_by_ca else trusting_anyone(handshake)
        location = f"{f'[{host}]' if ':' in host else host}:{port_of(bmc, 443 if use_ssl else 80)}"
        url = f"{'https' if use_ssl else 'http'}://{location}"
        guard = partial(defaults.guard_login, bmc)
        return cls(url, required(bmc, "account"), required(bmc, "credential"), tls, fingerprint, guard)


def _handshake(bmc: Bmc, defaults: Defaults) -> Handshake:
    ciphers = bmc.settings.get("tls_ciphers") or defaults.tls_ciphers
    version = bmc.settings.get("tls_min_version") or defaults.tls_min_version
    if ciphers and not is_cipher_list(ciphers):
        raise DrydockError("oob.tls_ciphers selects no cipher. It takes an OpenSSL cipher list, such as DEFAULT")
    if version and version not in VERSIONS:
        raise DrydockError(f"oob.tls_min_version must be one of {', '.join(VERSIONS)}")
    is_legacy = flag(bmc, "tls_legacy_renegotiation", defaults.tls_legacy_renegotiation)
    return Handshake(ciphers or None, version or None, is_legacy)


def _fingerprint(bmc: Bmc) -> str | None:
    given = bmc.settings.get("fingerprint")
    if given is None:
        return None
    digits = given.lower().removeprefix("sha256:").replace(":", "")
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise DrydockError("oob.fingerprint must be the certificate's SHA-256 digest: 64 hex digits, colons allowed")
    return digits
