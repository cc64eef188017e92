"""Drivers that inspect, install and erase machines."""
