"""Runs a program that talks to the outside, under `time_limit`."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left, time_limit
from drydock.objects.errors import DrydockError, TransientError

_INHERITED = ("PATH", "HOME", "SSH_AUTH_SOCK")


def run_program(
    command: Sequence[str], seconds: float, variables: Mapping[str, str] | None = None, text: str | None = None
) -> subprocess.CompletedProcess[str]:
    """The program gets no terminal to prompt on, and none of the service's secrets but those in `variables`.

    It reads `text` from its standard input.
    """
    with time_limit(seconds):
        seconds_left()
        source = subprocess.DEVNULL if text is None else subprocess.PIPE
        process = start_program(command, variables or {}, source, subprocess.PIPE, subprocess.PIPE)
        with process:
            try:
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        seconds, unsent, text = min(seconds_left(), STOP_CHECK_SECONDS), text, None
                        output, errors = process.communicate(unsent, seconds)
                        return subprocess.CompletedProcess(command, process.returncode, output, errors)
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)  # The whole group, for the ssh that it may have started.


def start_program(
    command: Sequence[str], variables: Mapping[str, str], stdin: int, stdout: int, stderr: int | IO[bytes]
) -> subprocess.Popen[str]:
    """Start the program in the surroundings that `run_program` describes. The caller must end it."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
            env={**environment, "LC_ALL": "C", **variables},
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise DrydockError(f"{command[0]} is not installed on the service's host") from error
    except ValueError as error:
        raise DrydockError(f"a setting for {command[0]} holds a NUL character") from error
    except OSError as error:
        fault = DrydockError if isinstance(error, PermissionError) else TransientError
        raise fault(f"cannot start {command[0]}: {error.strerror}") from error
