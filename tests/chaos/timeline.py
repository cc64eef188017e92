"""Tells what happened to one node, for whoever has to explain a violation."""

from tests.chaos.events import SITE_LANE, nodes_of
from tests.chaos.oracle.turns import seconds_of


def timeline(evidence, played, node):
    """Return the events, the service's messages and the machine's log, as pairs of a time and a line."""
    lines = {
        (time, f"event    {str(event).strip()}")
        for time, event in played
        if event.lane == SITE_LANE or node in nodes_of(event.lane)
    }
    for era in evidence.eras:
        for task in era.tasks.values():
            if task["node"] == node and (order := era.orders.get(task["parent_task_id"])):
                for message in task["result"]["details"]["messageList"]:
                    lines.add((seconds_of(message["ts"]), f"service  task of {order.event}: {message['message']}"))
    for entry in evidence.logs[node]:
        what = " ".join(filter(None, (entry.what, entry.detail, entry.address)))
        state = f"{entry.power}, runs {entry.running}, disks {'/'.join(entry.disks.values())}"
        lines.add((entry.time, f"machine  {what} ({state})"))
    return sorted(lines)
