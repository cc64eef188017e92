"""The command that runs a simulated rack."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from drydock.cli.design import load_design
from drydock.cli.options import site_option
from drydock.cli.stopping import stop_requests
from drydock.objects.wording import listed
from drydock.sim.delivery import Delivery, Mistake
from drydock.sim.faults import Fault
from drydock.sim.rack import Rack
from drydock.sim.vendors.catalogue import MIXED, VENDORS, vendors_for

Kind = TypeVar("Kind", bound=StrEnum)


def _by_node(kinds: type[Kind], _: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, list[Kind]]:
    by_node = defaultdict(list)
    for entry in given:
        node, _equals, kind = entry.partition("=")
        if not node or kind not in list(kinds):
            raise click.BadParameter(f"{entry!r} is not NODE=KIND, where KIND is one of {', '.join(kinds)}")
        by_node[node].append(kinds(kind))
    return by_node


fault_option = click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NODE=KIND",
    callback=partial(_by_node, Fault),
    help=f"Break a node. May be repeated. KIND is one of {', '.join(Fault)}.",
)
install_seconds_option = click.option(
    "--install-seconds", type=click.FloatRange(0, 86400), default=0.0, metavar="S", help="How long an install takes."
)
post_seconds_option = click.option(
    "--post-seconds", type=click.FloatRange(0, 86400), default=0.0, metavar="S", help="How long each self-test takes."
)
vendor_option = click.option(
    "--vendor",
    type=click.Choice([*VENDORS, MIXED]),
    help="Give the machines this maker's quirks, and TLS. By default they follow the standard.",
)


def makers_of(nodes: Iterable[str], vendor: str | None) -> list[str]:
    """Return a line for each maker in a mixed rack, with its nodes."""
    by_maker = defaultdict(list)
    for node, maker in vendors_for(list(nodes), vendor).items() if vendor == MIXED else ():
        by_maker[maker.name].append(node)
    return [f"  {maker}: {listed(names)}" for maker, names in by_maker.items()]


@click.command()
@click.argument("design")
@click.option(
    "--dir",
    "directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write design.yaml and drydock.conf.",
)
@click.option("--api", "api_url", required=True, metavar="URL", help="The service's root URL. It may start later.")
@vendor_option
@post_seconds_option
@install_seconds_option
@fault_option
@click.option("--factory-fresh", is_flag=True, help="Deliver the nodes as new machines, with a packing list to import.")
@click.option(
    "--mistake",
    "mistakes",
    multiple=True,
    metavar="NODE=KIND",
    callback=partial(_by_node, Mistake),
    help=f"With --factory-fresh, plant a mistake. May be repeated. KIND is one of {', '.join(Mistake)}.",
)
@site_option
def sim(
    design: str,
    directory: Path,
    api_url: str,
    vendor: str | None,
    post_seconds: float,
    install_seconds: float,
    faults: dict[str, list[Fault]],
    factory_fresh: bool,
    mistakes: dict[str, list[Mistake]],
    site: str | None,
) -> None:
    """Run a simulated rack that fits DESIGN, until interrupted."""
    if mistakes and not factory_fresh:
        raise click.UsageError("--mistake needs --factory-fresh.")
    rack = (Delivery if factory_fresh else Rack)(
        load_design(design, site), directory, api_url, install_seconds, faults, vendor=vendor, post_seconds=post_seconds
    )
    if isinstance(rack, Delivery):
        rack.unpack(mistakes)
    with stop_requests() as interrupted, rack:
        click.echo(f"Simulating {len(rack.machines)} machine(s). No real hardware is touched.")
        for line in makers_of(rack.machines, vendor):
            click.echo(line)
        click.echo(f"Start the service with: drydock serve --config-file {rack.config_path}")
        if isinstance(rack, Delivery):
            click.echo(
                f"Import {rack.sheet_path} into {rack.design_path.parent}, with --secrets-dir {rack.secrets_dir}"
            )
        else:
            click.echo(f"Use this design_ref:    {rack.design_path.as_uri()}")
        interrupted.wait()
