"""What recordings may cost the service and the BMCs. The keeper is turned by hand, on a clock of the test's own."""

import itertools
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from drydock.agent import link
from drydock.console import keeper, line, opening, reader
from drydock.drivers.oob.interface import LoginError
from drydock.objects.console.state import ConsoleState
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.site import Bmc
from drydock.store.database import DatabaseSettings
from drydock.store.store import Store
from tests.support.site import eventually


class Session:
    def __init__(self, fault=None):
        self.fault, self.is_open = fault, True

    def read(self, seconds):
        if self.fault:
            raise self.fault
        time.sleep(seconds)
        return b"text"

    def close(self):
        self.is_open = False


class Recorder:
    """A keeper on a real store, with `count` nodes booting."""

    def __init__(self, store, clock, count, open_console, limit=100):
        self.clock, self.tries, self.pieces, self.retrying = clock, [], [], set()
        holders, exchange = store.console_holders, store.console_holders.exchange
        holders.booting = lambda: {f"n{number}": f"task{number}" for number in range(count)}
        holders.retrying = self.retrying.intersection

        def counted(holder, seconds, updates):
            self.pieces.append([name for name, update in updates.items() if not update.state])
            return exchange(holder, seconds, updates)

        def noted(name, take_over):
            self.tries.append((name, take_over))
            return open_console(name)

        holders.exchange = counted
        self.keeper = keeper._Keeper(holders, noted, keeper.KeeperSettings(True, limit, 600))

    def turn(self, times=1):
        for _ in range(times):
            self.clock.now += 60
            self.keeper._turn()
            eventually(lambda: all(map(self._is_settled, self.keeper._lines.values())))

    @staticmethod
    def _is_settled(held):
        is_reading = held.reader.has_output and not held.reader._stop.is_set()
        return is_reading or not held.reader.thread.is_alive()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.0)
    for module in (keeper, line, opening):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(keeper, "_HEAD_START_SECONDS", 0)
    monkeypatch.setattr(reader, "_READ_SECONDS", 0.01)
    return clock


@pytest.fixture
def record(tmp_path, clock):
    made = []
    with closing(Store(DatabaseSettings(tmp_path / "db"), tmp_path / "key", cap=1)) as store:
        yield lambda *given, **more: made.append(Recorder(store, clock, *given, **more)) or made[0]
        made[0].keeper._hand_back()


def test_a_round_does_a_fixed_amount_for_a_thousand_installs(record):
    recorder = record(1000, lambda name: Session(), limit=30)
    recorder.turn()
    assert len(recorder.tries) == 5
    recorder.turn(9)
    assert len(recorder.tries) == 30
    assert max(map(len, recorder.pieces)) == 20
    assert len({*recorder.pieces[-1], *recorder.pieces[-2]}) == 30


def refusing(error):
    def open_console(name):
        raise error

    return open_console


@pytest.mark.parametrize(
    "open_console", [lambda name: Session(TransientError("closed by the BMC")), refusing(BusyError("no free session"))]
)
def test_a_console_that_keeps_failing_is_given_up_and_never_taken_from_a_person(record, open_console):
    recorder = record(1, open_console)
    recorder.turn(25)
    assert recorder.tries == [("n0", False)] * 6


def test_a_node_without_a_console_keeps_no_other_from_being_recorded(record):
    recorder = record(2, refusing(DrydockError("oob.console is none")), limit=1)
    recorder.turn(5)
    assert sorted(recorder.tries) == [("n0", False), ("n1", False)]


def test_a_recording_frees_its_session_while_its_task_retries(record):
    sessions = []
    recorder = record(1, lambda name: sessions.append(Session()) or sessions[-1])
    recorder.turn(2)
    recorder.retrying.add("task0")
    recorder.turn(5)
    assert (sessions[0].is_open, len(recorder.tries)) == (False, 1)
    recorder.retrying.clear()
    recorder.turn(3)
    assert recorder.keeper._lines["n0"].reader.status[0] is ConsoleState.OPEN


def test_a_refused_login_is_not_repeated_by_the_next_task_or_at_once_by_a_person(clock):
    opener, logins = opening.Opener(None, None, None, lockout_seconds=60), itertools.count(1)

    def refuse(bmc, take_over):
        raise LoginError(f"refusal {next(logins)}")

    opener._bmc_of, opener._open = lambda name: Bmc("redfish", "192.0.2.1", {}, name), refuse
    for seconds, is_a_person, number in [(0, False, 1), (59, True, 1), (600, False, 1), (0, True, 2), (3600, False, 3)]:
        clock.now += seconds
        with pytest.raises(DrydockError, match=f"refusal {number}"):
            opener.open("n1", is_a_person)


def test_the_store_tells_of_a_task_that_retries_and_spaces_out_the_agents_logs(open_site, monkeypatch):
    site = open_site(2, install_seconds=600)
    store, pauses = site.service.store, []
    site.succeed("prepare_nodes")
    add = store.mailboxes.add_to_log
    monkeypatch.setattr(store.mailboxes, "add_to_log", lambda *given: pauses.append(add(*given)) or pauses[-1])
    site.machines["n2"].faults.add("dead-bmc")
    task_id = site.post("deploy_nodes")
    assert eventually(lambda: pauses)[0] == 1 / 20
    ids = {name: one["task_id"] for name, one in site.subtasks(task_id).items()}
    eventually(lambda: store.console_holders.retrying(list(ids.values())) == {ids["n2"]})


def test_an_agent_waits_as_long_as_the_service_asks(monkeypatch):
    waits = []

    class Recording(link.Link):
        def pause(self, seconds):
            waits.append(seconds)
            if len(waits) == 3:
                raise link.DismissedError

        def _call(self, path, body):
            return {"pause": 50}

    # The class itself stays as it is, since an earlier test's agent may still be running.
    monkeypatch.setattr(link, "Link", Recording)
    with Recording("http://127.0.0.1:1").sending_log(lambda: "a line"):
        eventually(lambda: len(waits) == 3)
    assert sum(waits[1:]) == 50
