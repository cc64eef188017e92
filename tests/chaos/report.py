"""What a run prints: each failure, and the count of what was injected."""

from collections import Counter

from tests.chaos.operators import Operator

_SECONDS_BEFORE, _SECONDS_AFTER = 40, 5


def kind_of(event):
    detail = {"task": "action", "edit_design": "edit"}.get(event.kind)
    return f"{event.kind} {event.arguments[detail]}" if detail else event.kind


def describe_failure(result):
    history = result.history
    lines = [f"Seed {history.seed} on {history.database}:", *(f"  {one}" for one in result.violations)]
    lines += [f"Its history has {len(history.events)} events:", str(history)]
    first_times = {}
    for violation in result.violations:
        first_times.setdefault(violation.node, violation.time)
    for node, moment in first_times.items():
        if node in result.timelines:
            lines.append(f"What happened to {node}, in seconds from its first violation:")
            shown = ((time - moment, line) for time, line in result.timelines[node])
            lines += [f"{at:8.2f}  {line}" for at, line in shown if -_SECONDS_BEFORE < at < _SECONDS_AFTER]
    return "\n".join(lines)


class Tally:
    """Counts only the events that took effect: no refused request, and no press of a button that changed nothing."""

    def __init__(self):
        self.histories, self.requests, self.faults, self.work = Counter(), Counter(), Counter(), Counter()
        self.without_effect = 0

    @property
    def events(self):
        return self.requests.total() + self.faults.total()

    def add(self, result):
        self.histories[result.history.database] += 1
        for _, event in result.played:
            (self.requests if hasattr(Operator, event.kind) else self.faults)[kind_of(event)] += 1
        self.without_effect += len(result.history.events) - len(result.played)
        self.work += result.work

    def __str__(self):
        parts = {
            "Histories": self.histories,
            "Events through the API": self.requests,
            "Events behind the service's back": self.faults,
        }
        lines = []
        for title, counts in parts.items():
            lines += [f"{title}: {counts.total()}", *(f"{count:8}  {name}" for name, count in sorted(counts.items()))]
        lines += ["Judged:", *(f"{count:8}  {name}" for name, count in sorted(self.work.items()))]
        lines.append(f"{self.events} events injected. {self.without_effect} more had no effect, and are not counted.")
        return "\n".join(lines)
