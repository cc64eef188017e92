"""Lets `python -m drydock` stand for the `drydock` command."""

from drydock.cli.main import main

main(prog_name="drydock")
