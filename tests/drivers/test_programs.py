import fcntl
import subprocess
import threading
from contextlib import suppress

import pytest

from drydock.drivers.programs import run_program
from drydock.net.limits import OutOfTimeError, time_limit
from drydock.objects.errors import DrydockError
from tests.support.plugins import eventually


def test_a_program_sees_only_the_variables_meant_for_it(monkeypatch):
    monkeypatch.setenv("DRYDOCK_SECRET_OTHER", "private")
    output = run_program(["env"], 30, {"GIVEN": "yes"}).stdout
    assert "GIVEN=yes" in output
    assert "private" not in output


def test_a_program_gets_its_arguments_and_its_input_as_they_are():
    assert run_program(["printf", "%s|", "a b", "$HOME", "", "; true"], 30).stdout == "a b|$HOME||; true|"
    assert [run_program(["cat"], 30, text=text).stdout for text in ("one\ntwo\n", None)] == ["one\ntwo\n", ""]


def test_a_program_that_cannot_start_is_told_from_one_that_fails(tmp_path):
    with pytest.raises(DrydockError, match="no-such-tool is not installed"):
        run_program(["no-such-tool"], 30)
    (tool := tmp_path / "tool").write_text("#!/bin/sh\nexit 127\n")
    with pytest.raises(DrydockError, match=r"cannot start .*/tool: Permission denied"):
        run_program([str(tool)], 30)
    tool.chmod(0o700)
    assert run_program([str(tool)], 30).returncode == 127


def test_a_call_that_is_stopped_while_its_program_starts_never_runs_it(tmp_path, monkeypatch):
    stop, popen = threading.Event(), subprocess.Popen

    def start_and_freeze(*args, **kwargs):
        process = popen(*args, **kwargs)
        stop.set()
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.3)
        return process

    monkeypatch.setattr(subprocess, "Popen", start_and_freeze)
    with time_limit(60, stop), pytest.raises(OutOfTimeError, match="stopped"):
        run_program(["touch", str(tmp_path / "ran")], 60)
    assert not (tmp_path / "ran").exists()


def test_a_program_that_keeps_talking_runs_out_of_time():
    with pytest.raises(OutOfTimeError):
        run_program(["sh", "-c", "while sleep 0.02; do echo more; done"], 0.1)


def test_a_stop_ends_the_programs_children_too(tmp_path):
    lock, started, stop = tmp_path / "lock", tmp_path / "started", threading.Event()
    threading.Thread(target=lambda: eventually(started.exists) and stop.set()).start()
    with time_limit(60, stop), pytest.raises(OutOfTimeError, match="stopped"):
        run_program(["flock", str(lock), "sh", "-c", 'touch "$0"; sleep 60', str(started)], 60)

    def is_free():
        with lock.open() as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    assert eventually(is_free)
