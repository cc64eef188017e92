"""Runs the programs that a design holds, its templates and regular expressions, in a process with limits.

Jinja's own sandbox keeps a template away from Python's objects, but not from the memory and the processor, and a
thread that is inside a regular expression cannot be stopped. One helper process serves all calls, in turn.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from drydock.net.limits import seconds_left
from drydock.objects.errors import DrydockError, TransientError

MAX_CPU_SECONDS = 2.0
MAX_MEMORY_BYTES = 512 * 2**20
MAX_OUTPUT_CHARACTERS = 16 * 2**20

_PROGRAM = Path(__file__).with_name("sandbox_process.py")


class LimitError(DrydockError):
    """A template or a regular expression ran into a limit."""


class _Helper:
    """The child process that runs sandboxed jobs, started on first use."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child must not share its parent's pipes: it could read a reply meant for another node."""
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: bytes) -> bytes:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = _start()
            process, reply = self._process, b""
            assert process.stdin
            assert process.stdout
            try:
                with suppress(BrokenPipeError):
                    process.stdin.write(request + b"\n")
                    process.stdin.flush()
                reply = process.stdout.readline()
            finally:
                if not reply.endswith(b"\n"):
                    self.stop()
            if reply.endswith(b"\n"):
                return reply
            if process.returncode == -signal.SIGPROF:
                raise LimitError(f"it ran for longer than the limit of {MAX_CPU_SECONDS:g} s")
            raise TransientError(f"the sandbox process ended with status {process.returncode}")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()
            process.wait()


def _start() -> "subprocess.Popen[bytes]":
    # The service's other variables may hold BMC passwords.
    environment = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))}
    try:
        return subprocess.Popen(
            [sys.executable, "-P", _PROGRAM, str(MAX_MEMORY_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise TransientError(f"cannot start the sandbox process: {error.strerror}") from error


_helper = _Helper()
atexit.register(_helper.stop)
os.register_at_fork(after_in_child=_helper.forget)


def run(job: str, **arguments: object) -> Any:
    """Return the result of one of the jobs in sandbox_process.py."""
    seconds_left()  # Raises once the caller's own time is up, so that many slow jobs cannot outlast it.
    request = {"job": job, "arguments": arguments, "seconds": MAX_CPU_SECONDS, "characters": MAX_OUTPUT_CHARACTERS}
    reply = json.loads(_helper.ask(json.dumps(request).encode()))
    match reply:
        case {"limit": "memory"}:
            raise LimitError(f"it needs more memory than the limit of {MAX_MEMORY_BYTES // 2**20} MiB")
        case {"limit": "output"}:
            raise LimitError(f"its output is longer than the limit of {MAX_OUTPUT_CHARACTERS:,} characters")
        case {"error": problem}:
            raise DrydockError(problem)
    return reply["result"]
