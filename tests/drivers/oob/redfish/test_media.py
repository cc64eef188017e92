import pytest

from drydock.objects.errors import DrydockError, TransientError

ISO = "http://192.0.2.1/boot.iso"


@pytest.fixture
def slots(server):
    paths = ["/media/1", "/media/2"]
    for path in paths:
        actions = {
            f"#VirtualMedia.{name}": {"target": f"{path}/Actions/{name}"} for name in ("InsertMedia", "EjectMedia")
        }
        server.documents[path] = {
            "Id": path,
            "Name": "CD",
            "MediaTypes": ["DVD"],
            "Inserted": False,
            "Actions": actions,
        }
    server.documents["/media"] = {"Members": [{"@odata.id": path} for path in paths]}
    server.system["VirtualMedia"] = {"@odata.id": "/media"}
    return [server.documents[path] for path in paths]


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
