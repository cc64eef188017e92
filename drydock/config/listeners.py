"""Where the service listens, and how it authenticates there."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from oslo_config import cfg

from drydock.config.files import environment_of, named_options
from drydock.objects.errors import ConfigurationError


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str) -> "Address":
        try:
            parts = urlsplit(f"//{text}")
            if parts.hostname and parts.port is not None and parts.netloc == text and "@" not in text:
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise ConfigurationError(f"{option} must be HOST:PORT, such as 127.0.0.1:9000 or [::1]:9000, not {text!r}")

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def from_here(self) -> "Address":
        """The address that a client on this host can call."""
        return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Listeners:
    auth: str
    api: Address
    machines: Address | None
    uses_tls: bool
    monitoring: Address | None

    @classmethod
    def of(cls, conf: cfg.ConfigOpts) -> "Listeners":
        auth = conf.api.auth or ("keystone" if _has_keystone(conf) else "token")
        default = f"{'0.0.0.0' if auth == 'keystone' else '127.0.0.1'}:{environment_of(conf).get('PORT') or 9000}"
        api = Address.parse(conf.api.bind or default, "[api] bind" if conf.api.bind else "The address made from $PORT")
        if auth == "none" and not api.is_loopback:
            raise ConfigurationError(f"[api] auth = none would let anybody erase disks: bind to loopback, not {api}")
        if conf.api.tls_key_file and not conf.api.tls_cert_file:
            raise ConfigurationError("[api] tls_key_file is set without tls_cert_file")
        machines = Address.parse(conf.netboot.bind, "[netboot] bind") if conf.netboot.bind else None
        monitoring = Address.parse(conf.orchestrator.bind, "[orchestrator] bind") if conf.orchestrator.bind else None
        return cls(auth, api, machines, bool(conf.api.tls_cert_file), monitoring)

    @property
    def api_url(self) -> str:
        return f"{'https' if self.uses_tls else 'http'}://{self.api.from_here}"

    @property
    def machine_url(self) -> str:
        return f"http://{self.machines.from_here}" if self.machines else self.api_url


def _has_keystone(conf: cfg.ConfigOpts) -> bool:
    return any(section == "keystone_authtoken" for section, _ in named_options(conf))
