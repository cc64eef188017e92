import socket
import tracemalloc
from contextlib import suppress

import pytest

SIZE, BLOCK = 100 * 2**20, bytes(2**20)
AGENT = f"POST /agent/report HTTP/1.1\r\nHost: x\r\nX-Agent-Token: {'a' * 64}\r\n"


@pytest.mark.parametrize(
    "head",
    [
        f"POST /api/v1.0/designs HTTP/1.1\r\nHost: x\r\nContent-Length: {SIZE}\r\n\r\n",
        f"POST /nowhere HTTP/1.1\r\nHost: x\r\nContent-Length: {SIZE}\r\n\r\n",
        f"{AGENT}Content-Length: {SIZE}\r\n\r\n",
        f"{AGENT}Transfer-Encoding: chunked\r\n\r\n{SIZE:x}\r\n",
    ],
    ids=["no token", "no route", "too large", "one chunk"],
)
def test_a_refused_body_is_not_read_into_memory(open_site, head):
    site = open_site(1)
    tracemalloc.start()
    try:
        with socket.create_connection(("127.0.0.1", site.port), 60) as client:
            client.sendall(head.encode())
            with suppress(ConnectionError):
                for _ in range(SIZE // len(BLOCK)):
                    client.sendall(BLOCK)
            assert client.recv(10) == b"HTTP/1.1 4"
        assert tracemalloc.get_traced_memory()[1] < SIZE / 5
    finally:
        tracemalloc.stop()
