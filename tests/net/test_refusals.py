import pytest
import requests

from drydock.net.refusals import fault_of, retry_after
from drydock.objects.errors import BusyError, DrydockError, TransientError


def reply(status, headers):
    response = requests.Response()
    response.status_code = status
    response.headers.update(headers)
    return response


@pytest.mark.parametrize(
    ("status", "headers", "kind"),
    [
        (429, {}, BusyError),
        (503, {}, BusyError),
        (409, {"Retry-After": "5"}, BusyError),
        (500, {}, TransientError),
        (401, {"Retry-After": "5"}, DrydockError),
        (400, {}, DrydockError),
    ],
)
def test_a_refusal_is_busy_passing_or_final(status, headers, kind):
    assert type(fault_of(reply(status, headers), "no")) is kind


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "20"}, 20),
        ({"Retry-After": "Thu, 01 Jan 1970 00:01:30 GMT", "Date": "Thu, 01 Jan 1970 00:01:00 GMT"}, 30),
        ({"Retry-After": "Thu, 01 Jan 1970 00:01:30 GMT"}, 0),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "-1"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(headers, seconds):
    assert retry_after(reply(503, headers)) == seconds
