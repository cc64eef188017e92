"""What an installed system is given for its first boot, and what it must show afterwards."""
