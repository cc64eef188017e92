"""The order of steps around a drain, for any node driver's recipe. tests/services has the drain itself."""

from drydock.actions.drain import Draining
from drydock.drivers.steps import Recipe, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.outcomes import Done
from drydock.objects.tasks import Action, Run, Task


def context_with(progress):
    fields = dict.fromkeys(Task.__dataclass_fields__) | {"run": Run(progress=progress)}
    return StepContext(Task(**fields), 0, None)


def drained(*steps):
    return Draining(None, None).around(Action.DESTROY_NODES, Recipe(steps)).steps


def test_a_guard_of_two_steps_is_tried_first_and_leaves_no_trace():
    seen = []

    def decide(context):
        seen.append(context.progress["machine"])
        return Done(progress={"taken_over": True}, effects=[Say("saved")])

    look = Step("look", lambda context: Done(progress={"machine": "m1"}))
    steps = drained(look, Step("decide", decide, is_guard=True), Step("erase", None))
    names = ["precheck_look", "precheck_decide", "find_in_cluster", "drain_node", "look", "decide", "erase"]
    assert [step.name for step in steps] == names
    verdict = steps[1].run(context_with(steps[0].run(context_with({})).progress))
    assert (seen, verdict.effects) == (["m1"], ())
    assert verdict.progress.keys().isdisjoint({"machine", "taken_over"})


def test_no_step_of_a_recipe_without_a_guard_runs_before_the_drain():
    assert [step.name for step in drained(Step("erase", None))] == ["find_in_cluster", "drain_node", "erase"]
