"""Drivers that talk to a machine's management controller."""
