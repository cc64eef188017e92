"""One call of one step, from claim to settlement."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from drydock.drivers.step_calls import StepCall, calling
from drydock.drivers.steps import Step, StepContext
from drydock.logs import about_task
from drydock.metrics import Metrics
from drydock.net.limits import time_limit
from drydock.objects.effects import Effect, SaveNode, Say
from drydock.objects.errors import BusyError, DrydockError, PersonNeededError, PowerIsChangingError, TransientError
from drydock.objects.outcomes import Done, Failed, Outcome, Retry, Wait
from drydock.objects.site import Site
from drydock.objects.tasks import Phase, ResultStatus, Task
from drydock.objects.work import Claim, End, Settlement, Transition
from drydock.orchestrator.cursor import RecipeCursor
from drydock.orchestrator.gate import through_gate
from drydock.orchestrator.guarded_oob import PowerWatch, watching
from drydock.orchestrator.procedure import Procedure

LOG = logging.getLogger(__name__)
# A step is called once more at its deadline, and what it awaits may just have happened.
_LAST_LOOK_SECONDS = 2.0
_SUPERVISION_SECONDS = 300.0
_LOOK_FOR_PERSON_SECONDS = 1.0


class StopFlag(threading.Event):
    """Set when the call must stop. It also counts as set once the lease may have run out.

    So a process that was frozen sends nothing more on waking, even before it has asked the database.
    """

    def __init__(self, lease_ends: float) -> None:
        super().__init__()
        self.lease_ends = lease_ends

    def is_set(self) -> bool:
        return super().is_set() or time.monotonic() >= self.lease_ends


class Call:
    """One call of one step, under a lease. It turns whatever the step does into a settlement."""

    def __init__(self, claim: Claim, cursor_for: Callable[[Task], RecipeCursor], lease_ends: float) -> None:
        self.claim = claim
        self.stop = StopFlag(lease_ends)
        self._cursor_for = cursor_for
        self._claimed = time.monotonic()
        self.ends = float("inf")
        """When a running step's time is up, by the monotonic clock."""
        self.waiting_since = float("inf")
        """When it began to wait for a far end, by the same clock."""

    @contextmanager
    def waiting(self) -> Iterator[None]:
        before, self.waiting_since = self.waiting_since, min(self.waiting_since, time.monotonic())
        try:
            yield
        finally:
            self.waiting_since = before

    def run(self, site_of: Callable[[str], Site], metrics: Metrics) -> Settlement | None:
        """Return None if the step was stopped, and the task should be given back as it was."""
        with about_task(self.claim.task):
            if self.stop.is_set():
                return None
            try:
                cursor = self._cursor_for(self.claim.task)
                step = cursor.step_of(self.claim.task.run)
            except DrydockError as error:
                return self.failure(str(error))
            task = self.claim.task
            if task.cancelled is not None and task.run.failure is None and not step.supervises:
                return self._reported(self.failure(f"cancelled by {task.cancelled_by}"), metrics)
            with calling(step_call := StepCall(task.id, task.run)):
                outcome = self._outcome(cursor, step, site_of)
            if isinstance(outcome, Retry | Failed):
                if self.stop.is_set():
                    return None
                LOG.debug("%s: %s", step.name, outcome.cause)
                metrics.driver_errors.labels(
                    self.claim.pool, "passing" if isinstance(outcome, Retry) else "final"
                ).inc()
            settlement = self._settlement(outcome)
            step_call.end_with(settlement.transition.run)
            return self._reported(settlement, metrics)

    def failure(self, cause: str) -> Settlement:
        return self._settlement(Failed(cause))

    def _reported(self, settlement: Settlement, metrics: Metrics) -> Settlement:
        for effect in settlement.transition.effects:
            if isinstance(effect, Say) and effect.error:
                LOG.warning("%s", effect.text)
        last = settlement.transition.run.history[-1]
        if last.finished is not None:
            LOG.log(logging.DEBUG if self.claim.task.parent_id else logging.INFO, "%s: %s", last.name, last.status)
            metrics.step_seconds.labels(last.name, last.status).observe(last.finished - last.started)
        return settlement

    def _outcome(self, cursor: RecipeCursor, step: Step, site_of: Callable[[str], Site]) -> Outcome:
        claim = self.claim
        task = replace(claim.task, run=cursor.enter(claim.task.run, claim.now, claim.late))
        procedure = cursor.procedure

        @cache
        def load_site() -> Site:
            site = site_of(task.design_digest or "")
            return site if task.run.failure else procedure.site_for(task, site, claim.record)

        context = StepContext(
            task,
            claim.now,
            load_site,
            claim.record,
            claim.inbox,
            claim.signals,
            claim.family,
            claim.lock,
            claim.power_request,
            cursor.failed_in(task.run),
        )
        deadline = task.run.deadline
        seconds = _SUPERVISION_SECONDS if deadline is None else max(deadline - self._now(), _LAST_LOOK_SECONDS)
        self.ends = time.monotonic() + seconds
        watch = PowerWatch(context, self._now, claim.power_request)
        with time_limit(seconds, self.stop), watching(watch):
            outcome = self._answer(step, context, procedure)
        return replace(outcome, effects=[*outcome.effects, *watch.effects()]) if step.stores_power else outcome

    @staticmethod
    def _answer(step: Step, context: StepContext, procedure: Procedure) -> Outcome:
        try:
            outcome = through_gate(step, context, procedure.disruption)
            effects: list[Effect] = []
            for effect in () if step.phase is Phase.TRIAL and isinstance(outcome, Done) else outcome.effects:
                effects += (
                    procedure.on_save(context.task, context.record, effect)
                    if isinstance(effect, SaveNode)
                    else [effect]
                )
            return replace(outcome, effects=effects)
        except PersonNeededError as error:
            reason = f"a person: {error}"
            is_news = context.task.run.waiting_for != reason
            return Wait(_LOOK_FOR_PERSON_SECONDS, reason, effects=[Say(f"Waiting for {reason}")] if is_news else [])
        except PowerIsChangingError as error:
            return Wait(context.pause(), str(error))
        except BusyError as error:
            return Retry(str(error), is_busy=True, after=error.retry_after)
        except TransientError as error:
            return Retry(str(error))
        except DrydockError as error:
            return Failed(str(error))
        except Exception as error:
            LOG.exception("%s crashed", step.name)
            # The text of an unforeseen error may hold a secret.
            return Failed(f"internal error ({type(error).__name__}): the service's log has the details")

    def _settlement(self, outcome: Outcome) -> Settlement:
        return Settlement(self.claim, self._transition(outcome), lambda cause: self._transition(Failed(cause)))

    def _transition(self, outcome: Outcome) -> Transition:
        claim = self.claim
        try:
            cursor = self._cursor_for(claim.task)
            run = cursor.enter(claim.task.run, claim.now, claim.late)
        except DrydockError as error:
            return End(replace(claim.task.run, failure=str(error)), [Say(str(error), error=True)], ResultStatus.FAILURE)
        return cursor.after(run, outcome, self._now())

    def _now(self) -> float:
        return self.claim.now + time.monotonic() - self._claimed
