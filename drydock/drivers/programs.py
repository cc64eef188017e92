"""Runs a program that talks to the outside, under `time_limit`."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left, time_limit
from drydock.objects.errors import DrydockError, TransientError

_INHERITED = ("PATH", "HOME", "SSH_AUTH_SOCK")


def run_program(
    command: Sequence[str], seconds: float, variables: Mapping[str, str] | None = None, text: str | None = None
) -> subprocess.CompletedProcess[str]:
    """The program gets no terminal to prompt on, and none of the service's secrets but those in `variables`.

    It reads `text` from its standard input.
    """
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with time_limit(seconds):
        seconds_left()
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL if text is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env={**environment, "LC_ALL": "C", **(variables or {})},
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise DrydockError(f"{command[0]} is not installed on the service's host") from error
        except ValueError as error:
            raise DrydockError(f"a setting for {command[0]} holds a NUL character") from error
        except OSError as error:
            fault = DrydockError if isinstance(error, PermissionError) else TransientError
            raise fault(f"cannot start {command[0]}: {error.strerror}") from error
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
