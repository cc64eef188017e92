"""Stops a task at one of its steps, so that a test can act at exactly that moment."""

import threading
from contextlib import contextmanager

from drydock.orchestrator.call import Call
from tests.support.site import PATIENCE_SECONDS


class _Held(threading.Event):
    def wait(self):
        assert super().wait(PATIENCE_SECONDS), "no task reached the step"


@contextmanager
def holding_step(monkeypatch, name):
    """Inside, a call of the step `name` waits before it begins. `wait` on what is yielded returns once one does."""
    held, released, run = _Held(), threading.Event(), Call.run

    def run_later(call, *arguments):
        if call.claim.task.run.step == name and not released.is_set():
            held.set()
            released.wait()
        return run(call, *arguments)

    monkeypatch.setattr(Call, "run", run_later)
    try:
        yield held
    finally:
        released.set()
