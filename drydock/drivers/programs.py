"""Runs a program that talks to the outside, under `time_limit`."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, cast

from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left, time_limit
from drydock.objects.errors import DrydockError, TransientError

_INHERITED = ("PATH", "HOME", "SSH_AUTH_SOCK")
# Starting a process is slow, and a lease can run out meanwhile. So the program is held until a line lets it go.
_HELD = ("/bin/sh", "-c", 'read -r _ && exec "$@"', "drydock")
_NOT_RUNNABLE, _NOT_FOUND = 126, 127


def run_program(
    command: Sequence[str], seconds: float, variables: Mapping[str, str] | None = None, text: str | None = None
) -> subprocess.CompletedProcess[str]:
    """The program gets no terminal to prompt on, and none of the service's secrets but those in `variables`.

    It reads `text` from its standard input.
    """
    pipe = subprocess.PIPE
    with time_limit(seconds):
        seconds_left()
        with _start(_HELD, command, variables or {}, pipe, pipe, pipe) as process:
            try:
                source = cast(IO[str], process.stdin).fileno()
                seconds_left()
                with suppress(BrokenPipeError):
                    os.write(source, b"\n")
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        seconds, unsent, text = min(seconds_left(), STOP_CHECK_SECONDS), text, None
                        output, errors = process.communicate(unsent, seconds)
                        _confirm_started(command[0], process.returncode, errors)
                        return subprocess.CompletedProcess(command, process.returncode, output, errors)
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)  # The whole group, for the ssh that it may have started.


def start_program(
    command: Sequence[str], variables: Mapping[str, str], stdin: int, stdout: int, stderr: int | IO[bytes]
) -> subprocess.Popen[str]:
    """Start the program in the surroundings that `run_program` describes. The caller must end it."""
    return _start((), command, variables, stdin, stdout, stderr)


def _start(
    prefix: Sequence[str],
    command: Sequence[str],
    variables: Mapping[str, str],
    stdin: int,
    stdout: int,
    stderr: int | IO[bytes],
) -> subprocess.Popen[str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        return subprocess.Popen(
            [*prefix, *command],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
            env={**environment, "LC_ALL": "C", **variables},
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise _not_installed(command[0]) from error
    except ValueError as error:
        raise DrydockError(f"a setting for {command[0]} holds a NUL character") from error
    except OSError as error:
        fault = DrydockError if isinstance(error, PermissionError) else TransientError
        raise fault(f"cannot start {command[0]}: {error.strerror}") from error


def _confirm_started(program: str, status: int, errors: str) -> None:
    """The shell that holds a program signs its own complaints with the name that it was given."""
    if status in (_NOT_RUNNABLE, _NOT_FOUND) and errors.startswith(f"{_HELD[-1]}: "):
        cause = errors.rpartition(": ")[2].strip()
        raise _not_installed(program) if status == _NOT_FOUND else DrydockError(f"cannot start {program}: {cause}")


def _not_installed(program: str) -> DrydockError:
    return DrydockError(f"{program} is not installed on the service's host")
