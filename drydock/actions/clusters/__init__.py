"""The cluster actions."""
