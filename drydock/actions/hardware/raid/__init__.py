"""Hardware RAID, as a kind of change."""
