"""The command's entry point. Each subcommand is imported only when it runs, so that `--help` is quick."""

import importlib
import keyword
from collections.abc import Callable
from typing import Any

import click

from drydock.objects.errors import DrydockError

_COMMANDS = {
    "serve": ("serve", "Run the API and the orchestrator."),
    "rehearse": ("rehearse", "Take a design through its whole life on a simulated rack."),
    "probe": ("probe", "Ask a design's BMCs whether their machines can be installed. Changes nothing."),
    "example": ("example", "Print an example design."),
    "import": ("delivery.intake", "Write node documents from a sheet or from NetBox, offline."),
    "validate": ("design", "Check a design, offline."),
    "render": ("design", "Show what each node of a design will be, offline."),
    "schema": ("design", "Print the JSON Schema of design documents, for an editor."),
    "plan": ("plan", "Show what it would take to bring the site to a design."),
    "apply": ("plan", "Carry out a plan."),
    "drift": ("drift", "Show where the machines differ from a design."),
    "punch-list": ("delivery.punch_list", "List what a technician must put right, by rack and position."),
    "task": ("task", "Post tasks, and follow them."),
    "node": ("node", "Look at nodes, and act on single ones."),
    "certificate": ("nodes.certificate", "Check certificates of erasure."),
    "cluster": ("cluster", "Build clusters of nodes, and look after them."),
    "token": ("token", "Manage the tokens of a service that runs without Keystone."),
    "image": ("image", "Build and manage the images that nodes are installed from."),
    "dnsmasq": ("image", "Run DHCP and TFTP for booting machines."),
    "lab": ("lab", "Try real installs on QEMU guests."),
    "sim": ("sim", "Run a simulated rack that fits a design."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"drydock.cli.{_COMMANDS[cmd_name][0]}")
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name.replace("-", "_")
        command: click.Command = getattr(module, name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DrydockError as error:
            raise click.ClickException(str(error)) from error


def _login_option(name: str, explanation: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Airship Drydock spells these with underscores, and OpenStack's commands with hyphens."""
    flags = (f"--os_{name}", f"--os-{name.replace('_', '-')}")
    return click.option(*flags, f"os_{name}", envvar=f"OS_{name.upper()}", show_envvar=True, help=explanation)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="drydock-metal")
@click.option(
    "--url",
    "-u",
    envvar="DD_URL",
    show_envvar=True,
    help="The service. By default the one in the Keystone catalog, or else the one configured on this host.",
)
@_login_option("token", "A local or Keystone token. By default this host's admin token.")
@_login_option("auth_url", "Keystone's URL.")
@_login_option("username", "The Keystone user.")
@_login_option("password", "The user's password.")
@_login_option("project_name", "The project to log in to.")
@_login_option("user_domain_name", "The user's domain.")
@_login_option("project_domain_name", "The project's domain.")
@_login_option("cacert", "A CA file to verify the service and Keystone with.")
@click.option("--debug/--no-debug", help="Log each request to the service.")
def main(**_flags: object) -> None:
    """Turn a site design into running machines.

    DESIGN is a file, a directory or a URL. Exit status: 0 success, 1 the design or task failed, 2 wrong usage.
    """
