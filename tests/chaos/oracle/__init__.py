"""Holds a history's evidence against the README's three promises. It never reads a stored record to excuse a deed."""

from collections import Counter

from tests.chaos.oracle import false_success, lost_task, wrong_machine
from tests.chaos.oracle.turns import WRITES, turns_of
from tests.chaos.oracle.violations import Violation


def judge(evidence):
    """Return the violations in the order in which they happened, and a count of the work that was judged."""
    violations, work = [], Counter()
    for node in evidence.locked_out:
        violations.append(
            Violation("locked-out", node, evidence.logs[node][-1].time, f"{node}'s BMC locked its account")
        )
    for era in evidence.eras:
        turns = turns_of(evidence, era)
        for promise in (wrong_machine, lost_task, false_success):
            violations += promise.check(evidence, era, turns)
        for turn in turns:
            if turn.span.end in era.span and turn.has_ended:
                work[f"subtasks that {'succeeded' if turn.succeeded else 'failed'}"] += 1
    work["disk writes"] = sum(entry.what in WRITES for log in evidence.logs.values() for entry in log)
    return sorted(violations, key=lambda violation: violation.time), work
