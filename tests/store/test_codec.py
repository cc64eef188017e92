"""Formats: their versions, their upgrades, and what they refuse."""

from dataclasses import dataclass

import pytest

from drydock.objects.codec import Format, UnreadableError
from drydock.objects.tasks import ResultStatus, Rollout, Run, StepRecord, TaskOptions
from drydock.store import formats


@dataclass(frozen=True)
class Pause:
    milliseconds: int


PAUSE = Format(
    "the pause",
    Pause,
    lambda first: {"seconds": first["minutes"] * 60},
    lambda second: {"milliseconds": second["seconds"] * 1000},
)


@pytest.mark.parametrize(
    "stored",
    [{"minutes": 2}, {"seconds": 120, "format_version": 2}, b'{"milliseconds": 120000, "format_version": 3}'],
)
def test_each_earlier_format_is_upgraded_in_turn(stored):
    assert PAUSE.read(stored) == Pause(120_000)


def test_the_version_is_written_beside_the_fields():
    assert PAUSE.write(Pause(5)) == {"milliseconds": 5, "format_version": 3}


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"milliseconds": 1, "format_version": 4}, "format 4 is unknown to this release, which writes 3"),
        ({"milliseconds": 1, "format_version": "3"}, "format '3' is unknown"),
        ({"milliseconds": 1, "format_version": 3, "jitter": "hunter2"}, "jitter is unknown to this release"),
        ({"milliseconds": "hunter2", "format_version": 3}, "milliseconds is not valid"),
        ({"hours": "hunter2"}, "another shape"),
        ('{"hunter2', "malformed"),
        (None, "another shape"),
    ],
)
def test_what_cannot_be_read_is_named_and_not_quoted(stored, cause):
    with pytest.raises(UnreadableError, match=f"the pause cannot be read: .*{cause}") as raised:
        PAUSE.read(stored)
    assert "hunter2" not in str(raised.value)


def test_salvage_keeps_each_field_that_can_be_read():
    stored = {"force": True, "later": 1, "adopt": [], "rollout": {"canary": 2}, "format_version": 9}
    assert formats.OPTIONS.salvage(stored, TaskOptions()) == TaskOptions(force=True, rollout=Rollout(canary=2))


def test_a_run_comes_back_as_it_was():
    history = (StepRecord("first", 1.0, 2.0, ResultStatus.SUCCESS), StepRecord("second", 2.0))
    run = Run("second", failure="a\ud800", progress={"seen": [1, {"a": None}]}, history=history, stages=("one",))
    assert formats.RUN.read(formats.RUN.write_text(run)) == run
