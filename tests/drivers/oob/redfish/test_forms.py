"""BMCs that take a request in only one of its forms."""

import pytest

from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.machines import BootDevice, PowerState

SYSTEM = "/redfish/v1/Systems/1"
TARGET, DURATION, MODE = (f"BootSourceOverride{name}" for name in ("Target", "Enabled", "Mode"))


@pytest.fixture
def boot(server):
    server.system["Boot"][MODE] = "UEFI"
    return server.system["Boot"]


def taking_only(server, is_right, status=400, message_id="Base.1.8.GeneralError"):
    def quirk(request):
        is_wrong = request.method == "PATCH" and not is_right(request.body["Boot"])
        return server.error(status, message_id) if is_wrong else None

    server.quirk = quirk


@pytest.mark.parametrize(
    ("maker", "is_right"),
    [("Acme", lambda sent: MODE in sent), ("Supermicro", lambda sent: MODE not in sent)],
    ids=["wants-the-mode", "refuses-the-mode"],
)
def test_the_wording_that_worked_is_used_for_the_next_device(server, driver, boot, maker, is_right):
    server.system["Manufacturer"] = maker
    taking_only(server, is_right)
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, "uefi")
    driver.set_boot_device(server.bmc(), BootDevice.DISK, "uefi")
    assert [request.body["Boot"][TARGET] for request in server.seen("PATCH")] == ["Pxe", "Pxe", "Hdd"]
    assert boot == {TARGET: "Hdd", DURATION: "Continuous", MODE: "UEFI"}


def test_a_duration_that_is_refused_for_being_set_is_left_out(server, driver, boot):
    boot[DURATION] = "Once"
    taking_only(server, lambda sent: sent.get(DURATION) != "Once")
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    assert server.accepted == [(SYSTEM, {"Boot": {TARGET: "Pxe"}})]


def test_the_disk_is_booted_once_where_it_cannot_be_for_good(server, driver, boot):
    taking_only(server, lambda sent: sent.get(DURATION) == "Once")
    driver.set_boot_device(server.bmc(), BootDevice.DISK, None)
    assert boot == {TARGET: "Hdd", DURATION: "Once", MODE: "UEFI"}


def test_a_refused_disk_override_is_reported_and_leaves_no_other_in_the_way(server, driver, boot):
    boot |= {TARGET: "Pxe", DURATION: "Continuous"}
    taking_only(server, lambda sent: sent[TARGET] != "Hdd", message_id="Base.1.8.PropertyValueNotInList")
    with pytest.raises(DrydockError, match=r"boot from Hdd.*PropertyValueNotInList"):
        driver.set_boot_device(server.bmc(), BootDevice.DISK, None)
    assert boot[DURATION] == "Disabled"


def test_a_change_of_mode_is_never_dropped_to_get_a_request_through(server, driver, boot):
    taking_only(server, lambda sent: MODE not in sent)
    with pytest.raises(DrydockError, match="boot_mode"):
        driver.set_boot_device(server.bmc(), BootDevice.NETWORK, "bios")
    assert server.accepted == []


def test_a_patch_that_was_carried_out_in_part_is_a_refusal(server, driver, boot):
    left_out = {"Boot": {f"{TARGET}@Message.ExtendedInfo": [{"MessageId": "Base.1.8.PropertyNotWritable"}]}}
    server.quirk = lambda request: (200, left_out) if request.method == "PATCH" else None
    with pytest.raises(DrydockError, match="PropertyNotWritable"):
        driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)


@pytest.mark.parametrize(("holds_fields", "taken"), [(True, SYSTEM), (False, "/settings")])
def test_the_other_resource_is_tried(server, driver, holds_fields, taken):
    server.documents["/settings"] = {"Boot": dict(server.system["Boot"]) if holds_fields else {}}
    server.system["@Redfish.Settings"] = {"SettingsObject": {"@odata.id": "/settings"}}
    server.quirk = lambda request: server.error(405) if request.method == "PATCH" and request.path != taken else None
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    assert server.documents[taken]["Boot"][TARGET] == "Pxe"


def test_a_mode_that_an_unknown_maker_resets_is_put_back(server, driver, boot):
    server.quirk = lambda request: boot.update({MODE: "Legacy"}) if request.method == "PATCH" else None
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    driver.set_boot_device(server.bmc(), BootDevice.DISK, None)
    assert [body["Boot"].get(MODE) for _, body in server.accepted] == [None, "UEFI", "UEFI"]


def test_a_mode_that_cannot_be_put_back_is_an_error(server, driver, boot):
    server.quirk = lambda r: (boot.update(r.body["Boot"] | {MODE: "Legacy"}) or (204,)) if r.method == "PATCH" else None
    with pytest.raises(DrydockError, match="changes the boot mode to Legacy"):
        driver.set_boot_device(server.bmc(), BootDevice.NETWORK, "uefi")


def test_a_busy_moment_leads_to_no_other_form(server, driver, boot):
    taking_only(server, lambda sent: False, 503)
    for _ in range(4):
        with pytest.raises(BusyError):
            driver.set_boot_device(server.bmc(), BootDevice.DISK, None)
    assert len({str(request.body) for request in server.seen("PATCH")}) == 1


def test_a_form_that_always_draws_a_500_is_passed_over_in_the_end(server, driver, boot):
    taking_only(server, lambda sent: MODE in sent, 500)
    for _ in range(2):
        with pytest.raises(TransientError, match="HTTP 500"):
            driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    assert boot == {TARGET: "Pxe", DURATION: "Once", MODE: "UEFI"}


@pytest.mark.parametrize(("mode", "sent"), [("UEFI", []), ("Legacy", ["Hdd"])])
def test_a_lenovo_gets_a_disk_override_only_in_legacy_mode(server, driver, boot, mode, sent):
    server.system["Manufacturer"], boot[MODE] = "Lenovo", mode
    driver.set_boot_device(server.bmc(), BootDevice.DISK, None)
    assert [body["Boot"][TARGET] for _, body in server.accepted] == sent


def test_an_asterisk_for_an_etag_is_found_and_kept(server, driver):
    server.headers["ETag"] = '"a1"'
    server.quirk = lambda r: server.error(428) if r.method == "PATCH" and r.headers["If-Match"] != "*" else None
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    driver.set_boot_device(server.bmc(), BootDevice.DISK, None)
    assert [request.headers["If-Match"] for request in server.seen("PATCH")] == ['"a1"', None, "*", "*"]


def test_a_reset_type_that_is_refused_gives_way_to_the_next(server, driver):
    refusal = server.error(400, "Base.1.8.ActionParameterValueNotInList")
    server.quirk = lambda request: refusal if request.body == {"ResetType": "On"} else None
    for state in (PowerState.ON, PowerState.OFF, PowerState.ON):
        driver.set_power(server.bmc(), state)
    assert [request.body["ResetType"] for request in server.seen("POST")] == ["On", "ForceOn", "ForceOff", "ForceOn"]


def test_a_conflict_within_the_request_leads_to_the_next_form(server, driver, boot):
    taking_only(server, lambda sent: MODE in sent, 409, "Base.1.8.PropertyValueConflict")
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    assert boot == {TARGET: "Pxe", DURATION: "Once", MODE: "UEFI"}


def test_a_graceful_shutdown_does_not_become_the_habit(server, driver):
    refusal = server.error(400, "Base.1.8.ActionParameterNotSupported")
    server.quirk = lambda request: refusal if len(server.seen("POST")) == 1 and request.method == "POST" else None
    for _ in range(2):
        server.system["PowerState"] = "On"
        driver.set_power(server.bmc(), PowerState.OFF)
    assert [body["ResetType"] for _, body in server.accepted] == ["GracefulShutdown", "ForceOff"]
