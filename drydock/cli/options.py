"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
site_option = click.option("--site", metavar="NAME", help="The site to take from a layered repository.")
config_option = click.option(
    "--config-file",
    "config_files",
    multiple=True,
    metavar="FILE",
    help="A configuration file. May be repeated; a later one wins. [default: /etc/drydock/drydock.conf if it exists]",
)


def names_option(*flags: str, **settings: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """An option that takes a comma list, and may be repeated."""
    return click.option(*flags, multiple=True, metavar="A,B", callback=_split, **settings)


def _split(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    names = [name.strip() for text in lists for name in text.split(",") if name.strip()]
    # An unset shell variable must not turn "these nodes" into "every node".
    if lists and not names:
        raise click.BadParameter("it is empty")
    return names
