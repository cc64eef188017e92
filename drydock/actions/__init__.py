"""What a task can do. Each action is declared once, and loaded through the entry points of `drydock.actions`."""
