import threading

import pytest

from drydock.net.limits import OutOfTimeError, holding, seconds_left, time_limit, uninterrupted


def test_an_inner_limit_only_shortens():
    with time_limit(100):
        with time_limit(1000):
            assert seconds_left() <= 100
        with time_limit(0), pytest.raises(OutOfTimeError):
            seconds_left()
    assert seconds_left() == float("inf")


def test_a_stop_reaches_inner_limits_but_not_an_uninterrupted_call():
    stop = threading.Event()
    stop.set()
    with time_limit(100, stop), time_limit(50):
        with uninterrupted(10):
            assert 0 < seconds_left() <= 10
        with pytest.raises(OutOfTimeError, match="stopped"):
            seconds_left()


def test_waiting_for_a_lock_counts():
    lock = threading.Lock()
    with holding(lock), time_limit(0.01), pytest.raises(OutOfTimeError), holding(lock):
        pytest.fail("the lock was taken twice")
    assert not lock.locked()
