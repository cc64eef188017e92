"""Runs a service: its listeners and its orchestrator."""

from drydock.server.roles import ROLES, running

__all__ = ["ROLES", "running"]
