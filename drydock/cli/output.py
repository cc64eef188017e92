"""Tables for a terminal, and for a pipe what Airship Drydock's commands print."""

import json
import sys
from collections.abc import Iterable, Sequence

import click
import yaml
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drydock.cli.progress import printable

_COLOURS = {"success": "green", "partial_success": "yellow", "failure": "red"}
_UNLIMITED_WIDTH = 100_000


def is_terminal() -> bool:
    return sys.stdout.isatty()


def terminal(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def print_data(value: object, form: str) -> None:
    """Both forms escape control characters."""
    click.echo(json.dumps(value) if form == "json" else yaml.safe_dump(value, default_flow_style=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a pipe it has ASCII rules, and no cell is cut or folded."""
    console = terminal()
    if is_terminal():
        table = Table(box=None, pad_edge=False)
    else:
        table, console.width = Table(box=box.ASCII2), _UNLIMITED_WIDTH
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console.print(table)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields:
        if value:
            table.add_row(name, _cell(value))
    terminal().print(table)


def to_the_second(timestamp: str | None) -> str:
    return (timestamp or "")[:19]


def _cell(value: object) -> Text:
    text = "" if value is None else printable(str(value))
    return Text(text, _COLOURS.get(text, ""))
