"""How a task moves through its recipe. Pure: values in, a transition out."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import assert_never

from drydock.drivers.steps import Recipe, Step
from drydock.objects.effects import Effect, Say
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Retry, Wait
from drydock.objects.tasks import LASTING, ResultStatus, Run, StepRecord
from drydock.objects.work import Continue, End, Transition

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class RecipeCursor:
    recipe: Recipe
    seconds_for: Callable[[Step], float]
    pool_for: Callable[[Step], str]
    announces_steps: bool = True
    next_stage_pool: str | None = None
    """Set if another recipe follows this one."""

    def step_of(self, run: Run) -> Step:
        steps = self._track(run)
        if run.step is None:
            return steps[0]
        if step := next((step for step in steps if step.name == run.step), None):
            return step
        raise DrydockError(f"this service has no step {run.step}: its drivers changed while the task was running")

    def enter(self, run: Run, now: float, late: float) -> Run:
        """Start the step's clock. Time spent waiting for a free thread, or a live service, is not held against it."""
        step = self.step_of(run)
        if run.history and run.history[-1].finished is None:
            return run if run.deadline is None else replace(run, deadline=run.deadline + late)
        deadline = None if step.supervises else now + self.seconds_for(step)
        return replace(run, step=step.name, deadline=deadline, history=(*run.history, StepRecord(step.name, now)))

    def after(self, run: Run, outcome: Outcome, now: float) -> Transition:
        """`run` has been through `enter`."""
        step = self.step_of(run)
        run = replace(run, progress={**run.progress, **outcome.progress})
        effects = list(outcome.effects)
        match outcome:
            case Done():
                effects += [Say(f"{step.name} done")] if self.announces_steps else []
                return self._go_to(self._following(run), _closed(run, ResultStatus.SUCCESS, now), effects, now)
            case Finished(result):
                return self._leave(_closed(run, result, now), effects, result, now)
            case Wait(seconds, reason):
                if _is_overdue(run, now):
                    return self._fail(run, f"{self._timed_out(step)} waiting for {reason}", effects, now)
                return self._again(replace(run, waiting_for=reason, failed_tries=0), effects, now + seconds)
            case Retry(cause):
                return self._retry(run, cause, effects, now)
            case Failed(cause):
                return self._fail(run, cause, effects, now)
            case _:
                assert_never(outcome)

    def _retry(self, run: Run, cause: str, effects: list[Effect], now: float) -> Transition:
        step, tries = self.step_of(run), run.failed_tries + 1
        if _is_overdue(run, now):
            return self._fail(run, f"{self._timed_out(step)}: {cause}", effects, now)
        if step.tries is not None and tries >= step.tries:
            return self._fail(run, f"{cause} (tried {tries} times)", effects, now)
        if tries == 1:
            effects.append(Say(f"{step.name} will be tried again: {cause}"))
        # Jitter keeps a thousand nodes that failed together from coming back together.
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(tries - 1, 16), _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
        return self._again(replace(run, waiting_for=f"another try: {cause}", failed_tries=tries), effects, now + pause)

    def _fail(self, run: Run, cause: str, effects: list[Effect], now: float) -> Transition:
        fault = f"{run.step} failed: {cause}"
        if run.failure is None:
            following, failure = next(iter(self.recipe.cleanup), None), fault
        else:
            following, failure = self._following(run), f"{run.failure}; then {fault}"
        closed = replace(_closed(run, ResultStatus.FAILURE, now), failure=failure)
        return self._go_to(following, closed, [*effects, Say(fault, error=True)], now)

    def _again(self, run: Run, effects: list[Effect], due: float) -> Continue:
        return Continue(run, effects, self.pool_for(self.step_of(run)), min(due, run.deadline or due))

    def _go_to(self, step: Step | None, run: Run, effects: list[Effect], now: float) -> Transition:
        if step is None:
            return self._leave(run, effects, ResultStatus.SUCCESS, now)
        return Continue(replace(run, step=step.name), effects, self.pool_for(step), now)

    def _leave(self, run: Run, effects: list[Effect], result: ResultStatus, now: float) -> Transition:
        if run.failure or result is not ResultStatus.SUCCESS or self.next_stage_pool is None:
            return End(run, effects, ResultStatus.FAILURE if run.failure else result)
        lasting = {key: value for key, value in run.progress.items() if key.startswith(LASTING)}
        return Continue(
            replace(run, step=None, progress=lasting, stages=run.stages[1:]), effects, self.next_stage_pool, now
        )

    def _following(self, run: Run) -> Step | None:
        steps = self._track(run)
        position = [step.name for step in steps].index(self.step_of(run).name)
        return next(iter(steps[position + 1 :]), None)

    def _track(self, run: Run) -> tuple[Step, ...]:
        return self.recipe.steps if run.failure is None else self.recipe.cleanup

    def _timed_out(self, step: Step) -> str:
        seconds = self.seconds_for(step)
        return f"timed out after {seconds:g} s" if seconds < 120 else f"timed out after {seconds / 60:g} min"


def _is_overdue(run: Run, now: float) -> bool:
    return run.deadline is not None and now >= run.deadline


def _closed(run: Run, status: ResultStatus, now: float) -> Run:
    history = (*run.history[:-1], replace(run.history[-1], finished=now, status=status))
    return replace(run, deadline=None, failed_tries=0, waiting_for=None, history=history)
