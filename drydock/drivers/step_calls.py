"""Tells a driver whether what it saw a moment ago was seen by the task's own previous step.

A task holds its node, so nothing in Drydock has changed the machine between two steps in a row. A look that is any
older may have been overtaken by a call in another orchestrator.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from drydock.objects.tasks import ResultStatus, Run


@dataclass(slots=True, eq=False)
class StepCall:
    """One call of a step. The time at which a step succeeded names the call that ended it."""

    task_id: str
    began_with: Run
    ended_with: Run | None = None

    def may_rely_on(self, earlier: "StepCall") -> bool:
        if earlier is self:
            return True
        ended = earlier.ended_with and _success_in(earlier.ended_with)
        return earlier.task_id == self.task_id and ended is not None and ended == _success_in(self.began_with)


_current: ContextVar[StepCall | None] = ContextVar("step_call", default=None)


def current_call() -> StepCall | None:
    return _current.get()


@contextmanager
def calling(call: StepCall | None) -> Iterator[None]:
    """With None, drivers rely on nothing that they have seen before."""
    token = _current.set(call)
    try:
        yield
    finally:
        _current.reset(token)


def _success_in(run: Run) -> float | None:
    """Return None for a step that is still under way, so that each look during a wait asks the machine."""
    last = run.history[-1] if run.history else None
    return last.finished if last and last.status is ResultStatus.SUCCESS else None
