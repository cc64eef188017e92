"""BMCs on which something that an action can do without cannot be read."""

import threading
from dataclasses import replace

import pytest

from drydock.drivers.oob.redfish.service import OptionalReads
from drydock.net.limits import OutOfTimeError, seconds_left, time_limit
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, PowerState

SYSTEM = "/redfish/v1/Systems/1"
MACS = ("00:00:5e:00:53:01", "00:00:5e:00:53:02")
FAILURES = [(500,), (503,), (403,), (401,), (200, "<html>")]


@pytest.fixture
def nics(server):
    server.documents |= {f"/nics/{number}": {"MACAddress": mac} for number, mac in enumerate(MACS)}
    server.documents["/nics"] = {"Members": [{"@odata.id": f"/nics/{number}"} for number in range(2)]}
    server.system["EthernetInterfaces"] = {"@odata.id": "/nics"}


def failing(server, reply, *paths):
    server.quirk = lambda request: reply if request.path in paths else None


@pytest.mark.parametrize("reply", FAILURES)
@pytest.mark.parametrize(("path", "macs"), [("/nics", ()), ("/nics/1", MACS[:1])])
def test_the_identity_holds_what_could_be_read(server, driver, nics, reply, path, macs):
    server.system["SerialNumber"] = "S1"
    failing(server, reply, path)
    identity = driver.identify(server.bmc())
    assert identity.serial == "S1"
    assert identity.macs == macs
    assert identity.may_lack_macs


@pytest.mark.parametrize(("status", "kind"), [(403, TransientError), (500, TransientError), (503, BusyError)])
def test_a_machine_of_which_nothing_can_be_read_is_not_switched(server, driver, nics, status, kind):
    failing(server, (status,), "/nics")
    with pytest.raises(kind, match=f"NICs cannot be read.*HTTP {status}"):
        driver.set_power(replace(server.bmc(), expected=Identity.of(macs=MACS)), PowerState.ON)
    assert server.accepted == []


def test_power_and_boot_need_neither_action_info_nor_settings_nor_manager(server, driver, slots):
    server.system["Actions"]["#ComputerSystem.Reset"]["@Redfish.ActionInfo"] = "/info"
    server.system["@Redfish.Settings"] = {"SettingsObject": {"@odata.id": "/settings"}}
    server.system.update(Manufacturer="Dell Inc.", Links={"ManagedBy": [{"@odata.id": "/manager"}]})
    failing(server, (500,), "/info", "/settings", "/manager", "/media/1")
    driver.boot_from_image(server.bmc(), "http://192.0.2.1/boot.iso", None)
    driver.set_power(server.bmc(), PowerState.ON)
    assert slots[1]["Inserted"]
    assert server.system["Boot"]["BootSourceOverrideTarget"] == "Cd"
    assert server.system["PowerState"] == "On"


def test_drives_that_cannot_be_read_are_not_taken_for_none(server, driver, slots):
    failing(server, (500,), "/media")
    with pytest.raises(TransientError, match="HTTP 500"):
        driver.eject_image(server.bmc())


def test_reads_that_hang_leave_most_of_the_time_and_are_soon_given_up():
    allowed, reads = [], OptionalReads(None)

    def hang():
        allowed.append(seconds_left())
        raise OutOfTimeError("no complete reply in time")

    with time_limit(40):
        assert [reads.attempt(hang) for _ in range(5)] == [None] * 5
    assert len(allowed) == 2
    assert max(allowed) <= 10


def test_a_cancel_is_not_taken_for_a_failed_read():
    stop = threading.Event()
    with time_limit(40, stop), pytest.raises(OutOfTimeError, match="stopped"):
        OptionalReads(None).attempt(lambda: stop.set() or seconds_left())


def test_a_login_during_an_optional_read_lets_no_write_through_unconfirmed(server, driver):
    """The address passes to another BMC, which fails the first attempt to see whose it is."""
    server.system.update({"SerialNumber": "S1", "@Redfish.Settings": {"SettingsObject": {"@odata.id": "/settings"}}})
    hiccups = [(500,)]

    def taken_over(request):
        if request.path == "/settings" and server.logins == 1:
            server.system["SerialNumber"] = "S2"
            return (401,)
        return hiccups.pop() if request.path == SYSTEM and server.logins == 2 and hiccups else None

    server.quirk = taken_over
    with pytest.raises(DrydockError, match="S2"):
        driver.set_boot_device(replace(server.bmc(), expected=Identity.of(serial="S1")), BootDevice.NETWORK, None)
    assert hiccups == []
    assert server.accepted == []
