"""What becomes of results that the database does not take."""

from types import SimpleNamespace

import pytest

from drydock.objects.tasks import Caller, ResultStatus, Run
from drydock.objects.work import End, Settlement
from drydock.orchestrator.results import Results
from drydock.store.database import DatabaseUnavailableError


class FussyDatabase:
    def __init__(self, takes=lambda name, failure: True):
        self.takes, self.is_up, self.stored = takes, True, {}

    def prove(self):
        if not self.is_up:
            raise DatabaseUnavailableError("away")

    def commit(self, settlements):
        self.prove()
        batch = {one.claim.task.id: one.transition.run.failure for one in settlements}
        if not all(self.takes(*pair) for pair in batch.items()):
            raise DatabaseUnavailableError("broken off")
        self.stored |= batch
        return []


def results_for(database, *names):
    def end(failure=None):
        return End(Run(failure=failure), (), ResultStatus.SUCCESS)

    results = Results(database.commit, database.prove)
    for name in names:
        task = SimpleNamespace(id=name, parent_id=None, node_name=None, caller=Caller())
        results.waiting.append(Settlement(SimpleNamespace(task=task), end(), end))
    return results


def test_an_outage_of_any_length_fails_no_task():
    database = FussyDatabase()
    results, database.is_up = results_for(database, "a", "b"), False
    for _ in range(10):
        with pytest.raises(DatabaseUnavailableError):
            results.store()
    database.is_up = True
    results.store()
    assert (database.stored, results.waiting) == ({"a": None, "b": None}, [])


def test_a_result_that_is_never_taken_holds_up_no_other_and_fails_its_task():
    database = FussyDatabase(lambda name, failure: name != "a" or failure)
    results = results_for(database, "a", "b")
    for _ in range(3):
        results.store()
        assert database.stored == {"b": None}
    results.store()
    assert ("could not be stored" in database.stored["a"], results.waiting) == (True, [])


def test_a_result_whose_failure_is_not_taken_either_is_let_go():
    database = FussyDatabase(lambda name, failure: False)
    results = results_for(database, "a")
    for _ in range(4):
        results.store()
    assert (database.stored, results.waiting) == ({}, [])
