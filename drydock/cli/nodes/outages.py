"""Lets a command that follows a node outlast a restart of the service."""

import time
from collections.abc import Callable
from typing import TypeVar

from drydock.client import ClientError

Reply = TypeVar("Reply")
_OUTAGE_SECONDS = 300


def patiently(call: Callable[[], Reply], pause: Callable[[float], object] = time.sleep) -> Reply:
    """Repeat the call for as long as its fault may pass, up to a limit."""
    ends = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            return call()
        except ClientError as error:
            if not error.may_pass or time.monotonic() > ends:
                raise
        pause(1)
