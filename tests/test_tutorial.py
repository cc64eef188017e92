"""Types the tutorial's commands into one shell on a terminal, and holds what they print against the page."""

import doctest
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.programs import free_port
from tests.support.site import PATIENCE_SECONDS

PAGE = Path(__file__).parents[1] / "docs" / "tutorial" / "first-site.md"
PORT = "9100"
PROMPT = "<prompt>"
COLOUR = re.compile(r"\x1b\[[\d;]*m")
VARYING = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "ID",
    r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(\.\d+)?": "TIME",
    r"\d+\.\d s$": "SECONDS",
}


def commands_and_output(page):
    blocks = "".join(re.findall(r"```console\n(.*?)```", page, re.S))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.M)


def typed(commands, directory):
    """Return what each command printed. None of this host's own settings reaches them."""
    (programs := directory / "bin").mkdir()
    (programs / "drydock").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m drydock "$@"\n')
    (programs / "drydock").chmod(0o755)
    variables = {
        "PATH": f"{programs}:{os.defpath}",
        "PYTHONPATH": str(PAGE.parents[2]),
        "HOME": str(directory),
        "TERM": "dumb",  # It gets tables, and no live progress.
        "COLUMNS": "120",
        "LINES": "50",
    }
    # The exit status outlasts the marker, since the next command may ask for it.
    script = "".join(f"{command}\nstatus=$?; printf '{PROMPT}'; (exit $status)\n" for command in commands)
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    printed = b""
    with subprocess.Popen(["bash", "-c", script], cwd=directory, env=variables, process_group=0, **streams) as shell:
        os.close(theirs)
        try:
            with suppress(OSError):  # This is how Linux says that the other end has closed.
                while select.select([ours], [], [], PATIENCE_SECONDS)[0]:
                    printed += os.read(ours, 4096)
        finally:
            os.close(ours)
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    *finished, unfinished = COLOUR.sub("", printed.decode()).replace("\r\n", "\n").split(PROMPT)
    assert len(finished) == len(commands), f"{commands[len(finished)]} did not end: {unfinished}"
    return finished


def steady(text):
    for pattern, name in VARYING.items():
        text = re.sub(pattern, name, text, flags=re.M)
    return text


@pytest.mark.slow
def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    steps = commands_and_output(PAGE.read_text().replace(f"127.0.0.1:{PORT}", f"127.0.0.1:{free_port()}"))
    assert any("rehearse" in command for command, _ in steps)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for (command, shown), printed in zip(steps, typed([command for command, _ in steps], tmp_path), strict=True):
        assert doctest.OutputChecker().check_output(steady(shown), steady(printed), flags), f"$ {command}\n{printed}"
