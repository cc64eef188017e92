"""Holds the tasks of a limited token to its racks and tags."""
