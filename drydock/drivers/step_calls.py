"""Tells a driver whether what it saw a moment ago was seen by the task's own previous step.

A task holds its node, so nothing in Drydock has changed the machine between two steps in a row. A look that is any
older may have been overtaken by a call in another orchestrator.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from drydock.objects.tasks import ResultStatus, Run


class StepCall:
    """One call of a step. The time at which a step succeeded names the call that ended it."""

    def __init__(self, task_id: str, run: Run) -> None:
        self._task_id = task_id
        self._follows = _success_in(run)
        self._succeeded: float | None = None

    def end_with(self, run: Run) -> None:
        self._succeeded = _success_in(run)

    def may_rely_on(self, earlier: "StepCall") -> bool:
        follows_it = self._follows is not None and self._follows == earlier._succeeded
        return earlier is self or (earlier._task_id == self._task_id and follows_it)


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
