"""A recipe's phases, and a task whose recipe changes under it."""

from drydock.drivers.steps import Recipe, Step
from drydock.objects.effects import Say
from drydock.objects.outcomes import Done, Failed
from drydock.objects.tasks import Phase, ResultStatus, Run
from drydock.objects.work import End
from drydock.orchestrator.cursor import RecipeCursor
from drydock.orchestrator.procedure import Procedure, in_phases

ADDED = [
    Step("check", None, phase=Phase.CHECK),
    Step("drain", None, phase=Phase.BEFORE_DISRUPTION),
    Step("await", None, phase=Phase.AFTER),
    Step("undo", None, phase=Phase.CLEAN_UP),
]
GUARDED = Recipe((Step("look", None), Step("decide", None, is_guard=True), Step("erase", None)), (Step("stop", None),))


def plain(*names):
    return Recipe(tuple(Step(name, lambda context: Done()) for name in names), (Step("stop", lambda context: Done()),))


def walk(recipe, run=None, until=None, **outcomes):
    """Follow the recipe. Return the run, its result if it has ended, each step's view of progress, and the messages."""
    cursor, run, seen, said = RecipeCursor(Procedure(recipe), lambda step: ("", 9), str, False), run or Run(), {}, []
    while until is None or run.step != until:
        run = cursor.enter(run, 0, 0)
        step = cursor.step_of(run)
        seen[step.name] = {key for key in run.progress if not key.startswith("engine.")}
        transition = cursor.after(run, outcomes.get(step.name) or (step.run(None) if step.run else Done()), 0)
        run, said = transition.run, said + [effect.text for effect in transition.effects if isinstance(effect, Say)]
        if isinstance(transition, End):
            return run, transition.result, seen, said
    return run, None, seen, said


def test_the_guard_is_tried_before_the_disruption_and_leaves_no_trace():
    _, _, seen, _ = walk(in_phases(GUARDED, ADDED), precheck_look=Done(progress={"machine": 1}))
    assert list(seen) == ["check", "precheck_look", "precheck_decide", "drain", "look", "decide", "erase", "await"]
    assert seen["precheck_decide"] == {"machine"}
    assert seen["drain"] == set()


def test_a_trial_that_fails_leaves_the_clean_up_nothing_to_undo():
    outcomes = {"precheck_look": Done(progress={"taken_over": True}), "precheck_decide": Failed("no")}
    _, _, seen, _ = walk(in_phases(GUARDED, ADDED), **outcomes)
    assert seen["stop"] == set()


def test_no_step_of_a_recipe_without_a_guard_runs_before_the_drain():
    assert list(walk(in_phases(plain("erase"), ADDED))[2]) == ["check", "drain", "erase", "await"]


def test_a_check_can_skip_the_drain():
    _, _, seen, said = walk(in_phases(GUARDED, ADDED), check=Done(skip_to=Phase.GUARD))
    assert list(seen) == ["check", "look", "decide", "erase", "await"]
    assert said == []


def test_a_failure_after_the_work_spares_the_works_clean_up():
    recipe = in_phases(GUARDED, ADDED)
    assert list(walk(recipe, erase=Failed("no"))[2])[-2:] == ["stop", "undo"]
    assert list(walk(recipe, **{"await": Failed("no")})[2])[-2:] == ["await", "undo"]


def test_a_step_that_has_gone_leads_into_the_clean_up():
    at_b = walk(plain("a", "b", "c"), until="b")[0]
    for recipe, path in ((plain("a", "renamed", "c"), ["b", "stop"]), (plain("a", "b"), ["b", "c", "stop"])):
        run, result, seen, _ = walk(recipe, at_b)
        assert list(seen) == path
        assert result is ResultStatus.FAILURE
        assert "no such step" in run.failure


def test_an_inserted_step_is_run_or_else_named_once():
    _, result, seen, said = walk(plain("a", "early", "b", "late", "c"), walk(plain("a", "b", "c"), until="b")[0])
    assert list(seen) == ["b", "late", "c"]
    assert said == ["Warning: this task began before its recipe had early, and goes on without."]
    assert result is ResultStatus.SUCCESS
