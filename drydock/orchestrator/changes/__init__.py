"""Changing a live site: plans, and rollouts that stop when they go wrong."""
