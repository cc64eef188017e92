"""Serial consoles, and the text that machines write while they boot and are installed."""
