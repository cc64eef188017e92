"""BIOS settings and Secure Boot."""
