"""`drydock node logs`."""

import time
from functools import partial

import click

from drydock.cli.connection import with_client
from drydock.cli.nodes.outages import patiently
from drydock.cli.output import print_json, to_the_second
from drydock.cli.progress import printable
from drydock.client import DrydockClient
from drydock.client.shapes import Json

_POLL_SECONDS = 0.5


@click.command()
@click.argument("name")
@click.option("--follow", "-f", is_flag=True, help="Go on until no task is working on the node.")
@click.option("--task", "task_id", metavar="ID", help="Show this task's part.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each line.")
@with_client
def logs(client: DrydockClient, name: str, follow: bool, task_id: str | None, as_json: bool) -> None:
    """Show the log of a node's running tasks, or else of its latest install, erasure or failure."""
    page = client.get_node_logs(name, task_id=task_id, follow=follow)
    shown = _show(page, as_json)
    while follow and page["is_active"]:
        time.sleep(_POLL_SECONDS)
        page = patiently(partial(client.get_node_logs, name, page["cursor"], task_id=task_id))
        shown += _show(page, as_json)
    if follow and not shown:  # The task that had just been posted was about other nodes.
        _show(client.get_node_logs(name, task_id=task_id), as_json)


def _show(page: Json, as_json: bool) -> int:
    for line in page["lines"]:
        if as_json:
            print_json(line)
        else:
            click.echo(printable(f"{to_the_second(line['time'])} {line['source']:5} {line['text']}"))
    return len(page["lines"])
