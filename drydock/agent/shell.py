"""Runs programs and keeps the log that an operator reads after a failure."""

import shlex
import subprocess
import time
from pathlib import Path

from drydock.agent.session import OrderError


class CommandError(OrderError):
    """A command ended with a failure. `cause` is the last that it wrote."""

    def __init__(self, words: list[str], status: int, cause: str, log: str) -> None:
        super().__init__(f"`{shlex.join(words)}` ended with status {status}: {cause}", log)
        self.cause = cause


class Shell:
    """Runs commands and keeps a log of them."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._began = time.monotonic()

    @property
    def log(self) -> str:
        return "\n".join(self._lines)

    def note(self, text: str) -> None:
        self._lines.append(f"[{time.monotonic() - self._began:6.1f}] {text}")

    def run(self, *command: str | Path, stdin: str = "", check: bool = True) -> str:
        """Return standard output. With `check`, a failure raises an OrderError that quotes the command."""
        words = [str(word) for word in command]
        self.note(f"$ {shlex.join(words)}")
        try:
            done = subprocess.run(words, input=stdin, capture_output=True, text=True, errors="replace", check=False)
        except OSError as error:
            done = subprocess.CompletedProcess(words, 127, "", str(error))
        if output := (done.stdout + done.stderr).strip():
            self._lines.append(output[-5000:])
        if check and done.returncode:
            cause = " ".join((done.stderr.strip() or done.stdout.strip()).splitlines()[-3:])
            raise CommandError(words, done.returncode, cause, self.log)
        return done.stdout
