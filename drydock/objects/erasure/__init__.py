"""How thoroughly disks are erased, and the record of it."""
