"""Kept connections, and readings that serve twice, with what must hold all the same."""

import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.oob.redfish import connections, readings
from drydock.drivers.step_calls import StepCall, calling
from drydock.objects.errors import TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.tasks import ResultStatus, Run, StepRecord
from drydock.sim.server import KeptExchange
from tests.support.loopback import serving
from tests.support.site import eventually

UUID, OTHER_UUID = "5f0c1e52-7a1b-4c3d-9e8f-0123456789ab", "6a1d2f63-8b2c-4d4e-af90-123456789abc"


@pytest.fixture(autouse=True)
def on_a_host_of_any_speed(monkeypatch):
    monkeypatch.setattr(readings, "_FRESH_SECONDS", 600)
    monkeypatch.setattr(connections, "_IDLE_SECONDS", 600)


@pytest.fixture
def keeping(server):
    """The scripted BMC, with connections that stay open. `drops` chooses the requests to hang up on."""

    def serve(exchange):
        server.seen_on.append((exchange.command, exchange.count))
        server.sockets.append(exchange.connection)
        if not server.drops(exchange):
            server(exchange)

    server.seen_on, server.sockets, server.drops = [], [], lambda exchange: False
    with ExitStack() as stack:
        server.port = stack.enter_context(serving(serve, kind=KeptExchange))
        yield server


@pytest.fixture
def call():
    with calling(call := StepCall("task", Run())):
        yield call


def after(finished, status=ResultStatus.SUCCESS):
    return Run(history=(StepRecord("step", 1.0, finished, status),))


@pytest.fixture
def bound(server, driver, call):
    server.system["UUID"] = UUID
    bmc = replace(server.bmc(), expected=Identity.of(UUID))
    assert driver.power_state(bmc) is PowerState.OFF
    server.requests.clear()
    return bmc


def test_a_write_gets_a_used_connection_only_after_a_read_has(keeping, driver):
    driver.set_power(keeping.bmc(), PowerState.ON)
    assert keeping.seen_on == [("GET", 1), ("POST", 1), ("GET", 2), ("GET", 3), ("POST", 4)]


def test_a_bmc_that_hangs_up_on_a_used_connection_gets_new_ones(keeping, driver):
    keeping.drops = lambda exchange: exchange.count > 1
    driver.set_power(keeping.bmc(), PowerState.ON)
    assert driver.power_state(keeping.bmc()) is PowerState.ON
    assert [one for one in keeping.seen_on if one[1] > 1] == [("GET", 2)]


def test_a_write_whose_connection_breaks_is_not_sent_again(keeping, driver):
    keeping.drops = lambda exchange: exchange.path.endswith("Reset")
    with pytest.raises(TransientError):
        driver.set_power(keeping.bmc(), PowerState.ON)
    assert keeping.seen_on[-2:] == [("GET", 3), ("POST", 4)]


def test_an_idle_connection_is_closed(keeping, driver, monkeypatch):
    monkeypatch.setattr(connections, "_IDLE_SECONDS", 0.05)
    monkeypatch.setattr(KeptExchange, "timeout", 600)
    driver.power_state(keeping.bmc())
    eventually(lambda: all(one.fileno() == -1 for one in keeping.sockets), "the connections to be closed")


def test_no_connection_is_kept_past_the_limit_on_bmcs(keeping, driver, monkeypatch):
    monkeypatch.setattr(connections, "_MOST_BMCS", 0)
    driver.power_state(keeping.bmc())
    assert {count for _, count in keeping.seen_on} == {1}


def test_a_look_at_the_power_is_the_check_of_the_reset_and_does_not_outlast_it(server, driver, bound):
    driver.set_power(bound, PowerState.ON)
    assert driver.power_state(bound) is PowerState.ON
    assert [request.method for request in server.requests] == ["POST", "GET"]


def test_each_read_back_serves_the_next_step(server, driver, bound, call):
    call.end_with(after(2.0))
    with calling(second := StepCall("task", after(2.0))):
        assert driver.power_state(bound) is PowerState.OFF
    second.end_with(after(3.0))
    with calling(third := StepCall("task", after(3.0))):
        driver.set_boot_device(bound, BootDevice.NETWORK, None)
    third.end_with(after(4.0))
    with calling(StepCall("task", after(4.0))):
        driver.set_power(bound, PowerState.ON)
    assert [request.method for request in server.requests] == ["PATCH", "GET", "POST"]


def test_a_power_cut_has_a_check_in_its_own_step(server, driver, bound, call):
    driver.set_power(bound, PowerState.ON)
    driver.power_state(bound)
    call.end_with(after(2.0))
    server.system["UUID"] = OTHER_UUID
    with calling(StepCall("task", after(2.0))), pytest.raises(WrongMachineError):
        driver.set_power(bound, PowerState.OFF)
    assert server.system["PowerState"] == "On"


@pytest.mark.parametrize(
    ("ended_with", "later"),
    [
        (after(2.0), StepCall("another task", after(2.0))),
        (after(2.0), StepCall("task", after(2.5))),
        (after(None, ResultStatus.INCOMPLETE), StepCall("task", after(None, ResultStatus.INCOMPLETE))),
        (after(2.0, ResultStatus.FAILURE), StepCall("task", after(2.0, ResultStatus.FAILURE))),
        (None, StepCall("task", Run())),
        (after(2.0), None),
    ],
    ids=["another task", "a call elsewhere between", "a wait", "a clean-up", "a call given back", "outside a step"],
)
def test_any_other_call_asks_the_machine(server, driver, bound, call, ended_with, later):
    if ended_with:
        call.end_with(ended_with)
    server.system["PowerState"] = "On"
    with calling(later):
        assert driver.power_state(bound) is PowerState.ON


def test_a_reading_is_no_reason_to_leave_a_reset_out(server, driver, bound):
    server.system["PowerState"] = "On"
    driver.set_power(bound, PowerState.OFF)
    assert server.system["PowerState"] == "Off"


@pytest.mark.parametrize(
    "change",
    [
        lambda driver, bmc: driver.set_power(bmc, PowerState.ON),
        lambda driver, bmc: driver.set_boot_device(bmc, BootDevice.NETWORK, None),
    ],
    ids=["power", "boot device"],
)
def test_another_bmc_at_the_address_takes_no_change_although_the_reading_is_fresh(server, driver, bound, change):
    server.system["UUID"] = OTHER_UUID
    server.sessions.clear()
    with pytest.raises(WrongMachineError):
        change(driver, bound)
    assert server.accepted == []


def test_an_older_reading_is_no_check(server, driver, bound, monkeypatch):
    monkeypatch.setattr(readings, "_FRESH_SECONDS", 0.01)
    time.sleep(0.02)
    server.system["UUID"] = OTHER_UUID
    with pytest.raises(WrongMachineError):
        driver.set_power(bound, PowerState.ON)


def test_without_a_session_each_change_has_its_own_check(server, driver, call):
    del server.documents["/redfish/v1"]["Links"]
    server.system["UUID"] = UUID
    bmc = replace(server.bmc(), expected=Identity.of(UUID))
    driver.power_state(bmc)
    server.system["UUID"] = OTHER_UUID
    with pytest.raises(WrongMachineError):
        driver.set_power(bmc, PowerState.ON)


@pytest.mark.parametrize(
    "expanded", [None, {"Members": [{"@odata.id": "/nics/1"}]}, {"Members": [{"@odata.id": "/nics/1", "Id": "1"}]}]
)
def test_nics_are_read_one_by_one_where_the_bmc_only_claims_to_expand(server, driver, expanded):
    server.documents["/redfish/v1"]["ProtocolFeaturesSupported"] = {"ExpandQuery": {"NoLinks": True}}
    server.system["EthernetInterfaces"] = {"@odata.id": "/nics"}
    server.documents["/nics"] = {"Members": [{"@odata.id": "/nics/1"}]}
    server.documents["/nics/1"] = {"Id": "1", "MACAddress": "3c:fd:fe:01:02:03"}
    server.quirk = lambda request: "$expand" in request.path and ((200, expanded) if expanded else server.error(400))
    identity = driver.identify(server.bmc())
    assert (identity.macs, identity.may_lack_macs) == (("3c:fd:fe:01:02:03",), False)
