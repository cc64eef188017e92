"""The service's own Keystone account: one login, shared by every thread."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import requests
from keystoneauth1 import exceptions, loading, session
from keystoneauth1.identity.base import BaseIdentityPlugin
from keystoneauth1.plugin import BaseAuthPlugin
from oslo_config import cfg

from drydock.net.http import LimitedAdapter, limited_session, origin_of, root_cause
from drydock.net.limits import holding, time_limit
from drydock.net.refusals import fault_of
from drydock.objects.errors import ConfigurationError, DrydockError, TransientError

SECTION = "keystone_authtoken"
_LOGIN_SECONDS = 60.0
_TLS_OPTIONS = ("cafile", "certfile", "keyfile", "insecure")


def login_options() -> list[cfg.Opt]:
    """The options of a section that describes an account. Those of its `auth_type` are registered on loading."""
    tls = [option for option in loading.get_session_conf_options() if option.dest in _TLS_OPTIONS]
    return [*loading.get_auth_common_conf_options(), *tls]


def http_session(options: Any, call_seconds: float, connections: int = 10) -> requests.Session:
    """Return a session with the TLS settings of a section that has the `login_options`."""
    http = limited_session(LimitedAdapter(call_seconds, connections))
    http.verify = False if options.insecure else options.cafile or True
    http.cert = (options.certfile, options.keyfile) if options.certfile and options.keyfile else options.certfile
    return http


class ServiceAccount:
    """The service's Keystone account. It logs in at first use, and again when the token expires or is refused."""

    OPTIONS: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: login_options()}

    def __init__(self, auth: BaseAuthPlugin, http: requests.Session) -> None:
        self._auth = auth
        self._http = http
        # A redirect would carry the password along.
        self._session = session.Session(session=http, verify=http.verify, cert=http.cert, redirect=False)
        self._lock = threading.Lock()

    @classmethod
    def from_config(cls, conf: cfg.ConfigOpts, section: str = SECTION) -> "ServiceAccount | None":
        """Return None if `section` names no account. Makes no call."""
        try:
            auth = loading.load_auth_from_conf_options(conf, section)
        except exceptions.MissingRequiredOptions as error:
            missing = ", ".join(option.dest for option in error.options)
            raise ConfigurationError(f"[{section}] lacks {missing}, which its auth_type needs") from error
        except (exceptions.NoMatchingPlugin, exceptions.OptionError) as error:
            raise ConfigurationError(f"[{section}] auth_type: {error}") from error
        except cfg.Error:
            # The original error quotes what follows the `$`, which may be part of the password.
            raise ConfigurationError(f"[{section}] has a value that cannot be read. Write a $ as $$") from None
        return None if auth is None else cls(auth, http_session(conf[section], _LOGIN_SECONDS))

    def token(self, rejected: str | None = None) -> str | None:
        """`rejected` is a token that drew a 401. However many threads report it, they cause one login."""
        with self._talking():
            token: str | None = self._auth.get_token(self._session)
            if token == rejected and self._auth.invalidate():
                token = self._auth.get_token(self._session)
            return token

    def token_for(self, url: str, trusted_hosts: Collection[str], rejected: str | None = None) -> str | None:
        """Like `token`, if `url` is on a host in the catalog or in `trusted_hosts`, as `name` or `name:port`."""
        scheme, host, port = origin_of(url)
        names = {host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}"}
        if names.isdisjoint(entry.lower() for entry in trusted_hosts):
            schemes = {listed[0] for listed in self._catalog_origins() if listed[1] == host}
            if not schemes:
                raise DrydockError(
                    f"{host} may not receive the service's token: "
                    "it is neither in the Keystone catalog nor in [design] trusted_hosts"
                )
            if scheme != "https" and "http" not in schemes:
                raise DrydockError(f"{host} may not receive the service's token in clear: the catalog has it on https")
        return self.token(rejected)

    def endpoint(self, service_type: str, interfaces: Sequence[str], region: str | None = None) -> str:
        with self._talking():
            found = self._auth.get_endpoint(
                self._session, service_type=service_type, interface=list(interfaces), region_name=region
            )
        if not found:
            raise DrydockError(f"there is no Keystone catalog in which to find {service_type}: set endpoint_override")
        return found

    def close(self) -> None:
        self._http.close()

    def _catalog_origins(self) -> set[tuple[str, str, int]]:
        if not isinstance(self._auth, BaseIdentityPlugin):
            return set()
        with self._talking():
            catalog = self._auth.get_access(self._session).service_catalog.get_endpoints_data()
        return {origin_of(entry.catalog_url) for entries in catalog.values() for entry in entries if entry.catalog_url}

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            with time_limit(_LOGIN_SECONDS), holding(self._lock):
                yield
        except exceptions.Unauthorized as error:
            raise DrydockError("Keystone refused the service's own account: check its name and password") from error
        except exceptions.CatalogException as error:
            raise DrydockError(f"the Keystone catalog: {error}") from error
        except exceptions.SSLError as error:
            raise DrydockError(f"cannot log in to Keystone: {root_cause(error)}") from error
        except (exceptions.ConnectionError, exceptions.DiscoveryFailure, TransientError) as error:
            raise TransientError(f"cannot log in to Keystone: {root_cause(error)}") from error
        except exceptions.ClientException as error:
            message, response = f"cannot log in to Keystone: {error}", getattr(error, "response", None)
            raise (DrydockError(message) if response is None else fault_of(response, message)) from error
