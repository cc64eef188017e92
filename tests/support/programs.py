"""Starts other people's servers for a test, on loopback."""

import shutil
import socket
import subprocess
import sys
from collections import deque
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.plugins import eventually


def program(name):
    found = shutil.which(name) or shutil.which(name, path=f"{Path(sys.executable).parent}:/usr/sbin")
    return found or pytest.skip(f"needs {name}")


_RESERVED = deque()


def free_port(kind=socket.SOCK_STREAM):
    """A TCP port stays bound but not listening, so that only a server that asks for it by number can take it."""
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
        probe.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            _RESERVED.append(probe.dup())
        if len(_RESERVED) > 64:
            _RESERVED.popleft().close()
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, directory, is_ready, grace_seconds=0, **options):
    """A server with worker processes needs `grace_seconds` to take them along."""
    log = directory / f"{Path(command[0]).name}.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        ) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or is_ready(), 180)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace_seconds)
            process.kill()
