"""The commands for new machines: from their packing list to the list for a technician."""
