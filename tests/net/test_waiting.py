import threading
from contextlib import ExitStack, nullcontext

import pytest

from drydock.net import waiting
from drydock.net.limits import OutOfTimeError, time_limit
from drydock.net.waiting import CrowdedError, WaitingRoom, waiting_for, waiting_in


def test_a_silent_far_end_gets_its_share_of_seats_and_no_more(monkeypatch):
    monkeypatch.setattr(waiting, "SILENT_SECONDS", 0)
    room = WaitingRoom(for_each=2, in_all=3)
    with ExitStack() as seats:
        seats.enter_context(room.seat("a"))
        seats.enter_context(room.seat("a"))
        with pytest.raises(CrowdedError, match="a was not called, since 2 calls"):
            seats.enter_context(room.seat("a"))
        seats.enter_context(room.seat("b"))
        with pytest.raises(CrowdedError, match="other servers"):
            seats.enter_context(room.seat("c"))
    with room.seat("a"), room.seat("a"), room.seat("c"):
        pass


def test_a_far_end_that_answers_is_waited_for_within_the_time_limit(monkeypatch):
    monkeypatch.setattr(waiting, "SILENT_SECONDS", 600)
    room, first = WaitingRoom(1, 1), ExitStack()
    first.enter_context(room.seat("a"))
    with pytest.raises(OutOfTimeError), time_limit(0.01), room.seat("a"):
        pass
    threading.Timer(0.01, first.close).start()
    with room.seat("a"):
        pass


def test_a_wait_inside_another_takes_no_second_seat():
    given_up = []
    with waiting_in(WaitingRoom(1, 1), lambda: nullcontext(given_up.append(1))), waiting_for("a"), waiting_for("b"):
        assert given_up == [1]
