"""How to reach a Kubernetes API server: from a kubeconfig, or from the pod that the service runs in."""

import base64
import os
import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from drydock.objects.errors import ConfigurationError, DrydockError

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Ignoring one of these keys would silently change who logs in, through what, or which certificate is trusted.
_UNSUPPORTED = ("exec", "auth-provider", "username", "as", "proxy-url", "tls-server-name")


@dataclass(frozen=True, slots=True)
class ApiServer:
    """The address of a Kubernetes API server, and the credentials for it."""

    url: str
    tls: ssl.SSLContext
    fixed_token: str | None = field(default=None, repr=False)
    token_file: Path | None = None

    def token(self) -> str | None:
        """The file is read each time, since Kubernetes rotates a pod's token."""
        token = self.fixed_token
        if self.token_file is not None:
            try:
                token = self.token_file.read_text(errors="replace").strip()
            except OSError as error:
                raise DrydockError(f"cannot read the token in {self.token_file}: {error.strerror}") from error
        if token and not (token.isascii() and token.isprintable()):
            raise DrydockError("the Kubernetes token holds a line break or another character that no token has")
        return token


def from_pod() -> ApiServer:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        raise ConfigurationError("the direct driver needs [kubernetes_driver] kubeconfig unless it runs in a pod")
    try:
        tls = _tls({"certificate-authority": "ca.crt"}, {}, SERVICE_ACCOUNT_DIR)
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot use the pod's service account in {SERVICE_ACCOUNT_DIR}: {error}") from error
    return ApiServer(f"https://{f'[{host}]' if ':' in host else host}:{port}", tls, None, SERVICE_ACCOUNT_DIR / "token")


def from_file(path: Path, context_name: str | None) -> ApiServer:
    try:
        config = yaml.safe_load(path.read_bytes())
        context = _entry(config, "context", context_name or config.get("current-context"))
        cluster = _entry(config, "cluster", context.get("cluster"))
        user = _entry(config, "user", context.get("user"))
        if unsupported := [key for key in _UNSUPPORTED if cluster.get(key) or user.get(key)]:
            raise ValueError(f"{unsupported[0]} is not supported. Give a server, and a token or a client certificate")
        if not cluster.get("server", "").startswith("https://"):
            raise ValueError("its server must start with https://")
        token_file = path.parent / user["tokenFile"] if user.get("tokenFile") else None
        token = str(user["token"]) if user.get("token") else None
        return ApiServer(cluster["server"].rstrip("/"), _tls(cluster, user, path.parent), token, token_file)
    except (yaml.YAMLError, AttributeError, TypeError):
        # The original error may quote a line that holds a token.
        raise ConfigurationError(f"{path} is not a kubeconfig") from None
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot use the kubeconfig {path}: {error}") from error


def _entry(config: Mapping[str, Any], kind: str, name: object) -> Mapping[str, Any]:
    for entry in config.get(f"{kind}s") or ():
        if entry.get("name") == name:
            return entry.get(kind) or {}
    raise ValueError(f"it has no {kind} {name!r}")


def _tls(cluster: Mapping[str, Any], user: Mapping[str, Any], directory: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority := _pem(cluster, "certificate-authority", directory):
        context.load_verify_locations(cadata=authority.decode())
    elif cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    else:
        context.load_default_certs()
    if certificate := _pem(user, "client-certificate", directory):
        with tempfile.NamedTemporaryFile() as file:  # The ssl module takes a key from a file only.
            file.write(certificate + b"\n" + _pem(user, "client-key", directory))
            file.flush()
            context.load_cert_chain(file.name, password="")  # With no password it would prompt for one.
    return context


def _pem(entry: Mapping[str, Any], key: str, directory: Path) -> bytes:
    if inline := entry.get(f"{key}-data"):
        return base64.b64decode(inline)
    return (directory / str(entry[key])).read_bytes() if entry.get(key) else b""
