"""BMCs that answer a write with 202, and carry it out later or never."""

import pytest

from drydock.drivers.oob.redfish import quirks
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.machines import BootDevice, PowerState

ISO = "http://192.0.2.1/boot.iso"
NO_ROUTE = {"Messages": [{"MessageId": "Base.1.8.CouldNotEstablishConnection", "Message": "No route."}]}


class Tasks:
    """Has a scripted BMC answer each write with a task, which runs until the test ends it."""

    def __init__(self, server):
        self.writes = []
        self.reply = None
        self._server = server
        server.quirk = self

    def __call__(self, request):
        if request.path == "/monitor":
            return self.reply
        if request.method in ("POST", "PATCH") and "Sessions" not in request.path:
            self.writes.append(request)
            self.reply = (202, {"TaskState": "Running"}, {"Retry-After": "7"})
            return 202, None, {"Location": "https://bmc.invalid/monitor"}
        return None

    def complete(self):
        self._server.carry_out(self.writes[-1])
        self.reply = (200, {"TaskState": "Completed"})


@pytest.fixture
def tasks(server):
    return Tasks(server)


def test_each_write_of_a_change_is_sent_once_and_awaited(server, driver, slots, tasks):
    slots[0] |= {"Inserted": True, "Image": "http://192.0.2.1/other.iso"}
    for _ in range(3):
        for _ in range(2):
            with pytest.raises(BusyError, match="is Running") as caught:
                driver.boot_from_image(server.bmc(), ISO, None)
        assert caught.value.retry_after == 7
        tasks.complete()
    driver.boot_from_image(server.bmc(), ISO, None)
    assert [write.path.rpartition("/")[2] for write in tasks.writes] == ["EjectMedia", "InsertMedia", "1"]


@pytest.mark.parametrize(
    "ending",
    [
        (200, {"TaskState": "Exception", "TaskStatus": "OK", **NO_ROUTE}),
        (200, {"TaskState": "Completed", "TaskStatus": "Critical", **NO_ROUTE}),
        (200, {"JobState": "Failed", "Message": "No route."}),
        (400, {"error": {"message": "No route."}}),
    ],
)
def test_a_failed_task_is_final_and_quoted(server, driver, slots, tasks, ending):
    with pytest.raises(BusyError):
        driver.boot_from_image(server.bmc(), ISO, None)
    tasks.reply = ending
    with pytest.raises(DrydockError, match=r"InsertMedia failed: .*No route") as caught:
        driver.boot_from_image(server.bmc(), ISO, None)
    assert not isinstance(caught.value, TransientError)
    assert len(tasks.writes) == 1


def test_a_task_that_objects_to_the_form_leads_to_the_next(server, driver, tasks):
    server.system["Boot"]["BootSourceOverrideMode"] = "UEFI"
    with pytest.raises(BusyError):
        driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    tasks.reply = (200, {"TaskState": "Exception", "Messages": [{"MessageId": "Base.1.8.PropertyMissing"}]})
    with pytest.raises(BusyError):
        driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    tasks.complete()
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    assert [len(write.body["Boot"]) for write in tasks.writes] == [2, 3]


@pytest.mark.parametrize("hiccup", [(503,), (404,)])
def test_a_task_that_cannot_be_read_for_a_moment_is_not_posted_again(server, driver, slots, tasks, hiccup, monkeypatch):
    monkeypatch.setattr(quirks, "TASK_APPEARS_SECONDS", 3600)
    for _ in range(3):
        with pytest.raises(BusyError):
            driver.boot_from_image(server.bmc(), ISO, None)
        tasks.reply = hiccup
    assert len(tasks.writes) == 1


def test_a_task_that_has_vanished_proves_nothing(server, driver, slots, tasks, monkeypatch):
    monkeypatch.setattr(quirks, "TASK_APPEARS_SECONDS", 0)
    with pytest.raises(BusyError):
        driver.boot_from_image(server.bmc(), ISO, None)
    tasks.reply = (404,)
    with pytest.raises(TransientError, match="does not show the image"):
        driver.boot_from_image(server.bmc(), ISO, None)


def test_a_job_that_waits_for_the_next_boot_is_not_waited_for(server, driver, tasks):
    with pytest.raises(BusyError):
        driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    tasks.complete()
    tasks.reply = (202, {"TaskState": "Starting", "Oem": {"Dell": {"JobState": "Scheduled"}}})
    driver.set_boot_device(server.bmc(), BootDevice.NETWORK, None)
    assert len(tasks.writes) == 1


def test_an_eject_is_not_overtaken_by_an_insert_that_was_given_up(server, driver, slots, tasks):
    with pytest.raises(BusyError):
        driver.boot_from_image(server.bmc(), ISO, None)
    with pytest.raises(BusyError, match="InsertMedia is Running"):
        driver.eject_image(server.bmc())
    tasks.complete()
    with pytest.raises(BusyError, match="EjectMedia is Running"):
        driver.eject_image(server.bmc())
    tasks.complete()
    driver.eject_image(server.bmc())
    assert not slots[0]["Inserted"]


def test_a_reset_is_not_repeated_while_its_task_runs_but_is_for_a_later_request(server, driver, tasks):
    for count in (1, 2):
        server.system["PowerState"] = "Off"
        for _ in range(2):
            driver.set_power(server.bmc(), PowerState.ON)
            assert driver.power_state(server.bmc()) is PowerState.OFF
        tasks.complete()
        assert driver.power_state(server.bmc()) is PowerState.ON
        assert len(tasks.writes) == count


def test_a_reset_whose_task_fails_is_reported_to_whoever_waits_for_the_power(server, driver, tasks):
    driver.set_power(server.bmc(), PowerState.ON)
    tasks.reply = (200, {"TaskState": "Exception", "Messages": [{"Message": "The power budget is exceeded."}]})
    with pytest.raises(DrydockError, match="power budget"):
        driver.power_state(server.bmc())
    assert driver.power_state(server.bmc()) is PowerState.OFF


def test_a_reset_whose_task_objects_to_the_type_is_followed_by_the_next(server, driver, tasks):
    objection = {"TaskState": "Exception", "Messages": [{"MessageId": "Base.1.8.ActionParameterNotSupported"}]}
    for _ in range(2):
        driver.set_power(server.bmc(), PowerState.ON)
        tasks.reply = (200, objection)
        assert driver.power_state(server.bmc()) is PowerState.OFF
    with pytest.raises(DrydockError, match="ActionParameterNotSupported"):
        driver.set_power(server.bmc(), PowerState.ON)
    assert [write.body["ResetType"] for write in tasks.writes] == ["On", "ForceOn"]


def test_a_500_from_a_task_is_its_result_only_if_it_stays(server, driver, slots, tasks):
    running, broken = (202, {"TaskState": "Running"}), server.error(500, message="Mount failed.")
    for reply in (None, broken, broken, running, broken, broken):
        tasks.reply = reply
        with pytest.raises(BusyError):
            driver.boot_from_image(server.bmc(), ISO, None)
    with pytest.raises(DrydockError, match=r"InsertMedia failed: .*Mount failed") as caught:
        driver.boot_from_image(server.bmc(), ISO, None)
    assert not isinstance(caught.value, TransientError)
    assert len(tasks.writes) == 1


def test_a_monitor_is_read_with_its_query(server, driver, slots):
    server.documents["/monitor?id=7"] = {"TaskState": "Exception", **NO_ROUTE}
    server.quirk = lambda request: (202, None, {"Location": "/monitor?id=7"}) if "Insert" in request.path else None
    with pytest.raises(DrydockError, match="No route"):
        driver.boot_from_image(server.bmc(), ISO, None)
