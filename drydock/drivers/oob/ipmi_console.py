"""IPMI's serial-over-LAN, through `ipmitool sol activate`. What is said of ipmitool here is in its lib/ipmi_sol.c."""

import os
import pty
import re
import select
import subprocess
import tempfile
import tty
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress

from drydock.drivers.programs import start_program
from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left
from drydock.objects.errors import DrydockError, TransientError

_BANNER = re.compile(rb"\[SOL Session operational[^\n]*\n")
_ESCAPE = re.compile(r"(?<=[\r\n])~")
_CLOSE_SECONDS = 1.5
_READ_BYTES = 2**16


class InUseError(TransientError):
    """Another session has the console. One whose client was killed counts until it is deactivated."""


class SolSession:
    """One run of ipmitool. Its input is a pipe, so that it ends its session by itself if the service dies."""

    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str], fault_of: Callable[[str], DrydockError]
    ) -> None:
        self._fault_of = fault_of
        self._last_key = "\r"
        self._unsent = b""
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            # It flushes its banner only to a terminal.
            self._output, terminal = pty.openpty()
            stack.callback(os.close, self._output)
            source, self._input = os.pipe()
            try:
                tty.setraw(terminal)
                self._process = start_program([*command, "sol", "activate"], variables, source, terminal, self._errors)
            except BaseException:
                os.close(self._input)
                raise
            finally:
                os.close(terminal)
                os.close(source)
            stack.callback(self._end)
            os.set_blocking(self._input, False)
            seen = b""
            while not (banner := _BANNER.search(seen)):
                seen += self._receive(min(seconds_left(), STOP_CHECK_SECONDS))
            self._early = seen[banner.end() :]
            self._opened = stack.pop_all()

    def read(self, seconds: float) -> bytes:
        self._flush()
        early, self._early = self._early, b""
        return early or self._receive(seconds)

    def write(self, text: str) -> None:
        """At the start of a line ipmitool takes a tilde as a command to itself, and two as one for the machine."""
        keys = self._last_key + text
        if len(self._unsent) > _READ_BYTES:
            raise TransientError("the BMC does not take input as fast as it is typed")
        self._unsent += _ESCAPE.sub("~~", keys)[1:].encode()
        self._last_key = keys[-1]
        self._flush()

    def close(self) -> None:
        self._opened.close()

    def _flush(self) -> None:
        # A broken pipe means that ipmitool has ended, and the next read says why.
        with suppress(BlockingIOError, BrokenPipeError):
            if self._unsent:
                self._unsent = self._unsent[os.write(self._input, self._unsent) :]

    def _receive(self, seconds: float) -> bytes:
        waiting = select.poll()
        waiting.register(self._output, select.POLLIN)
        if not waiting.poll(seconds * 1000):
            return b""
        with suppress(OSError):  # Linux answers EIO once the other end of a terminal has closed.
            if data := os.read(self._output, _READ_BYTES):
                return data
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        said = self._errors.read().decode(errors="replace").strip() or "the session has ended"
        if "already active" in said:
            raise InUseError("serial-over-LAN is in use by another session")
        if "SOL payload disabled" in said:
            raise DrydockError("serial-over-LAN is switched off on the BMC, or for this account")
        raise self._fault_of(said)

    def _end(self) -> None:
        os.close(self._input)
        try:
            self._process.wait(_CLOSE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
