"""Looks for a shorter history that breaks the same rule.

Events are the same at each play, but the threads' timing is not. So a shorter history is kept only once it has failed,
and one that passes by luck merely leaves the result longer than it need be.
"""

import time
from dataclasses import replace

from tests.chaos.events import SITE_LANE, nodes_of


def shrink(result, play_all, width, seconds):
    """Return the shortest failing result found. `play_all` plays up to `width` histories at once."""
    rule, ends = result.violations[0].rule, time.monotonic() + seconds

    def first_failure(candidates):
        for start in range(0, len(candidates), width):
            if time.monotonic() > ends:
                break
            histories = [replace(result.history, events=tuple(events)) for events in candidates[start : start + width]]
            for tried in play_all(histories):
                if same := [violation for violation in tried.violations if violation.rule == rule]:
                    return replace(tried, violations=same)
        return None

    result = first_failure(_likely_causes(result)) or result
    size = len(result.history.events) // 2
    while size and time.monotonic() < ends:
        events = result.history.events
        if shorter := first_failure([events[:at] + events[at + size :] for at in range(0, len(events), size)]):
            result, size = shorter, min(size, len(shorter.history.events) // 2)
        else:
            size //= 2
    return result


def _likely_causes(result):
    """Most violations need only the last few events of their node's lane. The shortest guess comes first."""
    violation = result.violations[0]
    before = {event.number for played, event in result.played if played <= violation.time}
    events = [event for event in result.history.events if event.number in before]
    own = [event for event in events if event.lane != SITE_LANE and violation.node in nodes_of(event.lane)]
    site = [event for event in events if event.lane == SITE_LANE]
    openings = [own[:3] + own[-count:] for count in (3, 6) if count + 3 < len(own)]
    return [guess for guess in (own[-2:], own[-4:], *openings, own, own + site) if guess]
