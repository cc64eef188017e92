import threading
import time
from contextlib import closing

from drydock.net import waiting
from drydock.net.limits import OutOfTimeError, seconds_left
from drydock.net.waiting import waiting_for
from drydock.server.workers import Workers


def test_a_burst_of_calls_to_a_far_end_that_answers_is_served_within_the_places(monkeypatch):
    monkeypatch.setattr(waiting, "SILENT_SECONDS", 30)
    working, counts = set(), []

    def request(number):
        with waiting_for("a"):
            time.sleep(0.002)
        working.add(number)
        time.sleep(0.002)
        counts.append(len(working))
        working.remove(number)
        return number

    with closing(Workers(2)) as workers:
        futures = [workers.submit(lambda number=number: request(number)) for number in range(20)]
        assert [future.result(60) for future in futures] == list(range(20))
    assert max(counts) <= 2


def test_closing_ends_the_calls_to_far_ends():
    began = threading.Event()

    def call():
        began.set()
        while seconds_left():
            time.sleep(0.01)

    with closing(Workers(1)) as workers:
        future = workers.submit(call)
        began.wait()
    assert isinstance(future.exception(60), OutOfTimeError)
