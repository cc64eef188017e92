"""`drydock example`."""

from importlib import resources

import click


@click.command()
def example() -> None:
    """Print an example design of two racks and twelve nodes, to rehearse or to start from."""
    click.echo((resources.files("drydock") / "examples" / "two-racks.yaml").read_text(), nl=False)
