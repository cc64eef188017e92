"""Firmware baselines, as a kind of change."""
