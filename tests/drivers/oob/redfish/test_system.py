"""Power, boot device and identity on BMCs that misbehave as operators have reported."""

import copy
import time

import pytest

from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.machines import BootDevice, PowerState

SYSTEM = "/redfish/v1/Systems/1"
PXE_ONCE = {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}


@pytest.fixture(autouse=True)
def _no_sleeping(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("the driver slept"))


def refusing(server, method, times, *error):
    """Refuse the first `times` requests of one method to the System."""

    def quirk(request):
        earlier = [seen for seen in server.seen(method) if SYSTEM in seen.path]
        if request.method == method and SYSTEM in request.path and len(earlier) <= times:
            return server.error(*error)
        return None

    server.quirk = quirk


def boot_from_network(driver, server, mode=None):
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, mode)


@pytest.mark.parametrize(
    ("offered", "accepted"),
    [('"a1"', '"a1"'), ('W/"a1"', 'W/"a1"'), ('W/"a1"', '"a1"'), ('W/"a1"', None), ('"a1"', None), ("", None)],
)
def test_every_view_of_etags_is_met(server, driver, offered, accepted):
    server.headers["ETag"] = offered
    server.quirk = lambda r: server.error(412) if r.method == "PATCH" and r.headers["If-Match"] != accepted else None
    boot_from_network(driver, server)
    driver.set_power(server.bmc(), PowerState.ON)
    assert server.accepted[0] == (SYSTEM, {"Boot": PXE_ONCE})
    assert [request.headers["If-Match"] for request in server.seen("POST")] == [None]


def test_a_retried_patch_has_a_fresh_etag(server, driver):
    def changed_meanwhile(request):
        if request.method != "PATCH":
            return None
        server.headers["ETag"] = '"new"'
        return None if request.headers["If-Match"] == '"new"' else server.error(412)

    server.headers["ETag"], server.quirk = '"old"', changed_meanwhile
    with pytest.raises(TransientError, match="412"):
        boot_from_network(driver, server)
    boot_from_network(driver, server)
    assert server.system["Boot"] == PXE_ONCE


def test_a_refusal_during_the_self_test_passes(server, driver):
    refusing(server, "PATCH", 3, 400, "iLO.2.15.UnableToModifyDuringSystemPOST")
    for _ in range(3):
        with pytest.raises(TransientError, match="UnableToModifyDuringSystemPOST"):
            boot_from_network(driver, server)
    boot_from_network(driver, server)
    assert server.system["Boot"] == PXE_ONCE


def test_a_refused_value_is_final(server, driver):
    refusing(server, "PATCH", 99, 400, "Base.1.8.PropertyValueNotInList")
    with pytest.raises(DrydockError, match="PropertyValueNotInList") as caught:
        boot_from_network(driver, server)
    assert not isinstance(caught.value, TransientError)


@pytest.mark.parametrize("status", [400, 409])
def test_a_conflict_is_no_success_while_the_machine_is_off(server, driver, status):
    refusing(server, "POST", 1, status, "iLO.2.15.InvalidOperationForSystemState")
    with pytest.raises(TransientError, match="InvalidOperationForSystemState"):
        driver.set_power(server.bmc(), PowerState.ON)
    driver.set_power(server.bmc(), PowerState.ON)
    assert driver.power_state(server.bmc()) is PowerState.ON


@pytest.mark.parametrize("status", [400, 409])
def test_a_conflict_is_a_success_if_the_machine_got_there_first(server, driver, status):
    server.quirk = lambda r: (
        server.system.update(PowerState="On") or server.error(status) if "Reset" in r.path else None
    )
    driver.set_power(server.bmc(), PowerState.ON)
    assert len(server.seen("POST")) == 1


def test_server_errors_may_pass(server, driver):
    refusing(server, "GET", 2, 500)
    for _ in range(2):
        with pytest.raises(TransientError, match="HTTP 500"):
            driver.power_state(server.bmc())
    assert driver.power_state(server.bmc()) is PowerState.OFF


@pytest.mark.parametrize("inline", [True, False])
@pytest.mark.parametrize("offered", [["On", "ForceOff"], ["ForceOn", "GracefulShutdown"]])
def test_only_offered_reset_types_are_sent(server, driver, offered, inline):
    server.documents["/info"] = {"Parameters": [{"Name": "ResetType", "AllowableValues": offered}]}
    advertised = {"ResetType@Redfish.AllowableValues": offered} if inline else {"@Redfish.ActionInfo": "/info"}
    server.system["Actions"]["#ComputerSystem.Reset"] |= advertised
    driver.set_power(server.bmc(), PowerState.ON)
    driver.set_power(server.bmc(), PowerState.OFF)
    assert [body["ResetType"] for _, body in server.accepted] == offered


def test_a_toggle_is_never_sent(server, driver):
    server.system["Actions"]["#ComputerSystem.Reset"]["ResetType@Redfish.AllowableValues"] = ["PushPowerButton"]
    with pytest.raises(DrydockError, match="PushPowerButton"):
        driver.set_power(server.bmc(), PowerState.ON)
    assert server.accepted == []


def test_a_change_under_way_is_not_asked_for_again(server, driver):
    server.system["PowerState"] = "PoweringOn"
    driver.set_power(server.bmc(), PowerState.ON)
    assert (driver.power_state(server.bmc()), server.accepted) == (PowerState.CHANGING, [])


def test_a_system_that_hangs_as_it_shuts_down_can_have_its_power_cut(server, driver):
    server.system["PowerState"] = "PoweringOff"
    driver.request_shutdown(server.bmc())
    driver.set_power(server.bmc(), PowerState.OFF)
    assert [body["ResetType"] for _, body in server.accepted] == ["ForceOff"]


def test_a_shutdown_is_never_replaced_by_a_power_cut(server, driver):
    server.system["PowerState"] = "On"
    server.system["Actions"]["#ComputerSystem.Reset"]["ResetType@Redfish.AllowableValues"] = ["On", "ForceOff"]
    with pytest.raises(DrydockError, match="offers no GracefulShutdown"):
        driver.request_shutdown(server.bmc())
    assert server.accepted == []


def add_baseboard(server, first):
    server.documents["/redfish/v1/Systems/GPU"] = copy.deepcopy(server.system) | {"Id": "GPU"}
    server.documents["/redfish/v1/Systems"]["Members"].insert(
        0 if first else 1, {"@odata.id": "/redfish/v1/Systems/GPU"}
    )


@pytest.mark.parametrize("system_id", [None, "2", "G", ".", "..", "1/../GPU", "/redfish/v1/Systems", "*"])
def test_an_unknown_or_ambiguous_system_is_never_written_to(server, driver, system_id):
    add_baseboard(server, first=True)
    with pytest.raises(DrydockError, match=f"/redfish/v1/Systems/GPU, {SYSTEM}"):
        driver.set_power(server.bmc(**({"system_id": system_id} if system_id else {})), PowerState.ON)
    assert server.accepted == []


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("system_id", ["1", SYSTEM, f"{SYSTEM}/"])
def test_the_named_host_powers_on_beside_a_failing_baseboard(server, driver, first, system_id):
    add_baseboard(server, first)
    server.quirk = lambda request: server.error(503) if "GPU" in request.path else None
    driver.set_power(server.bmc(system_id=system_id), PowerState.ON)
    assert server.accepted == [(f"{SYSTEM}/Actions/Reset", {"ResetType": "On"})]


def test_a_second_page_of_systems_is_seen(server, driver):
    server.documents["/redfish/v1/Systems"]["Members@odata.nextLink"] = "/page2"
    server.documents["/page2"] = {"Members": [{"@odata.id": "/redfish/v1/Systems/2"}]}
    with pytest.raises(DrydockError, match="2 Systems"):
        driver.power_state(server.bmc())


@pytest.mark.parametrize(("fields", "patched"), [(PXE_ONCE, "/settings"), ({"BootOrder": []}, SYSTEM)])
def test_the_settings_resource_is_patched_if_it_holds_the_fields(server, driver, fields, patched):
    server.documents["/settings"] = {"Boot": dict(fields)}
    server.system["@Redfish.Settings"] = {"SettingsObject": {"@odata.id": "/settings"}}
    boot_from_network(driver, server)
    assert server.accepted == [(patched, {"Boot": PXE_ONCE})]


@pytest.mark.parametrize(("mode", "sent"), [(None, None), ("uefi", None), ("bios", "Legacy")])
def test_the_boot_mode_is_sent_only_to_change_it(server, driver, mode, sent):
    server.system["Boot"]["BootSourceOverrideMode"] = "UEFI"
    boot_from_network(driver, server, mode)
    assert server.accepted[0][1]["Boot"].get("BootSourceOverrideMode") == sent


def test_empty_missing_and_usb_interfaces_are_skipped(server, driver):
    nics = {
        "/nics/good": {"MACAddress": "52-54-00-AA-BB-01"},
        "/nics/empty": {"MACAddress": ""},
        "/nics/null": {"MACAddress": None},
        "/nics/usb": {"Id": "usb0", "MACAddress": "be:3a:f2:b6:05:9f"},
    }
    server.documents |= nics | {"/nics": {"Members": [{"@odata.id": path} for path in [*nics, "/nics/gone"]]}}
    server.system["EthernetInterfaces"] = {"@odata.id": "/nics"}
    assert driver.identify(server.bmc()).macs == ("52:54:00:aa:bb:01",)


@pytest.mark.parametrize("status", [200, 400, 500])
@pytest.mark.parametrize(
    "body", [None, "<html>", [], {"error": "text"}, {"Id": "1", "Boot": 3, "Actions": [], "PowerState": {}}]
)
def test_a_reply_of_any_shape_gives_one_of_our_errors(server, driver, status, body):
    server.quirk = lambda request: (status, body) if request.path == SYSTEM else None
    expected = {200: (DrydockError, TransientError), 400: DrydockError, 500: TransientError}[status]
    with pytest.raises(expected, match="the BMC at"):
        driver.set_power(server.bmc(), PowerState.ON)
    with pytest.raises(expected, match="the BMC at"):
        boot_from_network(driver, server)
