import signal
import subprocess
import sys

import pytest

from drydock.cli.stopping import stop_requests

# The kernel may hand a signal to any thread, and often does so when a stopped process is continued.
TAKEN_BY_ANOTHER_THREAD = """
import signal, sys, threading
from drydock.cli.stopping import stop_requests

with stop_requests() as stop:
    threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), int(sys.argv[1]))).start()
    stop.wait()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_another_thread_takes_ends_the_wait(number):
    assert subprocess.run([sys.executable, "-c", TAKEN_BY_ANOTHER_THREAD, str(int(number))], timeout=30).returncode == 0


def test_another_signal_is_no_request_to_stop_and_the_handlers_are_put_back():
    before = signal.getsignal(signal.SIGTERM)
    other = signal.signal(signal.SIGUSR1, lambda *_: None)
    try:
        with stop_requests() as stop:
            signal.raise_signal(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, other)
    assert (stop.is_set(), signal.getsignal(signal.SIGTERM), signal.set_wakeup_fd(-1)) == (False, before, -1)
