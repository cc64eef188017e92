"""Runs in the installer ramdisk, so it uses the standard library alone."""
