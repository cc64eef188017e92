"""A bounded pool of threads that can give up on one that never comes back."""

import queue
import threading
from collections.abc import Callable

from drydock.orchestrator.call import Call


class ThreadPool:
    """Only the dispatcher calls this. The standard executor cannot replace a thread, and joins them all at exit."""

    def __init__(self, name: str, size: int, work: Callable[[Call], None]) -> None:
        self._name = name
        self._size = size
        self._work = work
        self._waiting: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._threads = 0
        self.calls: set[Call] = set()

    @property
    def room(self) -> int:
        return self._size - len(self.calls)

    def start(self, call: Call) -> None:
        self.calls.add(call)
        if self._threads < len(self.calls):
            threading.Thread(target=self._serve, name=self._name, daemon=True).start()
            self._threads += 1
        self._waiting.put(call)

    def abandon(self, call: Call) -> None:
        """Free the call's place. If its thread ever returns, it takes work again and another one retires."""
        self.calls.remove(call)
        self._threads -= 1

    def returned(self, call: Call) -> bool:
        """Return False if the call had been abandoned."""
        if call not in self.calls:
            self._waiting.put(None)
            return False
        self.calls.remove(call)
        return True

    def close(self) -> None:
        for _ in range(self._threads):
            self._waiting.put(None)

    def _serve(self) -> None:
        while (call := self._waiting.get()) is not None:
            self._work(call)
