"""`drydock drift`."""

import json
from collections import Counter

import click

from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.options import names_option, site_option
from drydock.cli.output import print_json, print_table, terminal
from drydock.cli.progress import printable
from drydock.cli.task_display import Following, following_options, wait_for
from drydock.client import ClientError, DrydockClient, has_succeeded, select_nodes
from drydock.client.shapes import Json, errors_of
from drydock.objects.tasks import Action

_HAS_DRIFTED = 3
_COLUMNS = {
    "node": "Node",
    "kind": "Kind",
    "subject": "Subject",
    "expected": "Expected",
    "observed": "Observed",
    "observed_at": "When",
}


@click.command()
@click.argument("design")
@site_option
@names_option("--node-names", "-n", "names", help="Only these nodes.")
@names_option("--rack-names", "-r", "racks", help="Only the nodes in these racks.")
@names_option("--node-tags", "-t", "tags", help="Only the nodes with any of these tags.")
@click.option("--hardware", is_flag=True, help="With --json, add each node's whole hardware reading.")
@following_options(block=None)
@with_client
def drift(
    client: DrydockClient, design: str, site: str | None, hardware: bool, following: Following, **selectors: list[str]
) -> None:
    """Compare DESIGN with the machines' power, health, hardware, cabling and labels. No node is touched.

    Exit status: 0 no drift, 3 drift, 1 the check failed for some node.
    """
    node_filter = select_nodes(**selectors) if any(selectors.values()) else None
    posted = client.create_task(design_ref_of(client, design, site), Action.CHECK_DRIFT, node_filter)
    task = wait_for(client, posted, following)
    report = {"task_id": task["task_id"], **_gathered(client, task["task_id"]), "errors": errors_of(task)}
    if following.as_json:
        print_json(report | ({"hardware": _readings(client, task["result"]["successes"])} if hardware else {}))
    else:
        _show(report, has_succeeded(task))
    raise SystemExit(1 if not has_succeeded(task) else _HAS_DRIFTED if report["findings"] else 0)


def _gathered(client: DrydockClient, task_id: str) -> dict[str, list[Json]]:
    tree = client.get_task(task_id, builddata=True, layers=2)
    gathered: dict[str, list[Json]] = {"findings": [], "unchecked": []}
    for subtask_id in tree[task_id]["subtask_id_list"]:
        for data in tree[subtask_id]["build_data"]:
            report = json.loads(data["data_element"])
            for key, entries in gathered.items():
                entries += [{"node": data["node_name"], **entry} for entry in report[key]]
    return gathered


def _readings(client: DrydockClient, names: list[str]) -> dict[str, Json]:
    readings = {}
    for name in names:
        try:
            readings[name] = client.get_node_hardware(name)
        except ClientError as error:
            if error.status_code != 404:  # A BMC that leads to another machine is not read.
                raise
    return readings


def _show(report: Json, is_whole: bool) -> None:
    findings = report["findings"]
    if findings:
        print_table(list(_COLUMNS.values()), ([finding[key] for key in _COLUMNS] for finding in findings))
    unchecked = Counter((entry["kind"], entry["reason"]) for entry in report["unchecked"])
    for (kind, reason), count in unchecked.items():
        click.echo(printable(f"Not checked on {count} node(s), {kind}: {reason}"))
    for error in report["errors"]:
        terminal(stderr=True).print(printable(error), style="red", soft_wrap=True)
    drifted = len({finding["node"] for finding in findings})
    verdict = f"{len(findings)} finding(s) on {drifted} node(s)." if findings else "No drift was found."
    click.echo(verdict if is_whole else f"{verdict} The check is incomplete.")
