"""A bounded pool of threads that can give up on one that never comes back."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext

from drydock.drivers.steps import Pool
from drydock.net.waiting import SILENT_SECONDS, WaitingRoom, waiting_in
from drydock.orchestrator.call import Call

# How many calls may wait for silent far ends, for each place in a pool.
_SEATS_PER_PLACE = 7
# Each node has a far end of its own in these pools, and their steps do little but wait for it. In the others, nodes
# share one, such as MAAS. More calls would not help when that is slow.
_OF_EACH_NODE = (Pool.OOB, Pool.CLUSTER)


class ThreadPool:
    """Only the dispatcher calls this. The standard executor cannot replace a thread, and joins them all at exit."""

    def __init__(self, name: str, size: int, work: Callable[[Call], None]) -> None:
        self._name = name
        self._size = size
        self._work = work
        self._waiting: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._threads = 0
        self._room = WaitingRoom(size, size * _SEATS_PER_PLACE)
        self._only_waits = name.partition(".")[0] in _OF_EACH_NODE
        self.calls: set[Call] = set()

    @property
    def room(self) -> int:
        """How many more calls may start. One whose far end is silent keeps its thread, but not its place."""
        long_ago = time.monotonic() - SILENT_SECONDS
        stalled = sum(call.waiting_since < long_ago for call in self.calls)
        return self._size + min(stalled, self._size * _SEATS_PER_PLACE) - len(self.calls)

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
            with waiting_in(self._room, call.waiting), call.waiting() if self._only_waits else nullcontext():
                self._work(call)
