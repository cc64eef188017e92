"""`drydock task`."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from drydock.cli import task_display
from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.options import erase_option, json_option, names_option, rollout_options, site_option
from drydock.cli.output import is_terminal, print_data, print_json, print_table, to_the_second
from drydock.cli.progress import printable
from drydock.cli.task_display import Following, follow, following_options, state_of, wait_for
from drydock.client import DrydockClient, Task, has_ended, select_nodes
from drydock.client.shapes import remarks_of
from drydock.objects.tasks import Action, TaskStatus


def _takes_task_id(command: Callable[..., None]) -> Callable[..., None]:
    @click.argument("positional", metavar="[TASK_ID]", required=False)
    @click.option("--task-id", "-t", "flagged", metavar="ID", help="The same as TASK_ID.")
    @wraps(command)
    def with_id(positional: str | None, flagged: str | None, **rest: Any) -> None:
        command(task_id=_one_of(positional, flagged, "TASK_ID or --task-id"), **rest)

    return with_id


def _one_of(first: str | None, second: str | None, names: str) -> str:
    if bool(first) == bool(second):
        raise click.UsageError(f"Give either {names}.")
    return first or second or ""


def _as_options(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    options = {}
    for key, equals, text in (pair.partition("=") for pair in pairs):
        if not equals or key in ("action", "task_action", "design_ref", "node_filter"):
            raise click.BadParameter(f"{key} has a flag of its own" if equals else f"{key!r} is not KEY=VALUE")
        try:
            options[key] = json.loads(text)
        except ValueError:
            options[key] = text
    return options


@click.group()
def task() -> None:
    """Post tasks, and follow them."""


@task.command(epilog=f"Actions: {', '.join(Action)}, and any that a plugin adds.")
@click.argument("design", required=False)
@click.option("--design-ref", "-d", metavar="DESIGN", help="The same as DESIGN.")
@click.option("--action", "-a", required=True, help="What to do.")
@site_option
@names_option("--node-names", "-n", help="Select these nodes.")
@names_option("--rack-names", "-r", help="Select the nodes in these racks.")
@names_option("--node-tags", "-t", help="Select the nodes with any of these tags.")
@click.option("--all-nodes", is_flag=True, help="Confirm that destroy_nodes or redeploy_nodes is for every node.")
@names_option("--approve-wipes", help="Let these nodes be overwritten, although Drydock did not put their data there.")
@click.option("--force", is_flag=True, help="Relabel a node that the design gives no labels, or wipe a cluster member.")
@click.option("--adopt", is_flag=True, help="With prepare_nodes: record running machines as deployed, untouched.")
@erase_option
@click.option("--full-erase", is_flag=True, help="The same as --erase clear.")
@click.option("--skip-drain", is_flag=True, help="Do not drain, await or uncordon nodes in Kubernetes.")
@click.option("--idempotency-key", metavar="KEY", help="A repeat with the same key gives the first task.")
@click.option(
    "--option",
    "-o",
    "own",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_as_options,
    help="An option of the action's own, such as a plugin's. VALUE is JSON, or else text. May be repeated.",
)
@rollout_options
@following_options(block=False)
@with_client
def create(
    client: DrydockClient,
    design: str | None,
    design_ref: str | None,
    action: str,
    site: str | None,
    node_names: list[str],
    rack_names: list[str],
    node_tags: list[str],
    own: dict[str, Any],
    following: Following,
    **options: Any,
) -> None:
    """Post a task. A DESIGN that is a URL is fetched by the service; a file or a directory is uploaded.

    A node is selected if any selector matches it. With no selector, every node is.
    """
    design = _one_of(design, design_ref, "DESIGN or --design-ref")
    node_filter = select_nodes(node_names, rack_names, node_tags) if node_names or rack_names or node_tags else None
    if node_filter and options["all_nodes"]:
        raise click.UsageError("--all-nodes contradicts a selector.")
    if action in list(Action) and Action(action).needs_explicit_nodes and not (node_filter or options["all_nodes"]):
        raise click.UsageError(f"{action} erases disks: select nodes with -n, -r or -t, or give --all-nodes.")
    given = {name: value for name, value in options.items() if value} | own
    follow(client, client.create_task(design_ref_of(client, design, site), action, node_filter, **given), following)


@task.command("list")
@click.option("--status", type=click.Choice([status.value for status in TaskStatus]))
@click.option("--action", "-a", help="Only tasks with this action.")
@click.option("--node", "-n", metavar="NAME", help="Only tasks that selected this node.")
@click.option("--roots/--subtasks", default=None, help="Leave out subtasks, or not. [default: only a table does]")
@json_option
@with_client
def list_tasks(client: DrydockClient, roots: bool | None, as_json: bool, **query: Any) -> None:
    """List tasks, oldest first."""
    as_table = is_terminal() and not as_json
    tasks = client.get_tasks(roots=as_table if roots is None else roots, **query)
    if not as_table:
        print_json(tasks)
        return
    print_table(
        ("Task", "Action", "State", "Nodes", "Created (UTC)"),
        (
            (one["task_id"], one["action"], state_of(one), _nodes_of(client, one), to_the_second(one["created"]))
            for one in tasks
        ),
    )


def _nodes_of(client: DrydockClient, listed: Task) -> str:
    """A subtask's node, or how many of a task's nodes succeeded. Subtasks and nodes are not one to one."""
    if listed["node"]:
        return listed["node"]
    result = listed["result"]
    names = {*result["successes"], *result["failures"], *result["untouched"]}
    if listed["subtask_id_list"] and not has_ended(listed):
        names |= {subtask["node"] for subtask in client.get_task_tree(listed["task_id"])[1] if subtask["node"]}
    return f"{len(result['successes'])}/{len(names)}" if names else ""


@task.command()
@_takes_task_id
@following_options(block=False)
@with_client
def show(client: DrydockClient, task_id: str, following: Following) -> None:
    """Show a task."""
    follow(client, client.get_task(task_id), following)


@task.command()
@_takes_task_id
@following_options(block=None)
@with_client
def watch(client: DrydockClient, task_id: str, following: Following) -> None:
    """Follow a task to its end. Exits with 1 unless it succeeded."""
    follow(client, client.get_task(task_id), following)


@task.command()
@_takes_task_id
@click.option("--block/--no-block", "-b", help="Wait until the task has stopped.")
@json_option
@with_client
def cancel(client: DrydockClient, task_id: str, block: bool, as_json: bool) -> None:
    """Stop a task at its next safe point."""
    cancelled = client.cancel(task_id)
    task_display.show(client, wait_for(client, cancelled, Following(True, as_json)) if block else cancelled, as_json)


@task.command()
@_takes_task_id
@following_options(block=False)
@with_client
def retry(client: DrydockClient, task_id: str, following: Following) -> None:
    """Post a task again, for the nodes that failed. It leaves out those that a later task repaired or changed."""
    posted = client.retry(task_id)
    for remark in remarks_of(posted):
        click.echo(printable(remark), err=True)
    follow(client, posted, following)


@task.command()
@_takes_task_id
@click.option("--output", "-o", type=click.Choice(["yaml", "json"]), default="yaml", show_default=True)
@with_client
def builddata(client: DrydockClient, task_id: str, output: str) -> None:
    """Show the inventories and logs that a subtask collected."""
    print_data(client.get_task_build_data(task_id), output)


@task.command()
@click.option("--days", "-d", type=click.IntRange(min=0), required=True, help="Keep the tasks of this many days.")
@click.option(
    "--build-data-days",
    type=click.IntRange(min=0),
    help="Also purge inventories and logs that are older than this, but for each node's latest of each kind.",
)
@with_client
def delete(client: DrydockClient, days: int, build_data_days: int | None) -> None:
    """Purge old tasks that have ended."""
    click.echo(client.delete_tasks(days, build_data_days=build_data_days))
