"""Lets a long-running command end in good order."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C or SIGTERM sets.

    Python runs handlers in the main thread, which sleeps on if the kernel gave the signal to another. That is usual
    when a stopped process is continued. The wake-up pipe is written by whichever thread has the signal.
    """
    stop, (source, sink) = threading.Event(), os.pipe()

    def listen() -> None:
        while number := os.read(source, 1):
            if number[0] in _SIGNALS:
                stop.set()

    listener = threading.Thread(target=listen, name="signals", daemon=True)
    listener.start()
    with ExitStack() as stack:
        stack.callback(os.close, source)
        stack.callback(listener.join)
        stack.callback(os.close, sink)
        os.set_blocking(sink, False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sink))
        for number in _SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield stop
