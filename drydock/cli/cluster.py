"""`drydock cluster`."""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from drydock.cli import cluster_exports
from drydock.cli.connection import design_ref_of, with_client
from drydock.cli.options import json_option, names_option, site_option
from drydock.cli.output import is_terminal, print_fields, print_json, print_table, to_the_second
from drydock.cli.progress import printable
from drydock.cli.task_display import Following, following_options, wait_for
from drydock.cli.task_display import show as show_task
from drydock.client import DrydockClient, has_succeeded
from drydock.objects.clusters import Certificates
from drydock.objects.errors import DrydockError
from drydock.objects.tasks import Action
from drydock.objects.wording import duration

_Asking = Callable[[DrydockClient, str, dict[str, Any]], dict[str, Any]]
_MINUTES_TO_START = 10
_EXPORTS = {
    "spec": cluster_exports.specification,
    "ansible": cluster_exports.ansible_inventory,
    "kubemarine": cluster_exports.kubemarine_inventory,
}


@click.group()
def cluster() -> None:
    """Build clusters of nodes, and look after them."""


def _posts(action: Action, ask: _Asking | None = None) -> Callable[[Callable[[], None]], Callable[..., None]]:
    """Make a command that posts `action`. Its own options become keys of the task's body, and `ask` may add more."""

    def decorate(described: Callable[[], None]) -> Callable[..., None]:
        @click.argument("name")
        @click.argument("design")
        @site_option
        @click.option("--dry-run", is_flag=True, help="Say what would be done, and do nothing.")
        @following_options(block=True)
        @with_client
        @wraps(described)
        def post(
            client: DrydockClient, name: str, design: str, site: str | None, following: Following, **options: Any
        ) -> None:
            given = {key: value for key, value in options.items() if value}
            given |= ask(client, name, given) if ask else {}
            task = client.create_task(design_ref_of(client, design, site), action, cluster=name, **given)
            if following.block:
                task = wait_for(client, task, following)
                _print_findings(client, task["task_id"])
            show_task(client, task, following.as_json)
            if following.block and not has_succeeded(task):
                raise SystemExit(1)

        return post

    return decorate


def _print_findings(client: DrydockClient, task_id: str) -> None:
    """The answer of a dry run is in its messages, and that of a verification or a snapshot in its subtasks'."""
    root, subtasks = client.get_task_tree(task_id)
    for task in (root, *(subtasks if root["action"] in (Action.VERIFY_CLUSTER, Action.SNAPSHOT_CLUSTER) else ())):
        for message in task["result"]["details"]["messageList"]:
            if not message["error"] and not message["message"].endswith(" done"):
                click.echo(printable(": ".join(filter(None, (task["node"], message["message"])))), err=True)


@cluster.command()
@click.option("--allow-shrink", is_flag=True, help="Let Drydock choose members to leave.")
@names_option(
    "--remove", "nodes_to_remove", help="Take these members out. With the count unchanged, they are replaced."
)
@click.option("--rollback", is_flag=True, help="On a failure, release the nodes that this task added.")
@names_option("--approve-wipes", help="Let these nodes be overwritten, although they hold something.")
@_posts(Action.DEPLOY_CLUSTER)
def deploy() -> None:
    """Create, grow, shrink or repair the cluster NAME until it is what DESIGN says."""


@cluster.command()
@click.option(
    "--max-batch-size", type=click.IntRange(min=1), metavar="N", help="Take N workers at a time. [default: 1]"
)
@_posts(Action.UPGRADE_CLUSTER)
def upgrade() -> None:
    """Bring the cluster NAME to the version of its template in DESIGN."""


@cluster.command("rotate-certs")
@click.option("--certificates", type=click.Choice(get_args(Certificates)), help="What to renew. [default: leaf]")
@_posts(Action.ROTATE_CLUSTER_CERTS)
def rotate_certs() -> None:
    """Renew the control planes' certificates, the key that signs service account tokens, or the authorities."""


@cluster.command()
@_posts(Action.VERIFY_CLUSTER)
def verify() -> None:
    """Check each member's health, and when its certificates expire."""


@cluster.command()
@_posts(Action.SNAPSHOT_CLUSTER)
def snapshot() -> None:
    """Take a snapshot of the cluster NAME's etcd, and keep it in the service's database."""


@cluster.command()
@click.argument("name")
@json_option
@with_client
def snapshots(client: DrydockClient, name: str, as_json: bool) -> None:
    """List a cluster's snapshots, the newest first."""
    found = client.get_cluster_snapshots(name)
    if as_json or not is_terminal():
        print_json(found)
        return
    print_table(
        ("Snapshot", "Age", "Version", "Node", "Bytes"),
        ((one["id"], duration(one["age_minutes"]), one["version"], one["node"], one["size"]) for one in found),
    )


def _approve_restore(client: DrydockClient, name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Ask only a person. In every other case the task's refusal says what is missing."""
    if given.keys() & {"approve_age_minutes", "dry_run"} or not sys.stdin.isatty():
        return {}
    age = next((one["age_minutes"] for one in client.get_cluster_snapshots(name) if one["id"] == given["snapshot"]), 0)
    if not age:
        return {}
    question = f"The snapshot {given['snapshot']} is {duration(age)} old. Restore it, and lose all that is newer?"
    click.confirm(question, abort=True, err=True)
    return {"approve_age_minutes": age + _MINUTES_TO_START}


@cluster.command()
@click.option("--snapshot", required=True, metavar="ID", help="As `drydock cluster snapshots` lists it.")
@click.option(
    "--approve-age-minutes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Accept losing up to N minutes of changes, and do not ask.",
)
@click.option("--despite-quorum", is_flag=True, help="Go back also if etcd still works.")
@click.option("--allow-shrink", is_flag=True, help="Let Drydock choose members to leave.")
@names_option(
    "--remove", "nodes_to_remove", help="The members that are dead. With the count unchanged, they are replaced."
)
@names_option("--approve-wipes", help="Let these nodes be overwritten, although they hold something.")
@_posts(Action.RESTORE_CLUSTER, _approve_restore)
def restore() -> None:
    """Bring the cluster NAME back from a snapshot, and then to what DESIGN says."""


@cluster.command()
@_posts(Action.DESTROY_CLUSTER)
def destroy() -> None:
    """Take the cluster NAME apart. Its nodes stay deployed, and its snapshots are deleted."""


@cluster.command("list")
@json_option
@with_client
def list_clusters(client: DrydockClient, as_json: bool) -> None:
    """List the clusters."""
    clusters = client.get_clusters()
    if as_json or not is_terminal():
        print_json(clusters)
        return
    print_table(
        ("Cluster", "Engine", "Status", "Health", "Members", "Endpoint"),
        ((c["name"], c["engine"], c["status"], c["health"], len(c["members"]), c["endpoint"]) for c in clusters),
    )


@cluster.command()
@click.argument("name")
@json_option
@with_client
def show(client: DrydockClient, name: str, as_json: bool) -> None:
    """Show a cluster's status and members."""
    found = client.get_cluster(name)
    if as_json or not is_terminal():
        print_json(found)
        return
    keys = {"Status": "status", "Reason": "status_reason", "Health": "health", "Engine": "engine"}
    keys |= {"Endpoint": "endpoint", "Task": "task_id"}
    print_fields([("Cluster", name), *((heading, found[key]) for heading, key in keys.items())])
    click.echo()
    columns = ("node", "group", "rack", "address", "state", "version")
    print_table(
        (*map(str.title, columns), "Certificates expire (UTC)"),
        ((*(one[key] for key in columns), to_the_second(one["certificates_expire"])) for one in found["members"]),
    )


@cluster.command()
@click.argument("name")
@click.option("--format", "-f", "form", type=click.Choice(list(_EXPORTS)), default="spec", show_default=True)
@click.option("--ssh-user", default="drydock", show_default=True, help="Whom the other tool logs in as.")
@click.option("--ssh-key", metavar="FILE", help="The key that it uses. KubeMarine needs one.")
@with_client
def export(client: DrydockClient, name: str, form: str, ssh_user: str, ssh_key: str | None) -> None:
    """Print a cluster as its resolved specification, an Ansible inventory or a KubeMarine cluster.yaml."""
    found = client.get_cluster(name)
    if not found["members"]:
        raise DrydockError(f"cluster {name} has no members")
    login = cluster_exports.Login(ssh_user, str(Path(ssh_key).expanduser().absolute()) if ssh_key else None)
    click.echo(_EXPORTS[form](found, login), nl=False)


@cluster.command()
@click.argument("name")
@click.option("--minutes", type=click.IntRange(min=1), help="How long it works. [default: 60]")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write it here, for you alone.")
@with_client
def kubeconfig(client: DrydockClient, name: str, minutes: int | None, output: Path | None) -> None:
    """Print a short-lived kubeconfig with full rights."""
    text = client.create_kubeconfig(name, minutes)["kubeconfig"]
    if output is None:
        click.echo(text, nl=False)
        return
    try:
        descriptor, private = tempfile.mkstemp(dir=output.parent)
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
        Path(private).replace(output)
    except OSError as error:
        raise DrydockError(f"cannot write {output}: {error.strerror}") from error
