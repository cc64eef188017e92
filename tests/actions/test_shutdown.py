"""Power-off and reboot that ask the system first."""

from types import SimpleNamespace

import pytest

from drydock.actions.shutdown import ShutdownOptions, await_shutdown, shut_down
from drydock.bodies import checked
from drydock.objects.errors import BadRequestError
from drydock.objects.machines import PowerState
from drydock.sim.faults import Fault
from tests.support.site import eventually, messages_of


def test_a_system_is_asked_first_and_forced_only_after_the_limit_and_a_cancel_leaves_it_running(open_site):
    site = open_site(4)
    for name in ("n1", "n2", "n4"):
        site.machines[name].load_foreign_system()
    site.machines["n2"].faults.add(Fault.IGNORES_SHUTDOWN)
    site.machines["n4"].shutdown_seconds = 600
    slow = site.post("power_off_nodes", "n4", graceful=True, force_after_seconds=900)
    eventually(lambda: site.rack.bmcs["n4"].resets)
    site.request("POST", f"/tasks/{slow}/cancel")

    task = site.succeed("reboot_nodes", "n1", "n2", "n3", graceful=True, force_after_seconds=1)
    assert [site.rack.bmcs[name].resets for name in ("n1", "n2", "n3")] == [
        ["GracefulShutdown", "On"],
        ["GracefulShutdown", "ForceOff", "On"],
        ["On"],
    ]
    subtasks = site.subtasks(task["task_id"])
    assert "The system has shut down." in messages_of(subtasks["n1"])
    assert "Warning: the system has not shut down within 1 s, so its power is cut." in messages_of(subtasks["n2"])

    assert site.task(slow)["status"] == "terminating"
    site.machines["n4"].power_off()
    site.wait(slow)
    assert (site.rack.bmcs["n4"].resets, site.machines["n4"].power) == (["GracefulShutdown", "On"], PowerState.ON)


def test_a_clean_up_gives_the_whole_limit_to_a_request_whose_outcome_was_dropped():
    oob = SimpleNamespace(power_state=lambda bmc: PowerState.ON)
    task = SimpleNamespace(options=ShutdownOptions(graceful=True, force_after_seconds=10).stored())
    context = SimpleNamespace(task=task, node=SimpleNamespace(bmc=None), progress={}, now=0, pause=lambda shortest: 1)
    context.progress |= shut_down(context, oob).progress

    context.now = 9
    while waiting := await_shutdown(context, oob):
        context.progress |= waiting.progress
        context.now += waiting.seconds

    assert context.now == 19


@pytest.mark.parametrize(
    "body", [{"force_after_seconds": 60}, *({"graceful": True, "force_after_seconds": one} for one in (0, "9", True))]
)
def test_a_limit_that_cannot_be_meant_is_refused(body):
    with pytest.raises(BadRequestError, match="force_after_seconds"):
        checked(ShutdownOptions, body)
