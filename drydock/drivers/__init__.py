"""Drivers, and the interfaces through which the orchestrator uses them."""
