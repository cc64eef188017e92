"""A call whose lease has run out, as when its process was frozen."""

import time

from drydock.drivers.steps import Recipe, Step
from drydock.metrics import Metrics
from drydock.net.limits import seconds_left
from drydock.objects.errors import BusyError, reworded
from drydock.objects.outcomes import Done
from drydock.objects.tasks import Caller, Run, Task
from drydock.objects.work import Claim
from drydock.orchestrator.call import Call
from drydock.orchestrator.cursor import RecipeCursor
from drydock.orchestrator.procedure import Procedure


def call_of(run_step, lease_seconds):
    task = Task(**dict.fromkeys(Task.__dataclass_fields__) | {"run": Run(), "caller": Caller()})
    cursor = RecipeCursor(Procedure(Recipe((Step("act", run_step),))), lambda step: ("limit", 60), lambda step: "node")
    return Call(Claim(task, "lease", "node", 0), lambda task: cursor, time.monotonic() + lease_seconds)


def test_a_step_starts_only_under_a_live_lease():
    acts = []
    settlements = [call_of(lambda context: acts.append(1) or Done(), left).run(None, Metrics()) for left in (60, 0)]
    assert ([one is not None for one in settlements], acts) == ([True, False], [1])


def test_a_lease_that_ends_during_a_step_stops_its_next_outside_call():
    acts = []

    def run_step(context):
        call.stop.lease_ends = time.monotonic()
        seconds_left()
        acts.append(1)
        return Done()

    call = call_of(run_step, 60)
    assert (call.run(None, Metrics()), acts) == (None, [])


def test_a_busy_error_sets_the_time_of_the_next_try():
    def run_step(context):
        raise reworded(BusyError("no session", retry_after=20), "the BMC: no session")

    transition = call_of(run_step, 60).run(None, Metrics()).transition
    assert transition.run.waiting_for == "another try: the BMC: no session"
    assert transition.due >= 20
