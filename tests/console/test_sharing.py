"""Leases, input and the bound on recordings, one transaction at a time."""

from contextlib import closing

import pytest

from drydock.objects.console.state import ConsoleState, Update
from drydock.objects.errors import ConflictError, NotFoundError
from drydock.store.console import transcripts
from drydock.store.database import DatabaseSettings
from drydock.store.store import Store
from drydock.store.tables import consoles, nodes

OPEN = {"n1": Update(state=ConsoleState.OPEN)}


@pytest.fixture
def store(new_database, tmp_path):
    with closing(Store(DatabaseSettings(new_database()), tmp_path / "key", cap=1)) as opened:
        with opened.database.write() as transaction:
            transaction.execute(nodes.insert().values(name="n1", record="{}"))
        yield opened


def test_a_console_has_one_holder_and_keys_never_outlast_its_session(store):
    holders, viewers = store.console_holders, store.console_viewers
    with pytest.raises(NotFoundError):
        viewers.attach("n2", "ada", "a")
    viewers.attach("n1", "ada", "a")
    assert holders.claim(["n1"], "first", 60) == {"n1": False}
    assert holders.claim(["n1"], "second", 60) == {}
    with pytest.raises(ConflictError, match="not open"):
        viewers.send("n1", "ada", "early")
    holders.exchange("first", 60, OPEN)
    with pytest.raises(ConflictError, match="Attach"):
        viewers.send("n1", "bob", "unannounced")
    viewers.send("n1", "ada", "once")
    assert [holders.exchange("first", 60, {}) for _ in range(2)] == [{"n1": "once"}, {"n1": ""}]

    with pytest.raises(ConflictError, match="more slowly"):
        viewers.send("n1", "ada", "x" * 20_000)
    viewers.send("n1", "ada", "stale")
    with store.database.write() as transaction:
        transaction.execute(consoles.update().values(lease_until=0))
    assert holders.claim(["n1"], "second", 60) == {"n1": True}
    assert holders.exchange("first", 60, {"n1": Update("late")}) == {}
    assert holders.exchange("second", 60, OPEN) == {"n1": ""}
    assert viewers.read("n1", 0).text == ""


def test_a_recording_keeps_only_its_end(store, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_CHARACTERS", 10)
    monkeypatch.setattr(transcripts, "MAX_PIECES", 3)
    store.console_holders.claim(["n1"], "holder", 60)
    kept = []
    for text in ("a", "b", "c", "d", "0123456789"):
        store.console_holders.exchange("holder", 60, {"n1": Update(text)})
        kept.append(store.console_viewers.read("n1", 0).text)
    assert kept[3:] == ["bcd", "0123456789"]
