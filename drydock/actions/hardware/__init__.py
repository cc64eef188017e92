"""Actions and steps that read or change a machine's hardware through its BMC."""
