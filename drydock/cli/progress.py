"""Shows a task as it runs: a live table on a terminal, and plain lines anywhere else."""

from collections.abc import Sequence
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

_MARKS = {"done": ("ok", "green"), "failed": ("FAILED", "red"), "busy": ("...", "yellow")}


class Progress:
    def __init__(self, console: Console, action: str, nodes: Sequence[str]) -> None:
        self._console = console
        self._action = action
        self._latest = dict.fromkeys(nodes, "waiting")
        self._states = dict.fromkeys(nodes, "busy")
        self._live = Live(console=console, transient=True, refresh_per_second=8)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        else:
            self._console.print(Text(self._action))
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, task: dict[str, Any], events: Sequence[dict[str, Any]]) -> None:
        for event in events:
            # An event with no task, such as a lock, says nothing of this one's progress.
            if event["context_type"] == "node" and event["task_id"] not in ("", task["task_id"]):
                self._latest[event["context"]] = printable(event["message"])
                self._states.setdefault(event["context"], "busy")
        for state, names in (("done", task["result"]["successes"]), ("failed", task["result"]["failures"])):
            for name in names:
                if self._states.get(name) != state and not self._console.is_terminal:
                    self._console.print(Text(f"  {printable(name)} {_MARKS[state][0]}"))
                self._states[name] = state
        if self._console.is_terminal:
            self._live.update(self._table())

    def _table(self) -> Table:
        finished = sum(state != "busy" for state in self._states.values())
        table = Table(title=f"{self._action}: {finished} of {len(self._states)}", title_justify="left", box=None)
        for heading in ("node", "", "latest"):
            table.add_column(heading, no_wrap=True)
        rows = max(self._console.height - 4, 1)
        names = list(self._states)
        if len(names) > rows:
            names.sort(key=lambda name: ("failed", "busy", "done").index(self._states[name]))
        for name in names[:rows]:
            table.add_row(Text(printable(name)), Text(*_MARKS[self._states[name]]), Text(self._latest.get(name, "")))
        return table


def printable(text: str) -> str:
    """Text from a machine or a BMC must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
