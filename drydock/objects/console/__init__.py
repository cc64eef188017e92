"""Serial consoles, and the text that comes from machines."""
