"""Drydock, a bare-metal provisioner."""
