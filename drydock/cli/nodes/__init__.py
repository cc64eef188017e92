"""Parts of `drydock node`."""
