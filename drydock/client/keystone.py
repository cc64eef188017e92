"""Logs in to Keystone, and finds a service in its catalog."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from drydock.client.errors import ClientError, ClientUnauthorizedError, UnreachableError
from drydock.net.http import root_cause

# keystoneauth1 is slow to import and most callers do without, so each function imports it.
if TYPE_CHECKING:
    from keystoneauth1.session import Session

SERVICE_TYPE = "physicalprovisioner"
_SECONDS = 30


class KeystoneClient:
    """Each method takes a session, or the `auth_info` to make one from."""

    @staticmethod
    def get_ks_session(*, verify: bool | str = True, **auth: Any) -> "Session":
        """`auth` is `auth_url`, a `token` or a `username` and `password`, and the project and domains."""
        from keystoneauth1 import session
        from keystoneauth1.identity import generic

        given = {name: value for name, value in auth.items() if value is not None}
        if "auth_url" not in given:
            raise ClientUnauthorizedError("cannot log in to Keystone without an auth_url")
        if "token" in given:
            scope = {name: value for name, value in given.items() if not name.startswith(("user", "password"))}
            plugin: Any = generic.Token(default_domain_id="default", **scope)
        else:
            plugin = generic.Password(default_domain_id="default", **given)
        # A redirect would carry the password along.
        return session.Session(auth=plugin, verify=verify, timeout=_SECONDS, redirect=False)

    @staticmethod
    def get_token(ks_sess: "Session | None" = None, auth_info: Mapping[str, Any] | None = None) -> str:
        with _talking():
            return str(_session(ks_sess, auth_info).get_token())

    @staticmethod
    def get_endpoint(
        endpoint: str,
        ks_sess: "Session | None" = None,
        auth_info: Mapping[str, Any] | None = None,
        interface: str | list[str] = "internal",
    ) -> str:
        """`endpoint` is a service type, such as `physicalprovisioner`."""
        with _talking():
            return str(_session(ks_sess, auth_info).get_endpoint(service_type=endpoint, interface=interface))


class KeystoneLogin:
    """An `auth_gen`. A session calls it again only after a 401, so each later call logs in anew."""

    def __init__(self, verify: bool | str = True, **auth: Any) -> None:
        self._session = KeystoneClient.get_ks_session(verify=verify, **auth)
        self._has_given_token = False

    def __call__(self) -> list[tuple[str, str]]:
        if self._has_given_token:
            self._session.invalidate()
        self._has_given_token = True
        return [("X-Auth-Token", KeystoneClient.get_token(self._session))]

    def service_url(self) -> str:
        return KeystoneClient.get_endpoint(SERVICE_TYPE, self._session, interface=["internal", "public"])


def _session(ks_sess: "Session | None", auth_info: Mapping[str, Any] | None) -> "Session":
    return ks_sess or KeystoneClient.get_ks_session(**(auth_info or {}))


@contextmanager
def _talking() -> Iterator[None]:
    from keystoneauth1 import exceptions

    try:
        yield
    except exceptions.CatalogException as error:
        raise ClientError(f"the Keystone catalog: {error}", 404) from error
    except (exceptions.ConnectionError, exceptions.DiscoveryFailure, exceptions.HttpServerError) as error:
        raise UnreachableError(f"cannot log in to Keystone: {root_cause(error)}") from error
    except exceptions.ClientException as error:
        raise ClientUnauthorizedError(f"cannot log in to Keystone: {error}") from error
