import threading

import pytest

from drydock.agent.link import Link
from drydock.agent.trial import on_trial
from tests.support.loopback import serving


def test_a_machine_that_was_admitted_is_left_to_the_service():
    restarted = threading.Event()
    with serving(lambda exchange: exchange.reply(200, "{}")) as port:
        link = Link(f"http://127.0.0.1:{port}")
        with on_trial(link, restarted.set):
            link.hello({})
    assert not restarted.is_set()


def test_a_stranger_is_restarted_even_if_the_agent_crashes():
    restarted = threading.Event()
    with pytest.raises(OSError, match="no disks"), on_trial(Link("http://127.0.0.1"), restarted.set):
        raise OSError("no disks")
    assert restarted.is_set()


def test_a_stranger_that_never_reaches_the_service_is_restarted():
    restarted = threading.Event()
    with on_trial(Link("http://127.0.0.1"), restarted.set, seconds=0):
        assert restarted.wait(60)
