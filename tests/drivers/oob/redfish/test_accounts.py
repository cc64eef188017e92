"""The request that changes a password, on a scripted BMC and on the recorded ones' accounts."""

import json
from contextlib import closing

import pytest

from drydock.drivers.accounts.files import HistoryFiles
from drydock.drivers.accounts.interface import PasswordChangeRequiredError, WrongPasswordError
from drydock.drivers.accounts.ledger import LoginLedger
from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.drivers.plugin import Environment
from drydock.objects.errors import DrydockError
from tests.support.data import DATA, needs_data
from tests.support.plugins import configured

SERVICE = "/redfish/v1/AccountService"
NEW = "New-Passw0rd-16!"


def with_accounts(server, documents):
    server.documents["/redfish/v1"]["AccountService"] = {"@odata.id": SERVICE}
    server.documents |= documents
    server.quirk = lambda request: (204,) if request.method == "PATCH" else None


def recorded_accounts(maker):
    path = DATA / "redfish" / maker / "hardware.json"
    return {key.rstrip("/"): value for key, value in json.loads(path.read_text()).items() if key.startswith(SERVICE)}


@needs_data
@pytest.mark.parametrize(
    ("maker", "user", "account"),
    [
        ("dell-idrac", "root", "2"),
        ("hpe-ilo", "tests_admin", "2"),
        ("lenovo-xcc", "root", "1"),
        ("supermicro", "tests_admin", "4"),
        ("openbmc-nvidia-gb200", "root", "root"),
        ("ami-nvidia-dgx", "admin", "1"),
    ],
)
def test_the_account_is_found_by_its_name_in_each_recording(server, driver, maker, user, account):
    with_accounts(server, recorded_accounts(maker))
    patched = server.quirk
    server.sessions.add("any")
    server.quirk = lambda r: (201, {}, {"X-Auth-Token": "any"}) if r.method == "POST" else patched(r)
    driver.change_password(server.bmc(account=user), NEW)
    assert [(one.path, one.body) for one in server.seen("PATCH")] == [
        (f"{SERVICE}/Accounts/{account}", {"Password": NEW})
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"MaxPasswordLength": 15}, "at most 15"),
        ({"MinPasswordLength": 17}, "at least 17"),
        ({}, "no account named 'root'"),
    ],
)
def test_nothing_is_sent_for_a_password_that_might_be_cut_short_or_an_account_that_is_not_listed(
    server, driver, settings, cause
):
    with_accounts(server, {SERVICE: settings})
    with pytest.raises(DrydockError, match=cause):
        driver.change_password(server.bmc(), NEW)
    assert (server.seen("PATCH"), server.sessions) == ([], set())


@pytest.mark.parametrize("status", [401, 403])
def test_a_bmc_that_opens_no_session_before_its_first_change_takes_it_with_basic_authentication(server, driver, status):
    with_accounts(server, {})
    own = f"{SERVICE}/Accounts/7"
    demand = server.error(status, "Base.1.8.PasswordChangeRequired", f"PATCH the password at the URI '{own}'.")
    server.quirk = lambda r: (
        (204,) if (r.method, r.path) == ("PATCH", own) else None if r.path == "/redfish/v1" else demand
    )
    with pytest.raises(PasswordChangeRequiredError):
        driver.log_in_afresh(server.bmc())
    driver.change_password(server.bmc(), NEW)
    assert [(one.path, "Authorization" in one.headers) for one in server.seen("PATCH")] == [(own, True)]


def test_without_sessions_each_refusal_is_counted_all_the_same(server, tmp_path):
    guard = LoginLedger(HistoryFiles(tmp_path), 60).guard
    server.quirk = lambda request: (404,) if request.method == "POST" else None
    with closing(
        RedfishDriver(Environment(configured(RedfishDriver.options), tmp_path, 1, guard_login=guard))
    ) as driver:
        driver.power_state(server.bmc())
        server.requests.clear()
        server.quirk = lambda request: server.error(401)
        for _ in range(4):
            with pytest.raises(WrongPasswordError):
                driver.power_state(server.bmc())
    assert len(server.requests) == 2
