"""Outgoing calls that end on time, whatever the far end does."""
