"""Turns an Airflow connection into a client."""

from typing import Any

from airflow.sdk import BaseHook

from drydock.client import ClientError, DrydockClient, DrydockSession
from drydock.client.keystone import KeystoneLogin

DEFAULT_CONNECTION = "drydock_default"
_KEYSTONE_EXTRAS = ("auth_url", "project_name", "project_id", "user_domain_name", "project_domain_name")


class DrydockHook(BaseHook):
    """The connection's password is a token, or with the extra `auth_url` the Keystone password of its login."""

    conn_type = "drydock"
    conn_name_attr = "drydock_conn_id"
    default_conn_name = DEFAULT_CONNECTION
    hook_name = "Drydock"

    def __init__(self, drydock_conn_id: str = DEFAULT_CONNECTION) -> None:
        super().__init__()
        self.drydock_conn_id = drydock_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        labels = {"schema": "Scheme", "login": "Keystone user", "password": "Token or Keystone password"}
        return {"hidden_fields": [], "relabeling": labels}

    def get_conn(self) -> DrydockClient:
        """Use the client in a `with` block."""
        return client_for(self.get_connection(self.drydock_conn_id))

    def test_connection(self) -> tuple[bool, str]:
        try:
            with self.get_conn() as client:
                client.get_tasks(limit=1)
        except ClientError as error:
            return False, str(error)
        return True, "Drydock accepts the connection"


def client_for(connection: Any) -> DrydockClient:
    extra, url = connection.extra_dejson, connection.host or ""
    verify = extra.get("ca_file") or True
    if url and "://" not in url:
        url = f"{connection.schema or 'http'}://{f'[{url}]' if url.count(':') > 1 and url[0] != '[' else url}"
    if url and connection.port:
        url = f"{url.rstrip('/')}:{connection.port}"
    if not extra.get("auth_url"):
        return DrydockClient(DrydockSession.from_url(url, connection.password, verify=verify))
    scope = {name: extra.get(name) for name in _KEYSTONE_EXTRAS}
    login = KeystoneLogin(verify, username=connection.login, password=connection.password, **scope)
    return DrydockClient(DrydockSession.from_url(url or login.service_url(), auth_gen=login, verify=verify))
