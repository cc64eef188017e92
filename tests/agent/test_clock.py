import time
from types import SimpleNamespace

import pytest

from drydock.agent import clock
from tests.support.recording_shell import RecordingShell

DAY = 86400


def service_at(offset):
    return SimpleNamespace(service_time=lambda: None if offset is None else time.time() + offset)


@pytest.mark.parametrize("offset", [DAY, -DAY])
def test_a_wrong_clock_is_set_to_the_services(offset):
    shell, before = RecordingShell(), time.time()
    assert clock.follow_service(shell, service_at(offset))
    program, _, setting = shell.commands[-1]
    assert program == "date"
    assert before - 1 <= int(setting.removeprefix("--set=@")) - offset <= time.time() + 1


@pytest.mark.parametrize(("offset", "synchronised"), [(0, "no"), (None, "no"), (DAY, "yes\n")])
def test_a_clock_that_is_right_or_follows_ntp_is_left_alone(offset, synchronised):
    shell = RecordingShell(timedatectl=synchronised)
    assert not clock.follow_service(shell, service_at(offset))
    assert "date" not in [command[0] for command in shell.commands]


def test_busybox_writes_the_hardware_clock_where_hwclock_is_missing():
    shell = RecordingShell(hwclock=None)
    assert clock.save(shell)
    assert shell.commands[-1] == ["busybox", "hwclock", "-w", "-u"]
    assert not clock.save(RecordingShell(hwclock=None, busybox=None))
