"""Lets a route keep its caller waiting for news, with no thread held. Only Drydock's own server offers this."""

from collections.abc import Callable
from contextlib import ExitStack

HOLD = "drydock.hold"
"""The key of a `Hold` in a request's environment."""


class Hold(ExitStack):
    """A route that has nothing to say yet answers as usual, and sets `seconds`. The server keeps that answer back.

    After `wake`, the server drops the answer and calls the route once more, with no hold. Otherwise the answer is sent
    when the time is up. The route starts to watch for news before it looks, and leaves the watch's end on this stack.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__()
        self.wake = wake
        """Any thread may call it, any number of times."""
        self.seconds = 0.0
