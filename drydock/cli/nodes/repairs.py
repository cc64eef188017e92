"""`drydock node accept`, `configure`, `inspect`, `rescue` and `unrescue`."""

from collections.abc import Callable
from typing import Any

import click

from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.options import names_option, rollout_options, site_option
from drydock.cli.output import is_terminal, print_json, to_the_second
from drydock.cli.progress import printable
from drydock.cli.task_display import Following, follow, following_options, show, wait_for
from drydock.client import DrydockClient, Task, has_succeeded
from drydock.client.shapes import Json

_skip_drain = click.option("--skip-drain", is_flag=True, help="Do not drain, await or uncordon nodes in Kubernetes.")


def _on_named_nodes(command: Callable[..., None]) -> click.Command:
    for decorate in (
        with_client,
        following_options(block=True),
        rollout_options,
        site_option,
        click.option("--design-ref", "-d", "design", required=True, metavar="DESIGN", help="The design."),
        click.argument("names", metavar="NAME...", nargs=-1, required=True),
    ):
        command = decorate(command)
    return click.command()(command)


@_on_named_nodes
@click.option("--new-board", is_flag=True, help="Bind each name to the machine that its BMC now reports.")
def accept(
    client: DrydockClient, names: tuple[str, ...], design: str, site: str | None, following: Following, **options: Any
) -> None:
    """Take the design as what deployed nodes now run, after changing them by other means. No machine is touched."""
    options["new_boards"] = list(names) if options.pop("new_board") else []
    _follow_aloud(client, client.accept_nodes(design_ref_of(client, design, site), names, **options), following)


@_on_named_nodes
@_skip_drain
def inspect(
    client: DrydockClient, names: tuple[str, ...], design: str, site: str | None, following: Following, **options: Any
) -> None:
    """Take nodes' inventories anew. A deployed node is drained, rebooted and returned to service."""
    _follow_aloud(client, client.inspect_nodes(design_ref_of(client, design, site), names, **options), following)


@_on_named_nodes
@_skip_drain
def rescue(
    client: DrydockClient, names: tuple[str, ...], design: str, site: str | None, following: Following, **options: Any
) -> None:
    """Boot nodes into the ramdisk, and print where the Region's keys can log in. No disk is written."""
    task = client.rescue_nodes(design_ref_of(client, design, site), names, **options)
    _follow_aloud(client, task, following, lambda name: client.get_node(name)["rescue"])


@_on_named_nodes
@_skip_drain
@click.option("--leave-off", is_flag=True, help="Do not start the node's system, as before erasing or reinstalling it.")
def unrescue(
    client: DrydockClient, names: tuple[str, ...], design: str, site: str | None, following: Following, **options: Any
) -> None:
    """Cut the ramdisk's power, and return rescued nodes to their systems."""
    _follow_aloud(client, client.unrescue_nodes(design_ref_of(client, design, site), names, **options), following)


@_on_named_nodes
@_skip_drain
@click.option("--graceful", is_flag=True, help="Ask the system to shut down before the power is cut.")
@names_option("--approve-wipes", help="The nodes whose drives may be wiped, or whose unknown system may be rebooted.")
def configure(
    client: DrydockClient, names: tuple[str, ...], design: str, site: str | None, following: Following, **options: Any
) -> None:
    """Bring nodes' hardware to their HardwareProfile. One that differs is drained and rebooted."""
    _follow_aloud(client, client.configure_nodes(design_ref_of(client, design, site), names, **options), following)


COMMANDS = (accept, configure, inspect, rescue, unrescue)


def rescue_fields(stay: Json | None) -> list[tuple[str, str]]:
    if not stay:
        return []
    fields = [("Rescue", f"since {to_the_second(stay['since'])} UTC; it was {stay['former_state']}")]
    if not stay["is_up"]:
        return [*fields, ("Login", "none: the ramdisk does not answer. `drydock node rescue` starts it again")]
    login = {"Login": f"ssh root@{stay['address']}", "Host key": stay["host_key"], "Fingerprint": stay["fingerprint"]}
    return [*fields, *login.items()]


def _follow_aloud(
    client: DrydockClient, task: Task, following: Following, rescue_of: Callable[[str], Json] | None = None
) -> None:
    """Like `follow`, and then say what each node's subtask found. Beside JSON, that goes to standard error."""
    if not following.block:
        follow(client, task, following)
        return
    task = wait_for(client, task, following)
    is_json = following.as_json or not is_terminal()
    if is_json and rescue_of:
        print_json({**task, "rescue": {name: rescue_of(name) for name in task["result"]["successes"]}})
    else:
        show(client, task, following.as_json)
    for subtask in client.get_task_tree(task["task_id"])[1]:
        routine = {f"{step['name']} done" for step in subtask["steps"]}
        for message in subtask["result"]["details"]["messageList"]:
            # The root's messages, which `show` prints, have the errors.
            if message["message"] not in routine and not message["error"]:
                click.echo(printable(f"{subtask['node']}: {message['message']}"), err=is_json)
    if not has_succeeded(task):
        raise SystemExit(1)
