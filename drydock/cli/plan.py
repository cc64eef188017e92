"""`drydock plan` and `drydock apply`."""

import sys
from typing import Any

import click
from rich.console import Console

from drydock.cli.approval import Approval
from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.options import erase_option, json_option, names_option, rollout_options, site_option
from drydock.cli.output import print_json, terminal
from drydock.cli.progress import printable
from drydock.cli.task_display import Following, follow, following_options
from drydock.client import DrydockClient, select_nodes
from drydock.client.shapes import Json

_HAS_CHANGES = 3
_MARKS = {
    "install": ("+", "green"),
    "reinstall": ("!", "red"),
    "remove": ("-", "red"),
    "configure": ("*", "yellow"),
    "relabel": ("~", "yellow"),
}

_names = names_option("--node-names", "-n", "names", help="Only these nodes.")
_racks = names_option("--rack-names", "-r", "racks", help="Only the nodes in these racks.")
_tags = names_option("--node-tags", "-t", "tags", help="Only the nodes with any of these tags.")
_reinstall_outdated = click.option(
    "--reinstall-outdated", is_flag=True, help="Also reinstall the nodes whose image has been replaced since."
)


@click.command()
@click.argument("design")
@site_option
@_names
@_racks
@_tags
@_reinstall_outdated
@click.option("--detailed-exit-code", is_flag=True, help=f"Exit with {_HAS_CHANGES} if there are changes.")
@json_option
@with_client
def plan(
    client: DrydockClient,
    design: str,
    site: str | None,
    reinstall_outdated: bool,
    detailed_exit_code: bool,
    as_json: bool,
    **selectors: list[str],
) -> None:
    """Compare DESIGN with what each node was deployed from. No node is touched."""
    made = _make(client, design, site, selectors, reinstall_outdated)
    if as_json:
        print_json(made)
    else:
        _show(made, terminal())
        if made["changes"]:
            click.echo(f"To carry it out: drydock apply --plan {made['plan_id']}")
    raise SystemExit(_HAS_CHANGES if detailed_exit_code and made["changes"] else 0)


@click.command()
@click.argument("design", required=False)
@click.option("--plan", "plan_id", metavar="ID", help="A plan from `drydock plan`, instead of DESIGN.")
@site_option
@_names
@_racks
@_tags
@_reinstall_outdated
@click.option("--install-blank", is_flag=True, help="Approve the installs. One that finds a system or data is refused.")
@names_option("--approve-wipes", help="The nodes that may be wiped, whatever they hold.")
@click.option("--approve-reboots", is_flag=True, help="Approve the reboots that configuring hardware takes.")
@click.option("--graceful", is_flag=True, help="Ask a system to shut down before the reboot of a `configure`.")
@click.option("--force", is_flag=True, help="Wipe a node even if it is a member of a cluster.")
@erase_option
@click.option("--full-erase", is_flag=True, help="The same as --erase clear.")
@click.option("--skip-drain", is_flag=True, help="Do not drain, await or uncordon nodes in Kubernetes.")
@rollout_options
@following_options(block=True)
@with_client
def apply(
    client: DrydockClient,
    design: str | None,
    plan_id: str | None,
    site: str | None,
    reinstall_outdated: bool,
    install_blank: bool,
    approve_wipes: list[str],
    approve_reboots: bool,
    following: Following,
    **rest: Any,
) -> None:
    """Carry out a plan as one task. Given DESIGN, it makes the plan first and shows it.

    --install-blank approves the installs, and --approve-reboots the reboots that configuring takes. Each node that
    is reinstalled or removed must be approved by name. A terminal is asked for any approval that is missing.
    """
    selectors = {key: rest.pop(key) for key in ("names", "racks", "tags")}
    if bool(design) == bool(plan_id):
        raise click.UsageError("Give either DESIGN or --plan.")
    if plan_id and (site or reinstall_outdated or any(selectors.values())):
        raise click.UsageError(
            "--plan takes no --site, --reinstall-outdated or selector: give those to `drydock plan`."
        )
    made = _make(client, design, site, selectors, reinstall_outdated) if design else client.get_plan(plan_id or "")
    _show(made, terminal(stderr=True))
    approval = Approval(install_blank, approve_wipes, approve_reboots)
    if sys.stdin.isatty():
        approval.ask_about(made)
    approval.check(made)
    approved = {"install_blank": approval.install_blank, "approve_reboots": approval.reboots}
    options = {name: value for name, value in (rest | approved).items() if value}
    follow(client, client.apply_plan(made["plan_id"], approval.names, **options), following)


def _make(
    client: DrydockClient, design: str, site: str | None, selectors: dict[str, list[str]], reinstall_outdated: bool
) -> Json:
    node_filter = select_nodes(**selectors) if any(selectors.values()) else None
    return client.create_plan(design_ref_of(client, design, site), node_filter, reinstall_outdated=reinstall_outdated)


def _show(made: Json, console: Console) -> None:
    for change in made["changes"]:
        mark, colour = _MARKS[change["change"]]
        console.print(printable(f"{mark} {change['node']}: {change['change']}"), style=f"bold {colour}")
        for line in (*change["reasons"], *(f"wipes {disk}" for disk in change["disks"])):
            console.print(printable(f"    {line}"), soft_wrap=True)
    for note in made.get("notes", ()):
        console.print(printable(f"Note on {note['node']}: {note['note']}"), style="yellow", soft_wrap=True)
    counts = ", ".join(f"{count} to {kind}" for kind, count in made["counts"].items())
    console.print(f"Plan {made['plan_id']}: {counts}." if counts else "No changes.", soft_wrap=True)
