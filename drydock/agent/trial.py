"""A boot that only serves to identify the machine, which may have a system of its own to return to."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drydock.agent.link import Link

# Far more than a slow switch port and the listening for neighbours take.
TRIAL_SECONDS = 600


@contextmanager
def on_trial(link: Link, restart: Callable[[], object], seconds: float = TRIAL_SECONDS) -> Iterator[None]:
    """Restart the machine unless the service admits it, also if the agent crashes or nobody answers."""

    def leave() -> None:
        if not link.is_admitted:
            restart()

    deadline = threading.Timer(seconds, leave)
    deadline.daemon = True
    deadline.start()
    try:
        yield
    finally:
        deadline.cancel()
        leave()
