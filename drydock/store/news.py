"""Tells those who wait in this process that something which they wait for has been committed."""

import threading
from collections.abc import Callable, Iterable

Callback = Callable[[], None]


class News:
    """Callbacks by topic. News can be lost or come twice, so a watcher also has a time limit, and looks for itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchers: dict[str, list[Callback]] = {}

    def watch(self, topic: str, callback: Callback) -> Callback:
        """Return what ends the watch. `callback` may run in any thread, and must return at once."""

        def end() -> None:
            with self._lock:
                self._watchers[topic].remove(callback)
                if not self._watchers[topic]:
                    del self._watchers[topic]

        with self._lock:
            self._watchers.setdefault(topic, []).append(callback)
        return end

    def tell(self, topics: Iterable[str]) -> None:
        with self._lock:
            callbacks = [callback for topic in topics for callback in self._watchers.get(topic, ())]
        for callback in callbacks:
            callback()

    def tell_all(self) -> None:
        with self._lock:
            topics = list(self._watchers)
        self.tell(topics)
