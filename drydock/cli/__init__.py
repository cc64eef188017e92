"""The `drydock` command."""
