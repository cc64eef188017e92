"""What a refusal is taken to mean, and how it is quoted."""

import json

import pytest
import requests

from drydock.drivers.oob.redfish.replies import refusal
from drydock.objects.errors import BusyError, TransientError


def refusal_of(status, body, **headers):
    response = requests.Response()
    response.status_code, response.url = status, "https://192.0.2.1/redfish/v1/Systems/1"
    response.request = requests.Request("PATCH", response.url).prepare()
    response._content = body if isinstance(body, bytes) else json.dumps(body).encode()
    response.headers.update(headers)
    return refusal(response)


def extended(**message):
    return {"error": {"code": "Base.1.8.GeneralError", "@Message.ExtendedInfo": [message]}}


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, extended(MessageID="iLO.0.10.UnableToModifyDuringSystemPOST")),
        (400, {"Messages": [{"MessageID": "iLO.0.10.InvalidOperationForSystemState"}]}),
        (500, extended(MessageId="IDRAC.2.8.SYS518")),
        (400, extended(Message="The maximum number of user sessions is reached.")),
        (409, {}),
        (429, b""),
        (502, b"<html>"),
    ],
)
def test_a_bmc_has_many_ways_to_say_that_it_is_busy(status, body):
    error = refusal_of(status, body, **{"Retry-After": "12"})
    assert error.retry_after == 12
    assert isinstance(refusal_of(status, body), BusyError)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (extended(MessageID="Base.0.10.PropertyUnknown", MessageArgs=["Mode"]), "Base.0.10.PropertyUnknown Mode"),
        (extended(Message="Locked\ndown.", Resolution="Turn lockdown off."), "Locked down. (Turn lockdown off.)"),
        ({"@Message.ExtendedInfo": {"Message": "No.", "Resolution": "None."}}, "No."),
        ({"error": {"code": "X.1", "message": "No."}}, "X.1 No."),
        ({"error": {"code": "X.1", "message": "No.", "@Message.ExtendedInfo": [{"MessageId": "X.1"}]}}, "X.1 No."),
        ({"error": "No."}, "No."),
        (b"<html><title>Bad Request</title>X-Auth-Token: secret</html>", "Bad Request"),
    ],
)
def test_a_refusal_is_quoted_wherever_its_words_are(body, words):
    error = refusal_of(400, body)
    assert str(error) == f"PATCH /redfish/v1/Systems/1 drew HTTP 400: {words}"
    assert not isinstance(error, TransientError)
