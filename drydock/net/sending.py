"""Writes to a socket only while the caller's `time_limit` holds."""

import select
import socket
import ssl
import time

from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left


def send_in_time(sock: socket.socket, data: bytes | bytearray, stall_seconds: float) -> None:
    """Like `sendall`, but with the limit checked directly before each write. The socket is left non-blocking.

    A socket with a timeout polls before it writes, and its thread then queues behind all the others for its turn.
    A process that was frozen in that queue would write on waking, however late.
    """
    sock.setblocking(False)
    rest, moved = memoryview(data), time.monotonic()
    while rest:
        seconds_left()
        try:
            rest, moved = rest[sock.send(rest) :], time.monotonic()
            continue
        except (BlockingIOError, ssl.SSLWantWriteError):
            event = select.POLLOUT
        except ssl.SSLWantReadError:
            event = select.POLLIN
        if (patience := moved + stall_seconds - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        waiting = select.poll()
        waiting.register(sock, event)
        waiting.poll(1000 * min(patience, STOP_CHECK_SECONDS))
