import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from drydock.cli.main import main


class Command:
    """Runs `drydock` as on the host of `site`: with its configuration files, and no other flag."""

    def __init__(self, site):
        self._files = [argument for file in site.config_files for argument in ("--config-file", str(file))]

    def __call__(self, *arguments, status=0, configured=True, env=None):
        given = [*map(str, arguments), *(self._files if configured else ())]
        result = CliRunner().invoke(main, given, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, **options):
        output = self(*arguments, **options).stdout
        assert output.count("\n") == 1
        return json.loads(output)


@pytest.fixture
def command_for(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OS_", "DD_")):
            monkeypatch.delenv(name)
    return Command


@pytest.fixture
def site(open_site):
    return open_site(3)


@pytest.fixture
def drydock(site, command_for):
    return command_for(site)


@pytest.fixture
def on_a_terminal(site):
    """Runs `drydock` as a process on a terminal, and returns all that the terminal showed, without colours."""

    def run(*arguments, typed="", status=0):
        ours, theirs = pty.openpty()
        os.write(ours, typed.encode())
        env = os.environ | {"DD_URL": site.url, "OS_TOKEN": site.token, "TERM": "xterm", "COLUMNS": "120"}
        command = [sys.executable, "-m", "drydock", *arguments]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
            os.close(theirs)
            output = b""
            with suppress(OSError):
                while chunk := os.read(ours, 2**16):
                    output += chunk
        os.close(ours)
        assert process.returncode == status, output
        assert b'{"' not in output
        return re.sub(r"\x1b\[[\d;]*m", "", output.decode())

    return run
