"""Shows a task, or the work on a large file, as it runs: live on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, DownloadColumn, TaskID, TextColumn, TransferSpeedColumn
from rich.progress import Progress as Bars
from rich.table import Table
from rich.text import Text

_MARKS = {"done": ("ok", "green"), "failed": ("FAILED", "red"), "busy": ("...", "yellow")}
_LINE_SECONDS = 10.0

_Show = Callable[[str, int, int | None], None]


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
        title = f"{self._action}: {finished} of {len(self._states)}"
        table = Table(title=title, title_justify="left", box=None, expand=True)
        for heading in ("node", ""):
            table.add_column(heading, no_wrap=True)
        # It gets what the others leave. Otherwise a long message would squeeze out the names.
        table.add_column("latest", no_wrap=True, ratio=1)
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


@contextmanager
def showing_bytes(console: Console) -> Iterator[_Show]:
    """A terminal gets a bar for each stage. A log gets a line as a stage begins, and one every few seconds."""
    if not console.is_terminal:
        yield _as_lines(console)
        return
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn(binary_units=True), TransferSpeedColumn()
    stages: dict[str, TaskID] = {}
    with Bars(*columns, console=console, transient=True) as bars:

        def show(doing: str, done: int, total: int | None) -> None:
            if doing not in stages:
                stages[doing] = bars.add_task(doing, total=total)
            bars.update(stages[doing], completed=done, total=total)

        yield show


def _as_lines(console: Console) -> _Show:
    due: dict[str, float] = {}

    def show(doing: str, done: int, total: int | None) -> None:
        if time.monotonic() >= due.get(doing, 0):
            share = f" of {total >> 20} MiB ({100 * done // total}%)" if total else " MiB"
            console.print(Text(f"{doing}: {done >> 20}{share}"))
            due[doing] = time.monotonic() + _LINE_SECONDS

    return show
