"""Reads lists from NetBox through pynetbox. It sends nothing but GET, and only to the address that it was given."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import pynetbox
import requests
from pydantic import ValidationError

from drydock.design.paths import spelled
from drydock.intake.netbox.records import Record
from drydock.net.http import LimitedAdapter, root_cause
from drydock.net.limits import OutOfTimeError, time_limit
from drydock.objects.errors import DrydockError

_Record = TypeVar("_Record", bound=Record)
_PAGE = 500
_VALUES_PER_REQUEST = 50
_MAX_RECORDS = 1_000_000
_LONGEST_QUOTE = 300


class RefusedError(DrydockError):
    """NetBox does not show this list to this token."""


class _Session(requests.Session):
    """A session that keeps the token from going anywhere but to NetBox's own address."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.trust_env = False  # An entry in .netrc would replace the token.
        self.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        self.list_url = ""
        for scheme in ("http://", "https://"):
            self.mount(scheme, LimitedAdapter(seconds))

    def get(self, url: str | bytes, **options: Any) -> requests.Response:
        # NetBox builds `next` from the request as it arrived. Behind a proxy, only the query of that is right.
        if query := urlsplit(str(url)).query:
            url = f"{self.list_url}?{query}"
        elif not self.list_url.startswith(str(url)):
            raise DrydockError("a reply links to a next page that is none")
        response = super().get(url, **options, allow_redirects=False)
        if response.is_redirect:
            elsewhere = response.headers["Location"].partition("?")[0][:_LONGEST_QUOTE]
            raise DrydockError(f"it redirects to {elsewhere!r}, where the token is not sent: give its own address")
        return response


class NetBox:
    """One NetBox, for as long as `connected` lasts."""

    def __init__(self, url: str, token: str | None, session: _Session) -> None:
        self._token = token
        self._session = session
        # pynetbox tells the two kinds of token apart, and pages by offset where NetBox is too old for a cursor.
        self._api = pynetbox.api(url, token=token, pagination="cursor")
        self._api.http_session = session

    def all(self, path: str, model: type[_Record], filters: Mapping[str, Sequence[object]]) -> list[_Record]:
        """Return every page of a list such as `dcim/devices`."""
        app, name = path.split("/")
        endpoint = getattr(getattr(self._api, app), name)
        self._session.list_url = f"{endpoint.url}/"
        found: dict[int, _Record] = {}
        try:
            for reply in endpoint.filter(**filters, limit=_PAGE, fields=",".join(model.model_fields)):
                record = model.model_validate(dict(reply))
                if found.setdefault(record.id, record) is not record:
                    raise DrydockError(f"{path} repeats itself: it changed while it was read, or a proxy drops queries")
                if len(found) > _MAX_RECORDS:
                    raise DrydockError(f"{path} has more than the limit of {_MAX_RECORDS:,} entries: add a filter")
        except pynetbox.RequestError as error:
            raise self._refusal(path, error.req) from None
        except ValidationError as error:
            fault = error.errors()[0]
            raise DrydockError(f"{path} is not as NetBox 4 gives it: {spelled(fault['loc'])}: {fault['msg']}") from None
        except requests.RequestException:
            raise
        except (pynetbox.ContentError, AttributeError, KeyError, TypeError, ValueError):
            raise DrydockError(f"the reply to {path} is not a NetBox list. Is this NetBox's address?") from None
        return list(found.values())

    def with_any(self, path: str, model: type[_Record], name: str, values: Sequence[object]) -> list[_Record]:
        """Ask for a few values at a time, since web servers limit the length of a URL."""
        batches = (values[at : at + _VALUES_PER_REQUEST] for at in range(0, len(values), _VALUES_PER_REQUEST))
        return list({one.id: one for batch in batches for one in self.all(path, model, {name: batch})}.values())

    def _refusal(self, path: str, response: requests.Response) -> DrydockError:
        said = response.text if "json" in response.headers.get("Content-Type", "") else response.reason
        for secret in self._token.split(".") if self._token else ():
            said = said.replace(secret, "***") if secret else said
        message = f"{path}: HTTP {response.status_code}: {said[:_LONGEST_QUOTE]}"
        if response.status_code in (401, 403):  # Only NetBox's own words tell a wrong token from a missing permission.
            remedy = "Check the token and its permissions" if self._token else "Give a token"
            return RefusedError(f"{message}. {remedy}, in NETBOX_TOKEN or with --token-file")
        if response.status_code == 404:
            return RefusedError(f"{message}. Is this NetBox's address?")
        return DrydockError(message)


@contextmanager
def connected(url: str, token: str | None, seconds: float) -> Iterator[NetBox]:
    """All the reading inside must end within `seconds`."""
    if token and not re.fullmatch(r"[!-~]+", token):
        raise DrydockError("NetBox's token holds a space or another stray character: give it alone, with no 'Bearer'")
    try:
        with time_limit(seconds), _Session(seconds) as session:
            yield NetBox(url, token, session)
    except (OutOfTimeError, requests.Timeout):
        raise DrydockError(f"NetBox at {url} did not answer in time: add a filter, or raise --timeout") from None
    except requests.exceptions.SSLError as error:
        raise DrydockError(f"NetBox at {url}: {root_cause(error)}. REQUESTS_CA_BUNDLE names a CA file") from None
    except (OSError, DrydockError) as error:
        cause = "".join(filter(str.isprintable, root_cause(error)))
        raise DrydockError(f"NetBox at {url}: {cause}") from None
