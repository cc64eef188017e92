"""`drydock node set-password`."""

from typing import Any

import click

from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.options import names_option, rollout_options, site_option
from drydock.cli.task_display import Following, follow, following_options
from drydock.client import DrydockClient, select_nodes


@click.command("set-password")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--design-ref", "-d", "design", required=True, metavar="DESIGN", help="The design.")
@names_option("--rack-names", "-r", "racks", help="The nodes in these racks.")
@names_option("--node-tags", "-t", "tags", help="The nodes with any of these tags.")
@site_option
@rollout_options
@following_options(block=True)
@with_client
def set_password(
    client: DrydockClient,
    names: tuple[str, ...],
    design: str,
    racks: list[str],
    tags: list[str],
    site: str | None,
    rollout: dict[str, Any] | None,
    following: Following,
) -> None:
    """Change BMCs from their old or factory password to the design's. With no selector, every node's.

    No machine is switched, and a BMC that has the wanted password is left as it is.
    """
    node_filter = select_nodes(names, racks, tags) if names or racks or tags else None
    options = {"rollout": rollout} if rollout else {}
    follow(client, client.set_bmc_passwords(design_ref_of(client, design, site), node_filter, **options), following)
