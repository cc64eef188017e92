"""The `promenade` driver: Airship's Promenade sets the labels."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast
from urllib.parse import quote

import requests
from oslo_config import cfg

from drydock.drivers.kubernetes.interface import kubernetes_name
from drydock.drivers.plugin import Environment
from drydock.net.http import root_cause, without_password
from drydock.net.keystone import ServiceAccount, http_session, login_options
from drydock.net.limits import OutOfTimeError
from drydock.net.refusals import fault_of, retry_after
from drydock.objects.errors import DrydockError, TransientError

SECTION = "promenade_driver"
_API_PATH = "/api/v1.0"
_QUOTED_CHARACTERS = 500
_OPTIONS = (
    cfg.URIOpt("endpoint_override", schemes=["http", "https"], help="Promenade's URL, instead of the catalog's."),
    cfg.StrOpt("service_type", default="kubernetesprovisioner", help="Promenade's type in the Keystone catalog."),
    cfg.ListOpt("valid_interfaces", default=["internal", "public"], help="Catalog interfaces, the preferred first."),
    cfg.StrOpt("region_name", help="The catalog region to look in."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one request to Promenade may take in all."),
)


class PromenadeDriver:
    """The Kubernetes driver that asks Promenade to set labels."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {
        SECTION: (*login_options(), *_OPTIONS),
        **ServiceAccount.OPTIONS,
    }

    def __init__(self, environment: Environment) -> None:
        conf = environment.conf
        self._settings = conf[SECTION]
        self._account = ServiceAccount.from_config(conf, SECTION) or ServiceAccount.from_config(conf)
        self._http = http_session(self._settings, self._settings.timeout, environment.threads)

    def set_labels(self, node_name: str, labels: Mapping[str, str]) -> None:
        root = self._root()
        url = f"{root}/node-labels/{quote(kubernetes_name(node_name), safe='')}"
        token = self._account.token() if self._account else None
        response = self._put(url, labels, token)
        if response.status_code == 401 and self._account:
            response = self._put(url, labels, self._account.token(rejected=token))
        status = _status_of(response)
        if response.status_code == 200 and status.get("status") == "Success":
            return
        message = f"Promenade at {without_password(root)} answered HTTP {response.status_code}: {_cause(status)}"
        # Promenade has a 503 for whatever Kubernetes refuses, even a bad label, so that one does not mean "busy".
        if _details(status).get("errorType") == "KubernetesApiError" and retry_after(response) is None:
            raise TransientError(message)
        raise fault_of(response, message)

    def close(self) -> None:
        self._http.close()
        if self._account:
            self._account.close()

    def _root(self) -> str:
        settings = self._settings
        url: str | None = settings.endpoint_override
        if url is None:
            if self._account is None:
                raise DrydockError(
                    f"Promenade cannot be found: set [{SECTION}] endpoint_override, "
                    "or give [keystone_authtoken] an account whose catalog lists it"
                )
            url = self._account.endpoint(settings.service_type, settings.valid_interfaces, settings.region_name)
        return url.rstrip("/").removesuffix(_API_PATH) + _API_PATH

    def _put(self, url: str, labels: Mapping[str, str], token: str | None) -> requests.Response:
        # Promenade refuses a content type that names a charset.
        headers = {"Content-Type": "application/json"} | ({"X-Auth-Token": token} if token else {})
        http, request = self._http, requests.PreparedRequest()
        try:
            request.prepare("PUT", url, {**http.headers, **headers}, data=json.dumps(dict(labels)))
            # The adapter follows no redirect, and spares each of a thousand calls the session's work on cookies.
            return http.get_adapter(url).send(request, verify=cast(bool | str, http.verify), cert=http.cert)
        except (OSError, OutOfTimeError) as error:
            is_passing = isinstance(error, requests.RequestException | OutOfTimeError)
            fault = (
                TransientError if is_passing and not isinstance(error, requests.exceptions.SSLError) else DrydockError
            )
            raise fault(f"cannot reach Promenade at {without_password(url)}: {root_cause(error)}") from error


def _status_of(response: requests.Response) -> Mapping[str, Any]:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _details(status: Mapping[str, Any]) -> Mapping[str, Any]:
    details = status.get("details")
    return details if isinstance(details, dict) else {}


def _cause(status: Mapping[str, Any]) -> str:
    details = _details(status)
    entries = details.get("messageList")
    said = [status.get("message")]
    said += [entry.get("message") for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    words = "; ".join(dict.fromkeys(str(message) for message in said if message))
    fallback = details.get("errorType") or status.get("status") or "its reply is not a Status"
    return str(words or fallback)[:_QUOTED_CHARACTERS]
