"""How a task moves through its recipe. Pure: values in, a transition out."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import assert_never

from drydock.drivers.steps import Pool, Step
from drydock.objects.effects import Effect, Say
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Retry, Wait
from drydock.objects.tasks import LASTING, Phase, ResultStatus, Run, StepRecord
from drydock.objects.work import Continue, End, Transition
from drydock.orchestrator.procedure import Procedure

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30.0
_BEFORE_TRIAL = "engine.before_trial"


@dataclass(frozen=True, slots=True)
class RecipeCursor:
    """Finds a task's place in its recipe, and works out the next place from a step's outcome."""

    procedure: Procedure
    limit_of: Callable[[Step], tuple[str, float]]
    """Gives the `[timeouts]` option that bounds a step, and its seconds."""
    pool_for: Callable[[Step], str]
    announces_steps: bool = True
    next_stage_pool: str | None = None
    """Set if another recipe follows this one."""

    def step_of(self, run: Run) -> Step:
        steps = self._track(run)
        return steps[0] if run.step is None else next((one for one in steps if one.name == run.step), _gone(run.step))

    def failed_in(self, run: Run) -> Phase | None:
        if run.failure is None:
            return None
        phases = {step.name: step.phase for step in self.procedure.recipe.steps}
        failed = next((step.name for step in run.history if step.status is ResultStatus.FAILURE), "")
        return phases.get(failed, Phase.WORK)

    def enter(self, run: Run, now: float, late: float) -> Run:
        """Start the step's clock. Time spent waiting for a free thread, or a live service, is not held against it."""
        step = self.step_of(run)
        if run.history and run.history[-1].finished is None:
            return run if run.deadline is None else replace(run, deadline=run.deadline + late)
        if run.step is None:
            run = replace(run, steps=tuple(one.name for one in self.procedure.recipe.steps))
        if step.phase is Phase.TRIAL and _BEFORE_TRIAL not in run.progress:
            run = replace(run, progress={**run.progress, _BEFORE_TRIAL: run.progress})
        deadline = None if step.supervises else now + self.limit_of(step)[1]
        return replace(run, step=step.name, deadline=deadline, history=(*run.history, StepRecord(step.name, now)))

    def after(self, run: Run, outcome: Outcome, now: float) -> Transition:
        """`run` has been through `enter`."""
        step = self.step_of(run)
        run = replace(run, progress={**run.progress, **outcome.progress})
        effects = list(outcome.effects)
        if missed := self._missed(run):
            run = replace(run, steps=(*missed, *run.steps))
            effects.append(
                Say(f"Warning: this task began before its recipe had {', '.join(missed)}, and goes on without.")
            )
        match outcome:
            case Done():
                effects += [Say(f"{step.name} done")] if self.announces_steps else []
                return self._go_to(
                    self._following(run, outcome.skip_to), _closed(run, ResultStatus.SUCCESS, now), effects, now
                )
            case Finished(result):
                return self._leave(_closed(run, result, now), effects, result, now)
            case Wait(seconds, reason):
                if outcome.renews and run.deadline is not None:
                    run = replace(run, deadline=now + self.limit_of(step)[1])
                if _is_overdue(run, now):
                    cause = ". ".join(filter(None, [self._timed_out(step, f" waiting for {reason}"), outcome.advice]))
                    return self._fail(run, cause, effects, now)
                return self._again(replace(run, waiting_for=reason, failed_tries=0), effects, now + seconds)
            case Retry():
                return self._retry(run, outcome, effects, now)
            case Failed(cause):
                return self._fail(run, cause, effects, now)
            case _:
                assert_never(outcome)

    def _retry(self, run: Run, retry: Retry, effects: list[Effect], now: float) -> Transition:
        # A busy far end has shown that it is alive, so the count of faults in a row starts again.
        step, cause, tries = self.step_of(run), retry.cause, 1 if retry.is_busy else run.failed_tries + 1
        if _is_overdue(run, now):
            return self._fail(run, self._timed_out(step, f": {cause}"), effects, now)
        if not retry.is_busy and step.tries is not None and tries >= step.tries:
            return self._fail(run, f"{cause} (tried {tries} times)", effects, now)
        if not run.failed_tries:
            effects.append(Say(f"{step.name} will be tried again: {cause}"))
        pause = _pause(retry, tries, now - run.history[-1].started)
        return self._again(replace(run, waiting_for=f"another try: {cause}", failed_tries=tries), effects, now + pause)

    def _fail(self, run: Run, cause: str, effects: list[Effect], now: float) -> Transition:
        fault = f"{run.step} failed: {cause}"
        failure = fault if run.failure is None else f"{run.failure}; then {fault}"
        closed = replace(_closed(run, ResultStatus.FAILURE, now), failure=failure)
        following = next(iter(self._track(closed)), None) if run.failure is None else self._following(run)
        return self._go_to(following, closed, [*effects, Say(fault, error=True)], now)

    def _again(self, run: Run, effects: list[Effect], due: float) -> Continue:
        return Continue(run, effects, self.pool_for(self.step_of(run)), min(due, run.deadline or due))

    def _go_to(self, step: Step | None, run: Run, effects: list[Effect], now: float) -> Transition:
        if step is None:
            return self._leave(run, effects, ResultStatus.SUCCESS, now)
        run = run if step.phase is Phase.TRIAL else _without_trial(run)
        return Continue(replace(run, step=step.name), effects, self.pool_for(step), now)

    def _leave(self, run: Run, effects: list[Effect], result: ResultStatus, now: float) -> Transition:
        run = _without_trial(run)
        if run.failure or result is not ResultStatus.SUCCESS or self.next_stage_pool is None:
            return End(run, effects, ResultStatus.FAILURE if run.failure else result)
        lasting = {key: value for key, value in run.progress.items() if key.startswith(LASTING)}
        return Continue(
            replace(run, step=None, progress=lasting, stages=run.stages[1:], steps=()),
            effects,
            self.next_stage_pool,
            now,
        )

    def _following(self, run: Run, skip_to: Phase | None = None) -> Step | None:
        """A task follows today's recipe, but does not pass over a step that it began with and that has gone."""
        steps = self._track(run)
        names = [step.name for step in steps]
        if run.failure is None and run.step in run.steps[:-1]:
            promised = run.steps[run.steps.index(run.step or "") + 1]
            if promised not in names:
                return _gone(promised)
        # If a clean-up step has gone, the clean-up starts again: each of its steps can be repeated.
        later = steps[names.index(run.step) + 1 :] if run.step in names else steps
        return next((step for step in later if skip_to is None or step.phase >= skip_to), None)

    def _missed(self, run: Run) -> list[str]:
        """Return the steps that today's recipe has before the task's place, and that the task has never had."""
        names, known = (
            [step.name for step in self.procedure.recipe.steps],
            {*run.steps, *(one.name for one in run.history)},
        )
        is_under_way = run.failure is None and run.step in names
        return [name for name in names[: names.index(run.step or "")] if name not in known] if is_under_way else []

    def _track(self, run: Run) -> tuple[Step, ...]:
        recipe, failed_in = self.procedure.recipe, self.failed_in(run)
        if failed_in is None:
            return recipe.steps
        return tuple(step for step in recipe.cleanup if failed_in is not Phase.AFTER or step.phase is Phase.CLEAN_UP)

    def _timed_out(self, step: Step, rest: str) -> str:
        option, seconds = self.limit_of(step)
        length = f"{seconds:g} s" if seconds < 120 else f"{seconds / 60:g} min"
        return f"timed out after {length}{rest} (the limit is [timeouts] {option})"


def _gone(name: str) -> Step:
    cause = "this service has no such step: it was upgraded, or its drivers changed, while the task was running"
    return Step(name, lambda context: Failed(cause), Pool.ENGINE)


def _pause(retry: Retry, tries: int, step_age: float) -> float:
    """Return the seconds until the next try. Jitter keeps nodes that failed together from coming back together."""
    if retry.after is not None:
        return max(retry.after, _FIRST_PAUSE_SECONDS) * random.uniform(1, 1.1)
    grown = step_age / 2 if retry.is_busy else _FIRST_PAUSE_SECONDS * 2 ** min(tries - 1, 16)
    return min(max(grown, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)


def _without_trial(run: Run) -> Run:
    return replace(run, progress=run.progress.get(_BEFORE_TRIAL, run.progress))


def _is_overdue(run: Run, now: float) -> bool:
    return run.deadline is not None and now >= run.deadline


def _closed(run: Run, status: ResultStatus, now: float) -> Run:
    history = (*run.history[:-1], replace(run.history[-1], finished=now, status=status))
    return replace(run, deadline=None, failed_tries=0, waiting_for=None, history=history)
