"""Compares a design with the machines as they are, and changes nothing."""
