"""Runs the programs that speak to drives."""

import time
from collections.abc import Callable

from drydock.agent.erase.drive import Advance
from drydock.agent.hardware import tidy
from drydock.agent.shell import Shell

_POLL_SECONDS = 5


class Tools:
    """A shell, and a way to ask a drive the same thing for hours without filling the log."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def run(self, *command: str, check: bool = True) -> str:
        return self._shell.run(*command, check=check)

    def ask(self, *command: str) -> str:
        """Like `run`, but it is left out of the log."""
        return Shell().run(*command)

    def version_of(self, program: str, flag: str) -> str:
        # Some of them write it to standard error.
        lines = self.run("sh", "-c", f"{program} {flag} 2>&1", check=False).splitlines()
        said = tidy(lines[0] if lines else "") or "of unknown version"
        return said if said.startswith(program) else f"{program} {said}"

    def pause(self) -> None:
        time.sleep(_POLL_SECONDS)

    def follow(self, share_done: Callable[[], float | None], advance: Advance) -> None:
        """Wait for a command that runs inside the drive. `share_done` returns None once that has succeeded."""
        while (share := share_done()) is not None:
            advance(f"{share:.2%}")
            self.pause()
