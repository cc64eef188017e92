"""Actions for a node that is broken, or that has been changed by other means."""
