"""Options that several commands share."""

import click

config_option = click.option(
    "--config-file",
    "config_files",
    multiple=True,
    metavar="FILE",
    help="A configuration file. May be repeated; a later one wins. [default: /etc/drydock/drydock.conf if it exists]",
)
