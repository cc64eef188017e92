"""`drydock token`."""

import click

from drydock.cli.connection import with_client
from drydock.cli.options import json_option, names_option
from drydock.cli.output import is_terminal, print_json, print_table, to_the_second
from drydock.client import DrydockClient


@click.group()
def token() -> None:
    """Manage the tokens of a service that runs without Keystone."""


@token.command()
@click.argument("name")
@names_option("--role", "roles", required=True, help="The token's roles. Without a policy file only admin may call.")
@names_option("--racks", help="Limit it to the nodes in these racks.")
@names_option("--tags", help="Limit it to the nodes with any of these tags. With --racks, either will do.")
@click.option(
    "--expires-days", type=click.FloatRange(0, 36_500, min_open=True), metavar="N", help="End it after N days."
)
@json_option
@with_client
def create(
    client: DrydockClient,
    name: str,
    roles: list[str],
    racks: list[str],
    tags: list[str],
    expires_days: float | None,
    as_json: bool,
) -> None:
    """Print a new token. Tasks that it posts are shown as created by NAME."""
    created = client.create_token(name, roles, racks=racks or None, tags=tags or None, expires_days=expires_days)
    if as_json:
        print_json(created)
        return
    click.echo(created["token"])
    if is_terminal():
        click.echo("Keep it now: the service stores only its hash.", err=True)


@token.command("list")
@json_option
@with_client
def list_tokens(client: DrydockClient, as_json: bool) -> None:
    """List names, roles and limits."""
    tokens = client.get_tokens()
    if as_json or not is_terminal():
        print_json(tokens)
        return
    print_table(
        ("Name", "Roles", "Racks", "Tags", "Expires (UTC)", "Created (UTC)", "By"),
        (
            (
                one["name"],
                *(",".join(one.get(key, ())) for key in ("roles", "racks", "tags")),
                "expired" if one.get("expired") else to_the_second(one.get("expires")),
                to_the_second(one["created"]),
                one["created_by"],
            )
            for one in tokens
        ),
    )


@token.command()
@click.argument("name")
@with_client
def revoke(client: DrydockClient, name: str) -> None:
    """End a token at once, and if it is limited the tokens that it made. Its tasks run on."""
    client.revoke_token(name)
    click.echo(f"Revoked {name}.")
