"""Requests for RAID volumes, on a scripted BMC."""

import pytest

from drydock.objects.errors import DrydockError
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.storage import Drive

TASKS = "/redfish/v1/TaskService/Tasks"


def links(*paths):
    return [{"@odata.id": path} for path in paths]


def system_of(server):
    return server.documents["/redfish/v1/Systems"]["Members"][0]["@odata.id"]


def test_the_tasks_of_another_system_on_the_bmc_are_not_listed(server, driver):
    system = system_of(server)
    targets = {"own": f"{system}/Storage/c", "theirs": f"{system}0/Storage/c", "shared": "/redfish/v1/Storage/c"}
    server.documents["/redfish/v1"]["TaskService"] = {"@odata.id": "/redfish/v1/TaskService"}
    server.documents["/redfish/v1/TaskService"] = {"Tasks": {"@odata.id": TASKS}}
    server.documents[TASKS] = {"Members": links(*(f"{TASKS}/{name}" for name in targets))}
    for name, target in targets.items():
        server.documents[f"{TASKS}/{name}"] = {"TaskState": "Pending", "Payload": {"TargetUri": f"{target}/Volumes"}}
    assert [job.id for job in driver.read_raid_jobs(server.bmc())] == [f"{TASKS}/own", f"{TASKS}/shared"]


def test_a_refused_volume_is_not_asked_for_in_a_form_that_leaves_the_drives_to_the_bmc(server, driver):
    storage = f"{system_of(server)}/Storage"
    volumes, drive = f"{storage}/c/Volumes", f"{storage}/c/Drives/d"
    server.documents[system_of(server)]["Storage"] = {"@odata.id": storage}
    server.documents |= {
        storage: {"Members": links(f"{storage}/c")},
        f"{storage}/c": {"Id": "c", "Drives": links(drive), "Volumes": {"@odata.id": volumes}},
        volumes: {"Members": []},
        drive: {"Id": "d"},
    }
    server.quirk = lambda request: (400,) if (request.method, request.path) == ("POST", volumes) else None
    operation = Operation(kind="create", controller="c", drives=[Drive(id="d")], name="os", level="RAID0")
    with pytest.raises(DrydockError, match="HTTP 400"):
        driver.change_volumes(server.bmc(), operation)
    sent = [request.body.get("Links") for request in server.seen("POST") if request.path == volumes]
    assert sent == [{"Drives": links(drive)}] * 2
