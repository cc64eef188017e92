"""The round of surveys, with drivers that are plugins."""

import threading
from contextlib import closing
from dataclasses import replace

import pytest

from drydock.config import load_config
from drydock.config.plugins import DriverClasses
from drydock.objects.errors import BusyError, PersonNeededError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import PowerState
from drydock.probe import surveying
from drydock.probe.drivers import Drivers
from drydock.probe.report import judge
from tests.support.site_documents import PASSWORD, design_with


class NoWaiting(threading.Event):
    """A stop event that notes each pause, and returns at once."""

    def __init__(self):
        super().__init__()
        self.pauses = []

    def wait(self, timeout=None):
        self.pauses.append(timeout)


@pytest.fixture
def probe_with(monkeypatch, tmp_path):
    """Call it with what node n1's `power_state` does. The driver has no `survey`, and cannot change anything."""

    def run(power_state, seconds=60, stop=None):
        class Plugin:
            options = {}  # noqa: RUF012

            def __init__(self, environment):
                pass

            def identify(self, bmc):
                return Identity.of(serial=f"SERIAL-{bmc.node_name}")

            def power_state(self, bmc):
                return power_state() if bmc.node_name == "n1" else PowerState.OFF

            def close(self):
                pass

        (tmp_path / "empty.conf").touch()
        conf = load_config([tmp_path / "empty.conf"], use_env=False)
        classes = replace(DriverClasses.of(conf), oob={"strip": Plugin})
        monkeypatch.setattr(DriverClasses, "of", lambda _: classes)
        site = design_with({"HostProfile/worker oob type": "strip"}).site
        with closing(Drivers(conf, {"strip"})) as drivers:
            round_ = surveying.Surveying(drivers, seconds, stop or threading.Event())
            first, second = judge(site, round_.run(list(site.nodes.values()), lambda *_: None), "netboot")
        assert second.is_ready
        return first

    return run


def doing(*results):
    """Return or raise each result in turn, and then the last one again."""
    rest = list(results)

    def call():
        result = rest.pop(0) if len(rest) > 1 else rest[0]
        if isinstance(result, Exception):
            raise result
        return result

    return call


def errors(report):
    return [finding.code for finding in report.findings if finding.level == "Error"]


@pytest.mark.parametrize(
    ("result", "codes"),
    [
        (PowerState.ON, []),
        (PersonNeededError("press it"), []),
        (TransientError("silent"), ["unreachable"]),
        (KeyError(PASSWORD), ["driver"]),
    ],
)
def test_a_driver_with_no_survey_is_asked_for_identity_and_power(probe_with, result, codes):
    report = probe_with(doing(result))
    assert errors(report) == codes
    assert report.survey.identity.serial == "SERIAL-n1"
    assert PASSWORD not in str(report.findings)


def test_a_busy_bmc_is_asked_again_when_it_says(probe_with):
    stop = NoWaiting()
    assert probe_with(doing(BusyError("full", 15), PowerState.OFF), stop=stop).is_ready
    assert stop.pauses == [15]


def test_a_bmc_that_stays_busy_gets_a_third_of_the_time(probe_with):
    stop = NoWaiting()
    assert errors(probe_with(doing(BusyError("full")), stop=stop)) == ["busy"]
    assert stop.pauses == [1, 2, 4, 8]


def test_a_driver_that_ignores_its_limit_is_given_up(probe_with, monkeypatch):
    monkeypatch.setattr(surveying, "GRACE_SECONDS", 0)
    released = threading.Event()
    assert errors(probe_with(released.wait, seconds=0.5)) == ["unfinished"]
    released.set()
