import pytest

from drydock.drivers.steps import Recipe, Step
from drydock.objects.outcomes import Done, Failed, Finished, Retry, Wait
from drydock.objects.tasks import ResultStatus, Run
from drydock.objects.work import End
from drydock.orchestrator.cursor import RecipeCursor
from drydock.orchestrator.procedure import Procedure

RECIPE = Recipe((Step("a", None, tries=None), Step("b", None, tries=3)), cleanup=(Step("x", None), Step("y", None)))
CURSOR = RecipeCursor(Procedure(RECIPE), lambda step: ("limit", 100), lambda step: step.name)


def play(*outcomes, cursor=CURSOR, run=None, now=0.0, late=0.0):
    run = run or Run()
    for outcome in outcomes:
        transition = cursor.after(cursor.enter(run, now, late), outcome, now)
        run = transition.run
    return transition


def test_a_failure_runs_every_clean_up_step_and_keeps_each_cause():
    end = play(Done(), Failed("first"), Failed("second"), Done())
    assert (end.result, end.run.failure) == (ResultStatus.FAILURE, "b failed: first; then x failed: second")
    assert [step.name for step in end.run.history] == ["a", "b", "x", "y"]


def test_a_clean_up_step_cannot_turn_a_failure_into_a_success():
    assert play(Failed("broken"), Finished()).result is ResultStatus.FAILURE


def test_a_wait_ends_at_the_deadline_and_names_what_was_awaited():
    waiting = play(Wait(500, "the reply"))
    assert waiting.due == 100
    overdue = play(Wait(500, "the reply"), run=waiting.run, now=100)
    assert (
        overdue.run.failure == "a failed: timed out after 100 s waiting for the reply (the limit is [timeouts] limit)"
    )


def test_progress_gives_a_step_its_whole_limit_again():
    renewed = play(Wait(500, "the erase", renews=True), run=play(Wait(1, "the erase")).run, now=90)
    assert play(Wait(500, "the erase"), run=renewed.run, now=189).run.failure is None
    assert "timed out" in play(Wait(500, "the erase"), run=renewed.run, now=190).run.failure


def test_advice_is_given_only_at_the_deadline():
    wait = Wait(1, "it", advice="Look at the cable")
    waiting = play(wait)
    assert waiting.run.waiting_for == "it"
    assert play(wait, run=waiting.run, now=100).run.failure.endswith("[timeouts] limit). Look at the cable")


def test_time_spent_unclaimed_is_not_held_against_a_step():
    assert play(Wait(1, "it"), run=play(Wait(1, "it")).run, now=1000, late=999).run.failure is None


def test_retries_back_off_with_jitter_up_to_a_limit():
    for tries, longest in ((1, 0.5), (2, 1), (4, 4), (50, 30)):
        pauses = {play(*[Retry("busy")] * tries).due for _ in range(5)}
        assert len(pauses) > 1
        assert longest / 2 <= min(pauses) <= max(pauses) <= longest


def test_only_faults_in_a_row_use_up_the_tries():
    busy = Retry("busy")
    assert play(Done(), busy, busy, Wait(1, "it"), busy, busy).run.failure is None
    assert play(Done(), busy, busy, busy).run.failure == "b failed: busy (tried 3 times)"


def test_a_busy_far_end_gets_the_whole_deadline():
    busy = Retry("no session", is_busy=True)
    waiting = play(Done(), *[busy] * 20, Retry("reset"))
    assert waiting.run.failure is None
    assert play(busy, run=waiting.run, now=100).run.failure == (
        "b failed: timed out after 100 s: no session (the limit is [timeouts] limit)"
    )


def test_a_busy_far_end_is_announced_once_and_asked_less_often_as_time_passes():
    busy = Retry("no session", is_busy=True)
    first = play(busy)
    later = play(busy, run=first.run, now=40)
    assert len(first.effects) == 1
    assert later.effects == []
    assert first.due <= 0.5
    assert 50 <= later.due <= 60


@pytest.mark.parametrize(("asked", "soonest", "latest"), [(45, 45, 49.5), (0, 0.5, 0.55), (3600, 100, 100)])
def test_the_pause_that_a_far_end_asks_for_is_kept_within_the_deadline(asked, soonest, latest):
    assert soonest <= play(Retry("no session", is_busy=True, after=asked)).due <= latest


def test_a_stage_hands_on_only_its_lasting_progress_and_only_if_it_succeeded():
    cursor = RecipeCursor(
        Procedure(RECIPE), lambda step: ("limit", 100), lambda step: step.name, next_stage_pool="next"
    )
    start = Run(stages=("one", "two"))
    onward = play(Finished(progress={"task.kept": 1, "dropped": 2}), cursor=cursor, run=start)
    assert (onward.pool, onward.run.stages, onward.run.progress) == ("next", ("two",), {"task.kept": 1})
    assert isinstance(play(Failed("broken"), Done(), Done(), cursor=cursor, run=start), End)
