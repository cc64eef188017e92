"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
site_option = click.option("--site", metavar="NAME", help="The site to take from a layered repository.")
erase_option = click.option(
    "--erase",
    type=click.Choice(["signatures", "clear", "purge"]),
    help="How to erase. clear overwrites, purge uses each drive's own command, and both earn a certificate.",
)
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


def time_limit_option(explanation: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """For a command that asks BMCs or NetBox itself. It gives a `seconds` argument."""
    seconds = click.IntRange(1, 86400)
    return click.option(
        "--timeout", "seconds", type=seconds, default=120, show_default=True, metavar="SECONDS", help=explanation
    )


def rollout_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a `rollout` argument: the task body's key of that name, or None."""

    @click.option("--strategy", metavar="NAME", help="Follow this DeploymentStrategy of the design.")
    @click.option("--canary", type=click.IntRange(min=0), metavar="N", help="Go on only if the first N nodes succeed.")
    @click.option("--batch-size", type=click.IntRange(min=1), metavar="N", help="Take N nodes at a time.")
    @click.option("--max-per-rack", type=click.IntRange(min=1), metavar="N", help="Take at most N of a rack at a time.")
    @click.option(
        "--max-failures", type=click.IntRange(min=0), metavar="N", help="Start no further node once over N have failed."
    )
    @wraps(command)
    def gathered(*given: Any, **rest: Any) -> None:
        values = {key: rest.pop(key) for key in ("strategy", "canary", "batch_size", "max_per_rack", "max_failures")}
        command(*given, rollout={key: value for key, value in values.items() if value is not None} or None, **rest)

    return gathered


def _split(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    names = [name.strip() for text in lists for name in text.split(",") if name.strip()]
    # An unset shell variable must not turn "these nodes" into "every node".
    if lists and not names:
        raise click.BadParameter("it is empty")
    return names
