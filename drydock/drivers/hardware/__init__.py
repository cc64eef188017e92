"""Optional abilities of an OOB driver that concern a machine's hardware."""
