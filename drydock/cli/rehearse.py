"""`drydock rehearse`."""

import json
import logging
import shlex
import tempfile
import time
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from drydock.cli.design import load_design
from drydock.cli.options import json_option, site_option
from drydock.cli.progress import Progress, printable
from drydock.cli.sim import fault_option, install_seconds_option, makers_of, post_seconds_option, vendor_option
from drydock.cli.stopping import stop_requests
from drydock.logs import set_up_logging
from drydock.objects.findings import Level
from drydock.objects.site import Site
from drydock.objects.tasks import Action
from drydock.rehearsal import Json, Rehearsal, rehearsing
from drydock.sim.faults import Fault

_ACTIONS = (
    Action.VERIFY_SITE,
    Action.PREPARE_SITE,
    Action.VERIFY_NODES,
    Action.PREPARE_NODES,
    Action.DEPLOY_NODES,
    Action.RELABEL_NODES,
    Action.DESTROY_NODES,
)


@click.command()
@click.argument("design")
@click.option("--keep", is_flag=True, help="Stop before destroy_nodes, and leave the service up until interrupted.")
@vendor_option
@post_seconds_option
@install_seconds_option
@fault_option
@site_option
@json_option
def rehearse(
    design: str,
    keep: bool,
    vendor: str | None,
    post_seconds: float,
    install_seconds: float,
    faults: dict[str, list[Fault]],
    site: str | None,
    as_json: bool,
) -> None:
    """Run the real service against a simulated rack that fits DESIGN, from verify_site to destroy_nodes.

    No address in the design is contacted.
    """
    console = Console(stderr=as_json, highlight=False, markup=False, emoji=False, soft_wrap=True)
    loaded = load_design(design, site)
    if loaded.errors:
        raise loaded.invalid()
    console.print(f"Rehearsing {len(loaded.site.nodes)} node(s) on SIMULATED hardware. No real machine is touched.")
    for line in makers_of(loaded.site.nodes, vendor):
        console.print(line)
    for finding in loaded.findings:
        if finding.level is Level.WARNING:
            console.print(printable(f"warning {finding.code}: {finding}"), style="yellow")
    with stop_requests() as stop, tempfile.TemporaryDirectory(prefix="drydock-rehearsal-") as directory:
        set_up_logging("INFO", logging.FileHandler(Path(directory) / "service.log"))
        with rehearsing(loaded, Path(directory), install_seconds, faults, stop, vendor, post_seconds) as rehearsal:
            tasks = _run_all(rehearsal, loaded.site, _ACTIONS[:-1] if keep else _ACTIONS, console)
            succeeded = all(task["result"]["status"] == "success" for task in tasks)
            verdict = "succeeded" if succeeded else "FAILED"
            console.print(f"The rehearsal {verdict}, on simulated hardware.", style="bold")
            if as_json:
                click.echo(json.dumps({"tasks": tasks}, indent=2))
            if keep:
                _explain_access(rehearsal, console)
                stop.wait()
    raise SystemExit(0 if succeeded else 1)


def _run_all(rehearsal: Rehearsal, site: Site, actions: tuple[Action, ...], console: Console) -> list[Json]:
    """A node that fails is left out of the actions that follow, as a pipeline would do."""
    nodes = [name for name, node in site.nodes.items() if not node.protected]
    if protected := [name for name, node in site.nodes.items() if node.protected]:
        console.print(f"Left out, as protected: {', '.join(protected)}")
    tasks, summary = [], []
    for action in actions:
        started = time.monotonic()
        with Progress(console, action, nodes if action.acts_on_nodes else ()) as progress:
            task = rehearsal.run(action, nodes, progress.update)
        tasks.append(task)
        lines = _summary_of(task, time.monotonic() - started)
        if console.is_terminal:
            console.print(*lines, sep="\n")
        else:
            summary += lines
        if task["result"]["status"] == "failure":
            break
        if action.acts_on_nodes:
            nodes = task["result"]["successes"]
    if summary:
        console.print("", *summary, sep="\n")
    return tasks


def _summary_of(task: Json, seconds: float) -> list[Text]:
    result = task["result"]
    total = len(result["successes"]) + len(result["failures"])
    count = f"{len(result['successes'])}/{total} nodes" if total else ""
    status = (f"{result['status']:<16}", "green" if result["status"] == "success" else "red")
    errors = [message["message"] for message in result["details"]["messageList"] if message["error"]]
    return [
        Text.assemble(f"{task['action']:<15}", status, f"{count:>16} {seconds:6.1f} s"),
        *(Text(f"  {printable(error)}", "red") for error in errors),
    ]


def _explain_access(rehearsal: Rehearsal, console: Console) -> None:
    body = json.dumps({"action": "verify_nodes", "design_ref": rehearsal.design_ref})
    console.print(
        f"\nThe web page is at {rehearsal.url}/ui/ and takes the token in {rehearsal.token_file}\n"
        f"The service stays up at {rehearsal.url} until you press Ctrl-C. Try:\n\n"
        f"  export DD_URL={rehearsal.url} OS_TOKEN=$(cat {shlex.quote(str(rehearsal.token_file))})\n"
        f'  curl -H "X-Auth-Token: $OS_TOKEN" $DD_URL/api/v1.0/nodes\n'
        f'  curl -H "X-Auth-Token: $OS_TOKEN" $DD_URL/api/v1.0/tasks -d {shlex.quote(body)}'
    )
