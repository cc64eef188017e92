"""Authentication by Keystone, through keystonemiddleware.

The middleware is not put in front of the app. It is handed a request of our own making that holds only the
tokens, the method and the path. So no identity header from a caller can reach it, and open routes work while Keystone
is down.
"""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, ClassVar

import falcon
import webob
from keystoneauth1 import exceptions
from keystonemiddleware import auth_token
from oslo_config import cfg

from drydock.api.authentication import Principal
from drydock.api.errors import ApiError
from drydock.net.keystone import SECTION
from drydock.net.waiting import waiting_for
from drydock.objects.errors import ConfigurationError

LOG = logging.getLogger(__name__)
_CONNECT_SECONDS = 10
_TOKEN_HEADERS = ("X-Auth-Token", "X-Service-Token")
_TARGET = ("REQUEST_METHOD", "SCRIPT_NAME", "PATH_INFO")
_TOKEN = re.compile(r"[!-~]{1,8000}")


class KeystoneTokens:
    OPTIONS: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {
        SECTION: (
            *dict(auth_token.list_opts())[SECTION],
            cfg.StrOpt("auth_uri", help="The former name of www_authenticate_uri, which Airship's chart sets."),
        )
    }
    """Some clash with those of the service's own login, so they need a ConfigOpts of their own."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        section = conf[SECTION]
        conf.set_default("http_connect_timeout", _CONNECT_SECONDS, SECTION)
        conf.set_default("www_authenticate_uri", section.auth_uri, SECTION)
        if not (section.auth_type or section.auth_section):
            raise ConfigurationError(f"[{SECTION}] needs an account to check tokens with: auth_url, username, password")
        if section.memcached_servers and not find_spec("memcache"):
            LOG.warning("[%s] memcached_servers is ignored: python-memcached is not installed", SECTION)
            conf.set_override("memcached_servers", None, SECTION)
        settings = {
            "oslo_config_config": conf,
            # Delaying the decision would make an outage look like a wrong token.
            "delay_auth_decision": False,
            # The catalog is large, and is needed only to check access rules, which `service_type` turns on.
            "include_service_catalog": bool(section.service_type),
        }
        try:
            self._middleware = auth_token.AuthProtocol(_accept, settings)
            self.challenge: str | None = f'Keystone uri="{self._middleware.www_authenticate_uri}"'
        except cfg.Error:
            raise ConfigurationError(f"[{SECTION}] has a value that cannot be read. Write a $ as $$") from None
        except (exceptions.ClientException, auth_token.ConfigurationError) as error:
            raise ConfigurationError(f"[{SECTION}]: {error}") from error

    def principal_of(self, request: falcon.Request) -> Principal | None:
        tokens = {name: value for name in _TOKEN_HEADERS if (value := request.get_header(name))}
        if "X-Auth-Token" not in tokens or not all(map(_TOKEN.fullmatch, tokens.values())):
            return None
        probe = webob.Request.blank("/", {key: request.env.get(key, "") for key in _TARGET}, headers=tokens)
        try:
            with waiting_for("Keystone"):
                status = probe.get_response(self._middleware).status_code
        except exceptions.ClientException as error:
            LOG.error("Cannot check a token with Keystone: %s", error)
            status = 503
        if status >= 500:
            raise ApiError(503, "Keystone is unavailable, or refuses the service's account")
        told = probe.headers
        if status != 204 or told.get("X-Identity-Status") != "Confirmed":
            return None
        attributes = {
            "user_id": told.get("X-User-Id"),
            "user_domain_id": told.get("X-User-Domain-Id"),
            "project_id": told.get("X-Project-Id"),
            "project_domain_id": told.get("X-Project-Domain-Id"),
            "is_admin_project": told.get("X-Is-Admin-Project") == "True",
        }
        return Principal(told["X-User-Name"], tuple(filter(None, (told.get("X-Roles") or "").split(","))), attributes)


def _accept(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    start_response("204 No Content", [])
    return []
