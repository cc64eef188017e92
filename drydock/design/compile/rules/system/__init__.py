"""Rules about the installed system: its names, kernel, keys, packages and boot actions."""
