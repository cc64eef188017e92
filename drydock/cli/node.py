"""`drydock node`."""

import click

from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.nodes import repairs
from drydock.cli.nodes.certificate import node_certificate
from drydock.cli.nodes.console import console
from drydock.cli.nodes.discovered import document_for
from drydock.cli.nodes.hardware import hardware, reading_fields
from drydock.cli.nodes.inventory import inventory_fields
from drydock.cli.nodes.logs import logs
from drydock.cli.nodes.passwords import set_password
from drydock.cli.options import json_option, site_option
from drydock.cli.output import is_terminal, print_data, print_fields, print_json, print_table, to_the_second
from drydock.cli.progress import printable
from drydock.cli.task_display import Following, describe_image, follow, following_options
from drydock.client import ClientError, DrydockClient, select_nodes
from drydock.client.shapes import Json
from drydock.objects.errors import DrydockError
from drydock.objects.tasks import Action

_COLUMNS = {
    "Node Name": "hostname",
    "Status": "status_name",
    "CPUs": "cpu_count",
    "Memory": "memory",
    "PXE MAC": "boot_mac",
    "Mgmt IP": "boot_ip",
    "IPMI IP": "power_address",
    "Power State": "power_state",
}
_POWER_ACTIONS = {"on": Action.POWER_ON_NODES, "off": Action.POWER_OFF_NODES, "reboot": Action.REBOOT_NODES}
_HISTORY_SHOWN = 10

_design_option = click.option("--design-ref", "-d", "design", required=True, metavar="DESIGN", help="The design.")


@click.group(commands=list(repairs.COMMANDS))
def node() -> None:
    """Look at nodes, and act on single ones."""


node.add_command(console)
node.add_command(logs)
node.add_command(node_certificate)
node.add_command(hardware)
node.add_command(set_password)


@node.command("list")
@click.option("--output", "-o", type=click.Choice(["table", "json"]), default="table", show_default=True)
@json_option
@with_client
def list_nodes(client: DrydockClient, output: str, as_json: bool) -> None:
    """List the machines that the provisioner knows."""
    nodes = client.get_nodes()
    if as_json or output == "json":
        print_json(nodes)
        return
    # Scripts read Airship Drydock's columns, so the further one is there only when it has something to say.
    columns = _COLUMNS | ({"Lock": "lock"} if any(one.get("lock") for one in nodes) else {})
    rows = (one | {"lock": _lock_of(one)} for one in nodes)
    print_table(list(columns), ([row.get(key) for key in columns.values()] for row in rows))


@node.command()
@click.argument("name")
@json_option
@with_client
def show(client: DrydockClient, name: str, as_json: bool) -> None:
    """Show a node's state, hardware and latest tasks."""
    record = _record_of(client, name)
    if as_json or not is_terminal():
        print_json(record)
        return
    identity, inventory = record["identity"], record["inventory"]
    fields = [("Node", name), ("State", record["state"]), ("Power", record["power"]), ("BMC", record["bmc"])]
    image = record.get("image")
    fields += [("Lock", _lock_of(record)), ("Image", image and describe_image(image["name"], image["sha256"]))]
    fields += repairs.rescue_fields(record.get("rescue"))
    fields += [("UUID", identity["uuid"]), ("Serial", identity["serial"])]
    fields += [("Not unique", shared)] if (shared := record.get("shared_identifiers")) else []
    print_fields(
        [*fields, *(inventory_fields(inventory) if inventory else ()), *reading_fields(record.get("hardware"))]
    )
    click.echo()
    print_table(
        ("Started (UTC)", "Action", "State", "Task", "Failure"),
        (
            (to_the_second(one["created"]), one["action"], _state_of(one), one["parent_task_id"], one["failure"])
            for one in record["history"][:_HISTORY_SHOWN]
        ),
    )


@node.command()
@click.argument("name")
@click.option("--latest/--no-latest", default=True, show_default=True, help="Only the newest record of each kind.")
@click.option("--output", "-o", type=click.Choice(["yaml", "json"]), default="yaml", show_default=True)
@with_client
def builddata(client: DrydockClient, name: str, latest: bool, output: str) -> None:
    """Show a node's inventories and logs."""
    print_data(client.get_node_build_data(name, latest), output)


@node.command()
@click.argument("change", type=click.Choice(list(_POWER_ACTIONS)))
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@_design_option
@site_option
@click.option("--graceful", is_flag=True, help="Ask the system to shut down before the power is cut.")
@click.option(
    "--force-after",
    type=click.FloatRange(1, 86_400),
    metavar="SECONDS",
    help="How long the system has for that. It implies --graceful.  [default: 300]",
)
@following_options(block=True)
@with_client
def power(
    client: DrydockClient,
    change: str,
    names: tuple[str, ...],
    design: str,
    site: str | None,
    graceful: bool,
    force_after: float | None,
    following: Following,
) -> None:
    """Power nodes on or off, or reboot them."""
    options: Json = {"graceful": True, "force_after_seconds": force_after} if graceful or force_after else {}
    if options and change == "on":
        raise click.UsageError("--graceful and --force-after go with off and reboot.")
    design_ref = design_ref_of(client, design, site)
    posted = client.create_task(design_ref, _POWER_ACTIONS[change], select_nodes(names), **options)
    follow(client, posted, following)


@node.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@_design_option
@site_option
@following_options(block=True)
@with_client
def adopt(client: DrydockClient, names: tuple[str, ...], design: str, site: str | None, following: Following) -> None:
    """Record running machines as deployed, without touching them."""
    design_ref = design_ref_of(client, design, site)
    follow(client, client.create_task(design_ref, Action.PREPARE_NODES, select_nodes(names), adopt=True), following)


@node.command()
@click.argument("name")
@click.option("--reason", required=True, metavar="TEXT", help="Why. A task that is refused quotes it.")
@json_option
@with_client
def lock(client: DrydockClient, name: str, reason: str, as_json: bool) -> None:
    """Stop every task from wiping, rebooting or powering off a node, whatever its design or approvals."""
    locked = client.lock_node(name, reason)
    if as_json:
        print_json(locked)
    else:
        click.echo(printable(f"Locked {name}, until `drydock node unlock {name}`."))
    if holder := locked["held_by"]:
        click.echo(
            f"Task {holder} holds the node now. It stops at its next step, unless it has begun to write.", err=True
        )


@node.command()
@click.argument("name")
@with_client
def unlock(client: DrydockClient, name: str) -> None:
    """Lift a node's lock."""
    client.unlock_node(name)
    click.echo(printable(f"Unlocked {name}."))


@node.command()
@click.argument("name")
@with_client
def forget(client: DrydockClient, name: str) -> None:
    """Unbind a name from its machine, after a rename or a replacement. The machine is not touched."""
    client.forget_node(name)
    click.echo(f"Forgot {name}. Its disks were not erased. The next prepare_nodes binds the name anew.")


@node.command()
@click.option("--yaml", "as_yaml", is_flag=True, help="Print a BaremetalNode document for each, to start from.")
@json_option
@with_client
def discovered(client: DrydockClient, as_yaml: bool, as_json: bool) -> None:
    """List the machines that booted from the network and belong to no node."""
    if as_yaml and as_json:
        raise click.UsageError("Give either --yaml or --json.")
    machines = client.get_discovered()
    if as_yaml:
        for number, machine in enumerate(machines, 1):
            click.echo(document_for(machine, f"discovered-{number}"), nl=False)
    elif as_json or not is_terminal():
        print_json(machines)
    else:
        print_table(
            ("MACs", "Serial", "UUID", "Address", "Last seen (UTC)"),
            (
                (" ".join(one["macs"]), one["serial"], one["uuid"], one["address"], to_the_second(one["last_seen"]))
                for one in machines
            ),
        )


def _record_of(client: DrydockClient, name: str) -> Json:
    """A name can be locked before it has a record, and "not known" alone would hide that lock."""
    try:
        return client.get_node(name)
    except ClientError as error:
        listed = client.get_nodes() if error.status_code == 404 else []
        if held := next((_lock_of(one) for one in listed if one.get("hostname") == name), None):
            raise DrydockError(printable(f"{name} has no record yet, and is locked: {held}")) from error
        raise


def _lock_of(record: Json) -> str | None:
    if not (held := record.get("lock")):
        return None
    by = f"{held['locked_by']}, " if held["locked_by"] else ""
    return f"{held['reason']} ({by}{to_the_second(held['locked_at'])} UTC)"


def _state_of(entry: Json) -> str:
    return str(entry["result" if entry["status"] == "complete" else "status"])
