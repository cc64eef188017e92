"""`drydock certificate` and `drydock node certificate`."""

from typing import BinaryIO

import click

from drydock.cli.connection import with_client
from drydock.cli.options import json_option
from drydock.cli.output import print_fields, print_json, print_table
from drydock.cli.progress import printable
from drydock.client import ClientError, DrydockClient
from drydock.client.shapes import Json
from drydock.objects.errors import DrydockError

_MAX_BYTES = 16 * 2**20


@click.command("certificate")
@click.argument("name")
@click.option("--all", "every", is_flag=True, help="Show every certificate of this name, newest first.")
@json_option
@with_client
def node_certificate(client: DrydockClient, name: str, every: bool, as_json: bool) -> None:
    """Show the signed record of a node's latest erasure. The JSON is the form to keep and to verify."""
    documents = client.get_certificates(name) if every else [client.get_certificate(name)]
    if as_json:
        print_json(documents if every else documents[0])
    else:
        for document in documents:
            _show(document)
    if documents and (change := _change_since(client, documents[0]["certificate"])):
        click.echo(printable(f"Warning: the certificate does not describe {name} as it is now: {change}."), err=True)


@click.group()
def certificate() -> None:
    """Check certificates of erasure. `drydock node certificate` fetches one."""


@certificate.command()
@with_client
def key(client: DrydockClient) -> None:
    """Print the public key that checks this site's certificates."""
    click.echo(client.get_certificate_key()["public_key"], nl=False)


@certificate.command()
@click.argument("file", type=click.File("rb"))
@click.option("--key", "key_file", type=click.File("rb"), required=True, help="What `drydock certificate key` printed.")
@json_option
def verify(file: BinaryIO, key_file: BinaryIO, as_json: bool) -> None:
    """Check that FILE was signed with the site's key and has not been altered. It calls no service."""
    from drydock.objects.erasure.certificates import PublicKey  # Slow to import, and `drydock node` needs none of it.

    document = PublicKey.from_pem(_content(key_file)).verify(_content(file))
    if as_json:
        print_json(document)
    else:
        _show(document)
        click.echo("The signature is valid.")


def _content(file: BinaryIO) -> bytes:
    if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise DrydockError(f"{file.name} is larger than the limit of {_MAX_BYTES // 2**20} MiB")
    return content


def _change_since(client: DrydockClient, record: Json) -> str | None:
    try:
        node = client.get_node(record["node"])
    except ClientError:
        return None  # The node has been forgotten, or the caller may not read it.
    writes = (one for one in node["history"] if one["action"] in ("deploy_node", "redeploy_node", "destroy_node"))
    if (last := next(writes, None)) and last["parent_task_id"] != record["task_id"]:
        return f"task {last['parent_task_id']} ({last['action']}) came later, and the node is {node['state']}"
    return None if node["state"] in ("Erasing", "Erased") else f"the node is {node['state']}"


def _show(document: Json) -> None:
    record = document["certificate"]
    behalf = f", on behalf of {record['on_behalf_of']}" if record["on_behalf_of"] else ""
    print_fields(
        [
            ("Certificate", record["id"]),
            ("Node", record["node"]),
            ("Machine", " ".join(filter(None, map(record["machine"].get, ("vendor", "product", "serial", "uuid"))))),
            ("Erasure", record["erase"]),
            ("Requested", f"{record['requested_at']} by {record['requested_by']}{behalf}"),
            ("Completed", record["completed_at"]),
            ("Task", record["task_id"]),
            ("Key", document["signature"]["key_id"]),
        ]
    )
    rows = [
        (*_identity(one), one["method"], "{result}: all {marks} marks gone".format_map(one["verification"]))
        for one in record["drives"]
    ]
    rows += [(*_identity(one), "KEPT: not erased", "") for one in record["kept"]]
    print_table(("Drive", "Model", "Serial", "Size", "Method", "Verification"), rows)
    notes = [f"Note on {one['name']}: {note}." for one in record["drives"] for note in one["notes"]]
    for line in (*notes, *map(_hidden, record["hidden"])):
        click.echo(printable(line))


def _identity(drive: Json) -> tuple[str, ...]:
    return drive["name"], drive["model"], drive["serial"], f"{drive['size'] / 10**9:,.1f} GB"


def _hidden(entry: Json) -> str:
    drive = entry.get("drive", {})
    named = " ".join(filter(None, map(drive.get, ("id", "model", "serial"))))
    return f"Hidden behind {entry['behind']}: {f'{named}. ' if named else ''}{entry['note']}"
