"""Sessions, certificates and redirects."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.net.limits import time_limit
from drydock.objects.errors import BusyError, ConfigurationError, DrydockError, TransientError
from drydock.objects.machines import PowerState
from tests.support.loopback import self_signed
from tests.support.plugins import build_driver


def is_login(request):
    return request.path.endswith("/Sessions")


def test_failing_and_cancelled_calls_use_one_session_and_leave_none(server, driver):
    server.quirk = lambda request: server.error(500) if len(server.requests) % 7 == 0 else None
    stopped = threading.Event()
    stopped.set()

    def operation(number):
        with suppress(TransientError), time_limit(30, stopped if number % 5 == 0 else None):
            return driver.power_state(server.bmc())

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(operation, range(50))) == {PowerState.OFF, None}
    server.quirk = lambda request: None
    driver.close()
    assert (server.logins, server.sessions) == (1, set())


def test_a_cancel_during_the_login_leaks_no_session(server, driver):
    stop = threading.Event()
    server.quirk = lambda request: stop.set() if is_login(request) else None
    with time_limit(30, stop), pytest.raises(TransientError, match="stopped"):
        driver.power_state(server.bmc())
    driver.close()
    assert (server.logins, server.sessions) == (1, set())


def test_an_expired_session_causes_one_new_login(server, driver):
    driver.power_state(server.bmc())
    server.sessions.clear()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(driver.power_state, [server.bmc()] * 8)) == {PowerState.OFF}
    assert server.logins == 2


def test_lacking_a_privilege_leaks_no_session(server, driver):
    server.quirk = lambda request: server.error(403, "InsufficientPrivilege") if "Reset" in request.path else None
    for _ in range(3):
        with pytest.raises(DrydockError, match="InsufficientPrivilege"):
            driver.set_power(server.bmc(), PowerState.ON)
    assert len(server.sessions) == 1


def test_a_wrong_password_is_tried_once(server, driver):
    with pytest.raises(DrydockError, match="authentication failed"):
        driver.power_state(server.bmc(credential="wrong"))
    assert [request.method for request in server.requests] == ["GET", "POST"]


@pytest.mark.parametrize("reply", [(404,), (405,), (201, {})])
def test_a_bmc_without_sessions_gets_basic_authentication(server, driver, reply):
    server.quirk = lambda request: reply if is_login(request) else None
    assert driver.power_state(server.bmc()) is PowerState.OFF


@pytest.mark.parametrize("status", [400, 401, 503])
def test_a_full_session_table_is_waited_out(server, driver, status):
    full = (*server.error(status, "Base.1.8.SessionLimitExceeded"), {"Retry-After": "20"})
    server.quirk = lambda request: full if is_login(request) else None
    with pytest.raises(BusyError, match="SessionLimitExceeded") as caught:
        driver.power_state(server.bmc())
    assert caught.value.retry_after == 20


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_rejected_login_is_final_and_quoted(server, driver, status):
    headers = {} if status == 400 else {"Retry-After": "30"}
    server.quirk = lambda r: (*server.error(status, message="It is locked."), headers) if is_login(r) else None
    with pytest.raises(DrydockError, match=r"oob\.account.*It is locked") as caught:
        driver.power_state(server.bmc())
    assert not isinstance(caught.value, TransientError)


def test_the_password_is_in_no_error_or_log(server, driver, caplog):
    caplog.set_level(logging.DEBUG)
    driver.set_power(server.bmc(), PowerState.ON)
    server.sessions.clear()
    server.quirk = lambda request: server.error(400, message=f"Bad: {request.body}") if is_login(request) else None
    with pytest.raises(DrydockError, match="Bad") as caught:
        driver.power_state(server.bmc())
    assert "s3cr" not in str(caught.value) + caplog.text


def test_an_untrusted_certificate_stops_the_call_before_any_request(start_bmc, driver, tmp_path):
    server, other = start_bmc(certificate=self_signed(tmp_path)), self_signed(tmp_path, "other")
    for settings in ({}, {"ca_file": str(other.path)}, {"ca_file": str(other.path), "verify": "false"}):
        with pytest.raises(DrydockError, match=r"oob\.ca_file or oob\.fingerprint"):
            driver.power_state(server.bmc(**settings))
    with pytest.raises(DrydockError, match=r"not the one in oob\.fingerprint"):
        driver.power_state(server.bmc(fingerprint=other.fingerprint, verify="false"))
    assert server.requests == []


def test_a_trusted_certificate_for_another_address_is_refused(start_bmc, driver, tmp_path):
    certificate = self_signed(tmp_path, address="192.0.2.1")
    with pytest.raises(DrydockError, match="mismatch"):
        driver.power_state(start_bmc(certificate=certificate).bmc(ca_file=str(certificate.path)))


def test_a_ca_a_pin_or_no_check_works(start_bmc, driver, tmp_path):
    certificate = self_signed(tmp_path)
    server = start_bmc(certificate=certificate)
    for settings in ({"ca_file": str(certificate.path)}, {"fingerprint": certificate.fingerprint}, {"verify": "no"}):
        assert driver.power_state(server.bmc(**settings)) is PowerState.OFF
    for default in (f"ca_file = {certificate.path}", "verify = false"):
        assert build_driver(RedfishDriver, f"[redfish_driver]\n{default}").power_state(server.bmc()) is PowerState.OFF
    with pytest.raises(DrydockError, match="certificate"):
        driver.power_state(server.bmc())


def test_a_missing_ca_file_stops_the_start(tmp_path):
    with pytest.raises(ConfigurationError, match="No such file"):
        build_driver(RedfishDriver, f"[redfish_driver]\nca_file = {tmp_path}/absent")


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_on_the_same_host_keeps_method_and_body(server, driver, status):
    moved = "/redfish/v1/Systems/1/Actions/New.Reset"
    server.quirk = lambda request: (status, None, {"Location": moved}) if request.path.endswith("/Reset") else None
    driver.set_power(server.bmc(), PowerState.ON)
    assert server.accepted == [(moved, {"ResetType": "On"})]


def test_credentials_follow_no_redirect_or_link_elsewhere(server, start_bmc, driver):
    other = start_bmc()
    elsewhere = f"http://127.0.0.1:{other.port}/redfish/v1/Systems/1"
    server.quirk = lambda request: (308, None, {"Location": elsewhere}) if is_login(request) else None
    with pytest.raises(DrydockError, match="no other address"):
        driver.power_state(server.bmc())
    server.quirk = lambda request: None
    server.documents["/redfish/v1/Systems"]["Members"] = [{"@odata.id": elsewhere}]
    with pytest.raises(DrydockError, match="no other address"):
        driver.power_state(server.bmc())
    assert other.requests == []


@pytest.mark.parametrize(
    "settings",
    [
        {"port": "0"},
        {"port": "http"},
        {"verify": "maybe"},
        {"fingerprint": "abc"},
        {"account": ""},
        {"credential": ""},
        {"ca_file": "/ca.pem", "use_ssl": "false"},
    ],
)
def test_a_bad_setting_is_named(server, driver, settings):
    with pytest.raises(DrydockError, match=f"oob.{next(iter(settings))}"):
        driver.power_state(server.bmc(**settings))


@pytest.mark.parametrize("address", [None, "127.0.0.1/path", "user@127.0.0.1"])
def test_a_bad_address_is_refused(server, driver, address):
    with pytest.raises(DrydockError, match="address"):
        driver.power_state(replace(server.bmc(), address=address))
