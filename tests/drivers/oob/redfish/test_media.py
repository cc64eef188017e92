from xml.etree import ElementTree

import pytest

from drydock.objects.errors import BusyError, DrydockError, TransientError

ISO = "http://192.0.2.1/boot.iso"


def test_a_bmc_that_wants_the_protocol_named_gets_it(server, driver, slots):
    missing = server.error(400, message="The parameter TransferProtocolType is missing.")
    server.quirk = lambda r: missing if "Insert" in r.path and "TransferProtocolType" not in r.body else None
    driver.boot_from_image(server.bmc(), ISO, None)
    assert server.accepted[0][1] == {"Image": ISO, "TransferProtocolType": "HTTP"}


def test_another_image_is_taken_out_first(server, driver, slots):
    slots[1] |= {"Inserted": True, "Image": "http://192.0.2.1/other.iso"}
    driver.boot_from_image(server.bmc(), ISO, None)
    assert [slot["Image"] for slot in slots] == [ISO, None]


def test_a_drive_that_refuses_is_passed_over(server, driver, slots):
    server.quirk = lambda request: server.error(400) if request.path.startswith("/media/1/Actions") else None
    driver.boot_from_image(server.bmc(), ISO, None)
    assert [slot["Inserted"] for slot in slots] == [False, True]


def test_when_every_drive_refuses_the_boot_device_stays(server, driver, slots):
    server.quirk = lambda request: server.error(400, message="Cannot mount.") if "Insert" in request.path else None
    with pytest.raises(DrydockError, match="Cannot mount"):
        driver.boot_from_image(server.bmc(), ISO, None)
    assert server.accepted == []


def test_a_request_that_had_no_effect_is_no_success(server, driver, slots):
    server.quirk = lambda request: (204,) if "/Actions/" in request.path else None
    with pytest.raises(TransientError, match="not show"):
        driver.boot_from_image(server.bmc(), ISO, None)
    slots[0]["Inserted"] = True
    with pytest.raises(TransientError, match="still holds"):
        driver.eject_image(server.bmc())


@pytest.mark.parametrize("needed", ["TransferMethod", "WriteProtected", "UserName"])
def test_the_body_that_a_bmc_took_is_sent_first_next_time(server, driver, slots, needed):
    server.quirk = lambda r: server.error(400) if "Insert" in r.path and needed not in r.body else None
    driver.boot_from_image(server.bmc(), ISO, None)
    driver.eject_image(server.bmc())
    server.requests.clear()
    driver.boot_from_image(server.bmc(), ISO, None)
    assert [needed in request.body for request in server.seen("POST")] == [True]


def test_an_insert_that_is_slow_to_show_is_not_sent_again(server, driver, slots):
    server.quirk = lambda request: (204,) if "Insert" in request.path else None
    for _ in range(2):
        with pytest.raises(BusyError, match="not show"):
            driver.boot_from_image(server.bmc(), ISO, None)
    slots[0] |= {"Inserted": True, "Image": "boot.iso"}
    driver.boot_from_image(server.bmc(), ISO, None)
    assert len(server.seen("POST")) == 1
    assert server.system["Boot"]["BootSourceOverrideTarget"] == "Cd"


def test_a_missing_licence_is_named_and_nothing_else_is_tried(server, driver, slots):
    server.quirk = lambda r: server.error(403, "SMC.1.0.OemLicenseNotPassed") if "Insert" in r.path else None
    with pytest.raises(DrydockError, match=r"OemLicenseNotPassed.*oob\.virtual_media"):
        driver.boot_from_image(server.bmc(), ISO, None)
    assert len({(request.path, str(request.body)) for request in server.seen("POST")}) == 1


def as_idrac(server, firmware, has_import=True):
    server.system.update(Manufacturer="Dell Inc.", Links={"ManagedBy": [{"@odata.id": "/idrac"}]})
    action = {"OemManager.v1_0_0#OemManager.ImportSystemConfiguration": {"target": "/idrac/Actions/Import"}}
    actions = {"Oem": action} if has_import else {}
    server.documents["/idrac"] = {"Id": "iDRAC.Embedded.1", "FirmwareVersion": firmware, "Actions": actions}


@pytest.mark.parametrize(
    ("firmware", "target"), [("2.86.86.86", "ALL"), ("5.10.00.00", "ALL"), ("1.20.25.00", ["ALL"])]
)
def test_an_idrac_to_which_cd_is_the_physical_drive_gets_dells_action(server, driver, slots, firmware, target):
    as_idrac(server, firmware)
    server.quirk = lambda r: (
        server.error(400) if "Import" in r.path and r.body["ShareParameters"]["Target"] != target else None
    )
    driver.boot_from_image(server.bmc(), ISO, None)
    component = ElementTree.fromstring(server.documents["/idrac"]["ImportBuffer"]).find("Component")
    assert component.get("FQDD") == "iDRAC.Embedded.1"
    assert {one.get("Name"): one.text for one in component} == {
        "ServerBoot.1#BootOnce": "Enabled",
        "ServerBoot.1#FirstBootDevice": "VCD-DVD",
    }
    assert server.seen("PATCH") == []


def test_such_an_idrac_without_the_action_is_refused(server, driver, slots):
    as_idrac(server, "2.30.30.30", has_import=False)
    with pytest.raises(DrydockError, match=r"2\.30\.30\.30.*oob\.virtual_media"):
        driver.boot_from_image(server.bmc(), ISO, None)
    assert server.seen("PATCH") == []


def test_an_idrac_gets_a_new_boot_mode_after_the_import_which_its_job_would_block(server, driver, slots):
    as_idrac(server, "5.10.00.00")
    server.system["Boot"]["BootSourceOverrideMode"] = "Legacy"
    driver.boot_from_image(server.bmc(), ISO, "uefi")
    assert [path.rpartition("/")[2] for path, _ in server.accepted] == ["InsertMedia", "Import", "1"]
    assert server.system["Boot"]["BootSourceOverrideMode"] == "UEFI"


def test_what_would_fail_a_boot_from_cd_is_found_with_no_write(server, driver, slots):
    as_idrac(server, "2.86.86.86")
    driver.check_virtual_media(server.bmc())
    as_idrac(server, "2.30.30.30", has_import=False)
    with pytest.raises(DrydockError, match="ImportSystemConfiguration"):
        driver.check_virtual_media(server.bmc())
    del server.system["VirtualMedia"]
    with pytest.raises(DrydockError, match="no virtual CD drive"):
        driver.check_virtual_media(server.bmc())
    assert server.accepted == []
