import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.events import Event, History
from tests.chaos.generator import Size, generate
from tests.chaos.mutations import MUTATIONS
from tests.chaos.operators import Operator
from tests.chaos.oracle.violations import Violation
from tests.chaos.outages import Outages
from tests.chaos.people import People
from tests.chaos.player import Result
from tests.chaos.shrinker import shrink

ROOT = Path(__file__).parents[2]


def test_a_short_history_keeps_the_promises(new_database):
    database = new_database().partition(":")[0]
    options = ["--seed=7", "--histories=1", "--lanes=3", "--length=6", "--lag=0.4", "--jobs=1", "--shrink-seconds=0"]
    command = [sys.executable, "-m", "tests.chaos", f"--database={database}", *options]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) events injected", run.stdout)[1]) >= 15
    assert int(re.search(r"(\d+)  subtasks that succeeded", run.stdout)[1]) > 0


@pytest.mark.exhaustive
def test_the_oracle_takes_a_firmware_update_for_work_that_was_done(tmp_path):
    edit = Event(1, 1, "edit_design", {"node": "n1", "edit": "firmware"})
    task = Event(2, 1, "task", {"action": "configure", "nodes": ["n1"]})
    History(7, "sqlite", 1, 2.0, (edit, task), is_plain=True).save(path := tmp_path / "history.json")
    options = [f"--replay={path}", "--histories=1", "--jobs=1", "--shrink-seconds=0"]
    command = [sys.executable, "-m", "tests.chaos", *options]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"\b1  subtasks that succeeded", run.stdout), run.stdout


def test_a_seed_always_gives_the_same_history_and_a_file_keeps_it(tmp_path):
    generate(7, "sqlite", Size()).save(tmp_path / "history.json")
    assert History.load(tmp_path / "history.json") == generate(7, "sqlite", Size())
    assert generate(8, "sqlite", Size()).events != generate(7, "sqlite", Size()).events


def test_the_generator_uses_every_kind_of_event():
    methods = {name for actor in (Operator, Outages, People) for name, one in vars(actor).items() if _takes_event(one)}
    assert {event.kind for seed in range(20) for event in generate(seed, "sqlite", Size()).events} == methods


def _takes_event(method):
    return hasattr(method, "__code__") and method.__code__.co_varnames[1:2] == ("event",)


def test_the_shrinker_keeps_just_the_events_that_the_failure_needs():
    history = generate(1, "sqlite", Size())
    needed = (history.events[2], history.events[17], history.events[-1])

    def play(one):
        has_failed = all(event in one.events for event in needed)
        violation = Violation("locked" if has_failed else "another rule", "n1", 1.0, "")
        return Result(one, played=[(0.0, event) for event in one.events], violations=[violation])

    shortest = shrink(play(history), lambda histories: map(play, histories), width=4, seconds=600)
    assert shortest.history.events == needed


@pytest.mark.parametrize("name", MUTATIONS)
def test_each_mutation_still_fits_the_source(name):
    for edit in MUTATIONS[name].edits:
        function, code = edit.code()
        assert code.co_freevars == function.__code__.co_freevars


def test_the_docs_name_every_rule_and_mutation():
    source = "".join(path.read_text() for path in (ROOT / "tests" / "chaos" / "oracle").glob("*.py"))
    rules = set(re.findall(r'(?:[vV]iolation\(|yield )"([a-z-]+)"', source))
    documented = set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs" / "explanation" / "chaos.md").read_text(), re.M))
    assert rules | set(MUTATIONS) == {name for name in documented if not name.startswith("--")}
