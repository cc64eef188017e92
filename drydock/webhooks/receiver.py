"""One URL that takes events."""

import hashlib
import time
from contextlib import closing
from pathlib import Path

import requests
from oslo_config import cfg

from drydock.net.http import LimitedAdapter, limited_session, origin_of, root_cause
from drydock.net.refusals import retry_after
from drydock.net.tls import trusting
from drydock.objects.errors import BusyError, ConfigurationError, DrydockError, TransientError
from drydock.store.queue.outbox import Delivery
from drydock.webhooks.signing import keys_in, signed_headers


class Receiver:
    """A client for one receiver. A URL's path is often its password, so only `name` is ever shown or stored."""

    def __init__(self, url: str, secret_file: Path, adapter: LimitedAdapter) -> None:
        _, host, port = origin_of(url)
        self.name = f"{host}:{port}/{hashlib.sha256(url.encode()).hexdigest()[:12]}"
        self._url = url
        self._secret_file = secret_file
        self._session = limited_session(adapter)

    def send(self, delivery: Delivery) -> None:
        """Raise a DrydockError unless it answers 2xx. The reply's body is never read."""
        body = delivery.body.encode()
        headers = signed_headers(keys_in(self._secret_file), delivery.id, body, time.time())
        headers |= {"Content-Type": "application/json", "User-Agent": "drydock"}
        try:
            # `requests` reads the whole body of a redirect, even one that it does not follow. Its adapter does not.
            request = self._session.prepare_request(requests.Request("POST", self._url, headers, data=body))
            response = self._session.get_adapter(self._url).send(request, stream=True)
        except requests.RequestException as error:
            raise TransientError(root_cause(error)) from None
        with closing(response):
            if not 200 <= response.status_code < 300:
                raise BusyError(f"it answered HTTP {response.status_code}", retry_after(response))


def configured_receivers(section: cfg.ConfigOpts.GroupAttr) -> list[Receiver]:
    """Check `[webhooks]`, and return a receiver for each distinct URL."""
    if not (urls := list(dict.fromkeys(filter(None, section.urls)))):
        return []
    for position, url in enumerate(urls, 1):
        if not _is_usable(url):
            raise ConfigurationError(
                f"[webhooks] urls: entry {position} is not an http:// or https:// URL. Separate URLs with commas"
            )
    if not section.secret_file:
        raise ConfigurationError("[webhooks] urls needs secret_file, since every event is signed")
    secret_file = Path(section.secret_file).expanduser().absolute()
    keys_in(secret_file)
    try:
        tls = trusting(section.ca_file or None)
    except DrydockError as error:
        raise ConfigurationError(f"[webhooks] ca_file: {error}") from error
    return [Receiver(url, secret_file, LimitedAdapter(section.timeout, 1, tls)) for url in urls]


def _is_usable(url: str) -> bool:
    try:
        scheme, host, _ = origin_of(url)
        requests.Request("POST", url).prepare()
    except (DrydockError, requests.RequestException, UnicodeError):
        return False
    return scheme in ("http", "https") and bool(host) and url.isprintable() and " " not in url
