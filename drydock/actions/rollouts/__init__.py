"""Takes a task's nodes in stages, and stops when that goes wrong."""
