"""Boots of the ramdisk that write no disk, and after which a node goes back to its system: inspection and rescue."""
