"""Fits a node's design to the disks and NICs of one machine."""
