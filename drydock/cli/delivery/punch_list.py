"""`drydock punch-list`."""

from itertools import groupby

import click

from drydock.cli.connection import with_client
from drydock.cli.design import load_design
from drydock.cli.options import json_option, site_option, time_limit_option
from drydock.cli.output import print_json
from drydock.cli.probe import run_probe
from drydock.cli.progress import printable
from drydock.client import ClientError, DrydockClient
from drydock.client.shapes import Json
from drydock.objects.site import Site
from drydock.objects.wording import listed
from drydock.probe import report
from drydock.probe.punch_list import Item, PunchList, draw_up

_HAS_ITEMS = 3


@click.command("punch-list")
@click.argument("design")
@click.option("--no-service", is_flag=True, help="Ask only the BMCs, and so check no cables and parts.")
@time_limit_option("How long the BMCs may take.")
@site_option
@json_option
@with_client
def punch_list(
    client: DrydockClient, design: str, no_service: bool, seconds: int, site: str | None, as_json: bool
) -> None:
    """List what a technician must put right on the machines of DESIGN, by rack and position. Nothing is changed.

    It probes the BMCs, and reads from the service what each machine reported when it last booted the installer.
    Exit status: 0 nothing was found, 3 the list has items.
    """
    loaded = load_design(design, site)
    if loaded.errors:
        raise loaded.invalid()
    records = {} if no_service else _records(client, loaded.site)
    reports = run_probe(loaded.site, (), click.get_current_context().params["config_files"], seconds)
    found = draw_up(loaded.site, {one.node.name: report.as_json(one, loaded.site) for one in reports}, records)
    if as_json:
        unchecked = [{"reason": reason, "nodes": names} for reason, names in found.unchecked.items()]
        print_json({"items": list(map(_as_json, found.items)), "unchecked": unchecked})
    else:
        _print(found, len(reports))
    raise SystemExit(_HAS_ITEMS if found.items else 0)


def _records(client: DrydockClient, site: Site) -> dict[str, Json]:
    records = {}
    for name in site.nodes:
        try:
            records[name] = client.get_node(name)
        except ClientError as error:
            if error.status_code != 404:
                raise click.ClickException(f"{error}. To ask only the BMCs, give --no-service") from error
    return records


def _as_json(item: Item) -> Json:
    node = item.node
    place = {"rack": node.rack, "position": node.position, "node": node.name, "serial": node.serial}
    return place | {"bmc_mac": node.bmc.mac, "kind": item.kind, "problem": item.problem, "action": item.action}


def _print(found: PunchList, total: int) -> None:
    """Plain lines, so that the list can be printed and ticked off."""
    for rack, items in groupby(found.items, lambda item: item.node.rack):
        click.echo(printable(f"Rack {rack}" if rack else "In no rack"))
        for item in items:
            node = item.node
            place = "U?" if node.position is None else f"U{node.position:g}"
            labels = (node.name, node.serial and f"serial {node.serial}", node.bmc.mac and f"BMC MAC {node.bmc.mac}")
            click.echo(printable(f"  [ ] {place:<5} {', '.join(filter(None, labels))}"))
            for line in (f"{item.problem[:1].upper()}{item.problem[1:].rstrip('.')}.", item.action):
                click.echo(f"{'':<12}{printable(line)}")
        click.echo()
    for reason, names in found.unchecked.items():
        click.echo(printable(f"Not checked in full: {listed(names)}, since {reason}."))
    click.echo(f"{len({item.node.name for item in found.items})} of {total} machine(s) need a visit.")
