"""The ways in which an install does with fewer starts of the firmware, each of which takes a server minutes."""
