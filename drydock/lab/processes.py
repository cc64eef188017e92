"""The lab's programs. None outlives the lab, however the lab ends."""

import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from drydock.objects.errors import DrydockError

_START_SECONDS = 120


class Program:
    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        self._command = command
        self._log = log
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """The kernel ends the program when the calling thread ends."""
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *self._command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def await_port(self, address: str, port: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.is_running and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((address, port)) == 0:
                    return
            time.sleep(0.1)
        ending = "\n".join(self._log.read_text(errors="replace").splitlines()[-10:])
        raise DrydockError(f"nothing came to listen on {address}:{port}. {self._log} ends:\n{ending}")

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
            try:
                self._process.wait(15)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
