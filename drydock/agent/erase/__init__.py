"""Erases drives, and checks that they did as they were told."""
