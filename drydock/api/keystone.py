"""Authentication by Keystone, through keystonemiddleware.

The middleware is not put in front of the app. It is handed a request of our own making that holds only the
tokens. So no identity header from a caller can reach it, and open routes work while Keystone is down.
"""

from collections.abc import Callable, Sequence
from typing import Any

import falcon
import webob
from keystoneauth1 import exceptions
from keystonemiddleware import auth_token
from oslo_config import cfg

from drydock.api.authentication import Principal
from drydock.objects.errors import ConfigurationError

_CONNECT_SECONDS = 10
_TOKEN_HEADERS = ("X-Auth-Token", "X-Service-Token")


class KeystoneTokens:
    def __init__(self, config_files: Sequence[str]) -> None:
        # The middleware registers options that outgoing logins also have, so it gets a ConfigOpts of its own.
        conf = cfg.ConfigOpts()
        conf([], project="drydock", default_config_files=list(config_files), default_config_dirs=[])
        try:
            conf.register_opts(dict(auth_token.list_opts())["keystone_authtoken"], "keystone_authtoken")
            conf.set_default("http_connect_timeout", _CONNECT_SECONDS, "keystone_authtoken")
            # Delaying the decision would make an outage look like a wrong token.
            settings = {"oslo_config_config": conf, "delay_auth_decision": False, "include_service_catalog": False}
            self._middleware = auth_token.AuthProtocol(_accept, settings)
        except cfg.Error:
            raise ConfigurationError("[keystone_authtoken] has a value that cannot be read. Write a $ as $$") from None
        except exceptions.ClientException as error:
            raise ConfigurationError(f"[keystone_authtoken]: {error}") from error

    def principal_of(self, request: falcon.Request) -> Principal | None:
        tokens = {name: value for name in _TOKEN_HEADERS if (value := request.get_header(name))}
        if "X-Auth-Token" not in tokens:
            return None
        probe = webob.Request.blank("/", headers=tokens)
        status = probe.get_response(self._middleware).status_code
        if status >= 500:
            raise falcon.HTTPServiceUnavailable(description="Keystone is unavailable, or refuses the service's account")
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
