"""Drivers that make a cluster of deployed nodes."""
