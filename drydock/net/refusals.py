"""Tells from an HTTP refusal whether, and when, to ask again."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import requests

from drydock.objects.errors import BusyError, DrydockError, TransientError

_BUSY_STATUSES = (429, 503)
# These are about the request or the account, so no wait will help, whatever the reply's headers say.
_FINAL_STATUSES = (401, 404, 405, 501)


def fault_of(response: requests.Response, message: str) -> DrydockError:
    """Return the error, with the text `message`, that has a step wait, try a few times more, or fail at once."""
    status, wait = response.status_code, retry_after(response)
    if status in _BUSY_STATUSES or (wait is not None and status >= 400 and status not in _FINAL_STATUSES):
        return BusyError(message, wait)
    return TransientError(message) if status >= 500 and status != 501 else DrydockError(message)


def retry_after(response: requests.Response) -> float | None:
    """Return the seconds that the `Retry-After` header asks for, or None if it is missing or malformed."""
    header = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header):
        return float(header)
    if (then := _date(header)) is None:
        return None
    # The date is by the server's clock, and a BMC's may be years out.
    now = _date(response.headers.get("Date", "")) or datetime.now(UTC)
    return max((then - now).total_seconds(), 0)


def _date(header: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
